package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

// Create implements store.Registry.
func (r *Registry) Create(ctx context.Context, w store.Write) error {
	return r.write(ctx, w, true, func(tx *bbolt.Tx) error {
		current, err := loadHead(tx, w.Head.Key)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil:
			return err
		}
		return &store.Conflict{Current: current}
	})
}

// Commit implements store.Registry.
func (r *Registry) Commit(ctx context.Context, w store.Write, want store.Condition) error {
	return r.write(ctx, w, false, func(tx *bbolt.Tx) error {
		current, err := loadHead(tx, w.Head.Key)
		if err == nil && (current.Version != want.Version || (want.Fence != 0 && current.Fence != want.Fence)) {
			return &store.Conflict{Current: current}
		}
		return err
	})
}

func (r *Registry) write(ctx context.Context, w store.Write, inserted bool, check func(*bbolt.Tx) error) error {
	if w.Atomic != nil {
		return store.ErrNoAtomic
	}
	if err := ddb.CheckWrite(w); err != nil {
		return err
	}
	h := w.Head
	err := r.Update(ctx, check, func(tx *bbolt.Tx) error {
		for _, p := range w.Pages {
			page := &item{TTL: storedTTL(p.TTL), Listing: storedListing(h.Key, p.Listing), body: p.Data}
			if err := pageAddress(h.Key, p.Number).put(tx, page); err != nil {
				return err
			}
		}
		return headAddress(h.Key).put(tx, &item{
			Version: h.Version, Fence: h.Fence, State: h.State, body: h.Body,
			DueAt: h.DueAt, ParkedAt: h.ParkedAt, TTL: storedTTL(h.TTL), Listing: storedListing(h.Key, h.Listing),
		})
	})
	if err == nil && r.onWrite != nil {
		r.onWrite(h, inserted)
	}
	return err
}

// Load implements store.Registry.
func (r *Registry) Load(ctx context.Context, key task.Key) (head store.HeadItem, err error) {
	if err = ddb.CheckKey(key); err != nil {
		return head, err
	}
	err = r.View(ctx, func(tx *bbolt.Tx) (err error) {
		head, err = loadHead(tx, key)
		return err
	})
	return head, err
}

func loadHead(tx *bbolt.Tx, key task.Key) (store.HeadItem, error) {
	it, err := headAddress(key).get(tx)
	if it == nil {
		return store.HeadItem{}, cmp.Or(err, store.ErrNotFound)
	}
	return store.HeadItem{Key: key, Version: it.Version, Fence: it.Fence, State: it.State, Body: bytes.Clone(it.body)}, nil
}
