package tools

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAnInstallThatFailedIsMadeAgainAndOneThatFinishedIsKept(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	cutShort := errors.New("cut short")
	fills := 0
	for _, want := range []error{cutShort, nil, nil} {
		_, err := cached(t.Context(), "tool", func(dir string) error {
			fills++
			return errors.Join(os.Mkdir(dir, 0o755), want) // Mkdir fails on what an earlier call left.
		})
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	if fills != 2 {
		t.Errorf("%d installs, want 2", fills)
	}
}

func TestOnlyThePinnedProgramIsSaved(t *testing.T) {
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"pinned": {Data: []byte("a")}, "other": {Data: []byte("b")}}))
	defer server.Close()
	for name, want := range map[string]string{"pinned": "<nil>", "other": "not the pinned", "missing": "404"} {
		path := filepath.Join(t.TempDir(), "new", "program")
		err := download(t.Context(), server.URL+"/"+name, fmt.Sprintf("%x", sha256.Sum256([]byte("a"))), path)
		if saved, _ := os.ReadFile(path); !strings.Contains(fmt.Sprint(err), want) || (len(saved) > 0) != (name == "pinned") {
			t.Errorf("%s: got %v and saved %q, want %s", name, err, saved, want)
		}
	}
}
