package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store/embedded"
)

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	dir, page := t.TempDir(), os.Getpagesize()
	const items = 200
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	r, err := embedded.Open(filepath.Join(dir, "whole"), embedded.Options{NoSync: true})
	must(err)
	must(r.Update(t.Context(), nil, func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucket([]byte("test"))
		for i := 0; i < items && err == nil; i++ {
			err = b.Put(fmt.Append(nil, i), make([]byte, 100))
		}
		return err
	}))
	var whole bytes.Buffer
	must(r.CopyTo(t.Context(), &whole))
	must(r.Close())

	refused := func(name string, content []byte) bool {
		path := filepath.Join(dir, name)
		must(os.WriteFile(path, content, 0o600))
		r, err := embedded.Open(path, embedded.Options{NoSync: true})
		if err == nil {
			must(r.View(t.Context(), func(tx *bbolt.Tx) error {
				if n := tx.Bucket([]byte("test")).Stats().KeyN; n != items {
					t.Errorf("%s opened with %d items", name, n)
				}
				return nil
			}))
			must(r.Close())
			return false
		}
		if after, _ := os.ReadFile(path); !errors.Is(err, embedded.ErrDamaged) || !strings.Contains(err.Error(), path) || !bytes.Equal(after, content) {
			t.Errorf("%s: %v; unchanged: %t", name, err, bytes.Equal(after, content))
		}
		return true
	}
	for n := 0; n < whole.Len(); n += page / 8 {
		for _, n := range []int{n, n + 1, n + page/8 - 1} {
			if !refused(fmt.Sprint("cut-", n), whole.Bytes()[:n]) {
				t.Errorf("%d of %d bytes opened", n, whole.Len())
			}
		}
	}
	// A free page holds nothing, so its damage may pass.
	for at := 2 * page; at < whole.Len(); at += page {
		for _, fill := range []byte{0, 0x5a, 0xff} {
			content := bytes.Clone(whole.Bytes())
			copy(content[at:], bytes.Repeat([]byte{fill}, page))
			refused(fmt.Sprint("page-", at, "-", fill), content)
		}
	}
}
