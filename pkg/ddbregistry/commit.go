package ddbregistry

import (
	"context"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
)

func (s *tasks) Commit(ctx context.Context, w store.Write, want store.Condition) error {
	g := guard{
		expression: "#format = :format AND #version = :version",
		names:      map[string]string{"#format": ddb.Format, "#version": ddb.Version},
		values:     ddb.Item{":format": ddb.N(store.Format), ":version": ddb.N(want.Version)},
		holds: func(current *store.HeadItem) bool {
			return current != nil && current.Version == want.Version && (want.Fence == 0 || current.Fence == want.Fence)
		},
	}
	if want.Fence != 0 {
		g.expression += " AND #fence = :fence"
		g.names["#fence"], g.values[":fence"] = ddb.Fence, ddb.N(want.Fence)
	}
	return s.write(ctx, w, g)
}
