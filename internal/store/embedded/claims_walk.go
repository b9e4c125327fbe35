package embedded

import (
	"bytes"
	"context"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store/claims"
)

// Select implements claims.Selector.
func (s *claimStore) Select(ctx context.Context, wanted func(claims.Record) bool) (found []claims.Record, err error) {
	prefix := []byte{recordKind}
	err = s.file.View(ctx, func(tx *bbolt.Tx) error {
		c := tx.Bucket(items).Cursor()
		for k, _ := c.Seek(prefix); bytes.HasPrefix(k, prefix); k, _ = c.Next() {
			var key claims.Key
			key.ID = string(k[len(prefix)+copy(key.Space[:], k[len(prefix):]):])
			r, err := read(tx, key)
			if err != nil {
				return err
			}
			if wanted(r) {
				found = append(found, r)
			}
		}
		return nil
	})
	return found, err
}
