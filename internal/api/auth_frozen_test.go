package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestCachesAgeWhileTheProcessIsFrozen(t *testing.T) {
	jwt, err := NewJWT("https://id.example.com", "refunds")
	if err != nil {
		t.Fatal(err)
	}
	for name, now := range map[string]time.Time{"API keys": NewAPIKeys(nil, "tasks").now(), "signing keys": jwt.now()} {
		if strings.Contains(now.String(), " m=") {
			t.Errorf("%s are timed by the monotonic clock: %s", name, now)
		}
	}
}

func TestNoConnectionToTheIssuerIsKept(t *testing.T) {
	closing := make(chan bool, 1)
	issuer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { closing <- r.Close }))
	defer issuer.Close()
	jwt, err := NewJWT(issuer.URL, "refunds")
	if err != nil {
		t.Fatal(err)
	}
	if jwt.discover() == nil {
		t.Error("an empty document was taken")
	}
	if !<-closing {
		t.Error("the connection was kept for another fetch")
	}
}
