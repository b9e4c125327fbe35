package embedded

import (
	"bytes"
	"cmp"
	"context"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

// Pages implements store.Registry.
func (r *Registry) Pages(ctx context.Context, key task.Key, from, to int) ([][]byte, error) {
	if err := ddb.CheckKey(key); err != nil {
		return nil, err
	}
	var data [][]byte
	err := r.View(ctx, func(tx *bbolt.Tx) error {
		for number := from; number < to; number++ {
			it, err := pageAddress(key, number).get(tx)
			if it == nil {
				return cmp.Or(err, store.ErrPagesGone)
			}
			data = append(data, bytes.Clone(it.body))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}
