package embedded

import (
	"bytes"
	"context"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

// AddNote implements store.Registry.
func (r *Registry) AddNote(ctx context.Context, key task.Key, n store.Note) error {
	if err := ddb.CheckNote(key, n); err != nil {
		return err
	}
	return r.Update(ctx, nil, func(tx *bbolt.Tx) error {
		return noteAddress(key, n.ID).put(tx, &item{TTL: storedTTL(n.TTL), body: n.Data})
	})
}

// Notes implements store.Registry.
func (r *Registry) Notes(ctx context.Context, key task.Key) ([]store.Note, error) {
	if err := ddb.CheckKey(key); err != nil {
		return nil, err
	}
	var found []store.Note
	err := r.View(ctx, func(tx *bbolt.Tx) error {
		prefix := taskKey(key)
		for k, value := range withPrefix(notes.in(tx), prefix) {
			it, err := decode(value)
			if err != nil {
				return err
			}
			found = append(found, store.Note{ID: string(k[len(prefix):]), Data: bytes.Clone(it.body), TTL: it.TTL})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}
