package embedded

import (
	"context"
	"io"

	"go.etcd.io/bbolt"
)

// CopyTo writes a consistent copy of the file, which Open can open. Writes go on meanwhile.
func (r *Registry) CopyTo(ctx context.Context, w io.Writer) error {
	return r.View(ctx, func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(w)
		return err
	})
}
