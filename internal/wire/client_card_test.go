package wire

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestATokenStaysAtItsOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another origin got %s %s", r.Method, r.URL)
	}))
	defer other.Close()
	dial := func(card http.HandlerFunc) error {
		peer := httptest.NewServer(card)
		defer peer.Close()
		_, err := Dial(t.Context(), Server{URL: peer.URL, Token: "secret"})
		return err
	}
	if err := dial(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, `{"url":%q}`, other.URL) }); !errors.Is(err, ErrUnusable) {
		t.Errorf("a card that names another origin gave %v", err)
	}
	err := dial(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	if e, ok := errors.AsType[*HTTPError](err); !ok || e.Status != http.StatusTemporaryRedirect {
		t.Errorf("a redirect gave %v", err)
	}
}
