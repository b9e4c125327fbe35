package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

// List implements store.Registry.
func (r *Registry) List(ctx context.Context, q store.Query) (store.Listed, error) {
	if err := errors.Join(ddb.CheckLimit(q.Limit), ddb.CheckKey(task.Key{Caller: q.Caller})); err != nil {
		return store.Listed{}, err
	}
	var found []store.Listing
	err := r.View(ctx, func(tx *bbolt.Tx) (err error) {
		found, _, err = ddb.Gather(q, ddb.Enough(q), listings(tx, q))
		return err
	})
	return ddb.Merge(q, found), err
}

// listings yields the caller's entries in q's range, the latest first.
func listings(tx *bbolt.Tx, q store.Query) iter.Seq2[store.Listing, error] {
	from, to := ddb.ListRange(q)
	first := slices.Concat(framed(q.Caller), ordered(from))
	past := slices.Concat(framed(q.Caller), ordered(to), []byte{frameEnd})
	return func(yield func(store.Listing, error) bool) {
		c := listIndex.in(tx).Cursor()
		var k, value []byte
		if k, _ = c.Seek(past); k == nil {
			k, value = c.Last()
		} else {
			k, value = c.Prev()
		}
		for ; k != nil && bytes.Compare(k, first) >= 0; k, value = c.Prev() {
			if !yield(readListing(value)) {
				return
			}
		}
	}
}

func readListing(value []byte) (store.Listing, error) {
	it, err := decode(value)
	if err != nil || it.Listing == nil {
		return store.Listing{}, cmp.Or(err, store.ErrFormat)
	}
	l := it.Listing
	return store.Listing{
		Key:   task.Key{Caller: l.Caller, ID: l.ID},
		State: l.State, ContextID: l.ContextID, StatusAt: l.StatusAt, ExpiresAt: l.ExpiresAt,
	}, nil
}

// Callers implements store.Registry. It skips from caller to caller.
func (r *Registry) Callers(ctx context.Context) (callers []string, err error) {
	err = r.View(ctx, func(tx *bbolt.Tx) error {
		c := listIndex.in(tx).Cursor()
		for k, _ := c.First(); k != nil; {
			caller, _ := unframe(k)
			callers = append(callers, caller)
			k, _ = c.Seek(slices.Concat(framed(caller), ordered(task.Time(math.MaxInt64)), []byte{frameEnd}))
		}
		return nil
	})
	return callers, err
}
