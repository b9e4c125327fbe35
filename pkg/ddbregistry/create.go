package ddbregistry

import (
	"context"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
)

func (s *tasks) Create(ctx context.Context, w store.Write) error {
	return s.write(ctx, w, guard{
		expression: "attribute_not_exists(#pk)",
		names:      map[string]string{"#pk": ddb.PK},
		holds:      func(current *store.HeadItem) bool { return current == nil },
	})
}
