package embedded_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store/embedded"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestACopyThatACommitOverlapsIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tasks.db")
	r, err := embedded.Open(path, embedded.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	committing := writerFunc(func(p []byte) (int, error) {
		return len(p), r.Update(t.Context(), nil, func(*bbolt.Tx) error { return nil })
	})
	for want, w := range map[error]io.Writer{nil: io.Discard, embedded.ErrMoved: committing} {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(embedded.CopyFile(w, file), file.Close()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
