package ddbregistry

import (
	"context"
	"math"

	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

func (s *tasks) Parked(ctx context.Context, cursor string, limit int) ([]task.Key, string, error) {
	return s.walk(ctx, timeIndex{ddb.ParkedIndex, ddb.ParkedShard, ddb.ParkedAt, false}, math.MaxInt64, cursor, limit)
}
