package embedded

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// CopyTo writes a consistent copy of the file, which Open can open. Writes go on meanwhile.
func (r *Registry) CopyTo(ctx context.Context, w io.Writer) error {
	return r.View(ctx, func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(w)
		return err
	})
}

// ErrMoved says that a write was committed while the file was being copied.
var ErrMoved = errors.New("the registry was written to while it was being copied")

// CopyFile copies a registry's file without its lock, so another process may have it open. A commit writes only to
// free pages and then to one of the file's first two, so the copy is consistent if those two are unchanged at its end.
func CopyFile(w io.Writer, file *os.File) error {
	before, after := make([]byte, 2*os.Getpagesize()), make([]byte, 2*os.Getpagesize())
	if _, err := io.ReadFull(file, before); err != nil {
		return err
	}
	if _, err := io.Copy(w, io.MultiReader(bytes.NewReader(before), file)); err != nil {
		return err
	}
	if _, err := file.ReadAt(after, 0); err != nil {
		return err
	}
	if !bytes.Equal(before, after) {
		return ErrMoved
	}
	return nil
}
