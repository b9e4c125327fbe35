package ddbregistry

import (
	"context"

	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

func (s *tasks) Due(ctx context.Context, until task.Time, cursor string, limit int) ([]task.Key, string, error) {
	return s.walk(ctx, timeIndex{ddb.DueIndex, ddb.DueShard, ddb.DueAt, true}, until, cursor, limit)
}
