package cli

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/onceward/onceward/internal/operator"
)

const (
	// addressFile is where, under --data, a running dev tells the operator's commands how to reach it.
	addressFile = "operator.json"
	adminPath   = "/_operator"
	// copyPath, beneath adminPath, serves a copy of the embedded registry's file.
	copyPath = "/copy"
)

// adminAddress is the content of addressFile.
type adminAddress struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	// DynamoDB is the URL of the DynamoDB Local that dev has started, if any.
	DynamoDB string `json:"dynamodb,omitempty"`
}

// offerAdmin serves d in front of api, to those who can read dev's data directory. A caller's token does
// not open it, since the admin API sees every caller's tasks.
func offerAdmin(f *devFlags, addr *net.TCPAddr, table *devTable, d operator.Admin, api http.Handler) (_ http.Handler, withdraw func(), _ error) {
	if !f.ownsData() {
		return api, func() {}, nil
	}
	path, address := filepath.Join(f.data, addressFile), adminAddress{localURL(addr) + adminPath, rand.Text(), table.url}
	if err := replaceJSON(path, address); err != nil {
		return nil, nil, fmt.Errorf("leave dev's address for the operator's commands: %w", err)
	}
	routes := http.StripPrefix(adminPath, operator.Handler(d))
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.URL.Path, adminPath+"/"):
			api.ServeHTTP(w, r)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+address.Secret)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "These routes are for the tasks command with --data.", http.StatusUnauthorized)
		case r.URL.Path == adminPath+copyPath:
			if err := table.CopyTo(r.Context(), w); err != nil {
				panic(http.ErrAbortHandler) // so that half a file cannot pass for a whole one
			}
		default:
			routes.ServeHTTP(w, r)
		}
	})
	return handler, func() { _ = os.Remove(path) }, nil // the lock's next holder removes what is left
}

// dropAddress removes the address of a dev that was killed. Whoever takes the lock calls it, so that an
// address beside a held lock is its holder's. If it fails it releases the lock.
func dropAddress(dir string, lock io.Closer) error {
	if err := os.Remove(filepath.Join(dir, addressFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, lock.Close())
	}
	return nil
}
