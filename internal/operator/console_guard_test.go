package operator_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/operator"
)

func local(method, path, body string) *http.Request {
	r := httptest.NewRequest(method, "http://127.0.0.1:8080"+path, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:50000"
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Authorization", "Bearer secret")
	return r
}

func answer(c operator.Console, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.Before(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })).ServeHTTP(w, r)
	return w
}

func TestOnlyTheOperatorsOwnPageActs(t *testing.T) {
	d := deploy(t, nil)
	d.send("t", large)
	c := operator.Console{Admin: d, Who: "oncall", Token: "secret"}
	cancel := func() *http.Request {
		return local(http.MethodPost, "/console/api/act", `{"id":"t","verb":"cancel","who":"somebody else","why":"fraud"}`)
	}
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	for name, refusal := range map[string]struct {
		spoil func(*http.Request)
		want  int
	}{
		"another machine":  {func(r *http.Request) { r.RemoteAddr = "192.0.2.1:50000" }, 403},
		"a foreign Host":   {func(r *http.Request) { r.Host = "localhost.example:8080" }, 403},
		"HTTP/1.0":         {func(r *http.Request) { r.ProtoMinor = 0 }, 403},
		"X-Forwarded-For":  {header("X-Forwarded-For", "127.0.0.1"), 403},
		"Forwarded":        {header("Forwarded", "for=127.0.0.1"), 403},
		"Via":              {header("Via", "1.1 proxy"), 403},
		"X-Real-IP":        {header("X-Real-IP", "127.0.0.1"), 403},
		"another port":     {header("Origin", "http://127.0.0.1:3000"), 403},
		"an opaque origin": {header("Origin", "null"), 403},
		"another site":     {header("Sec-Fetch-Site", "cross-site"), 403},
		"a neighbour":      {header("Sec-Fetch-Site", "same-site"), 403},
		"a form":           {header("Content-Type", "text/plain"), 415},
		"no token":         {header("Authorization", ""), 401},
		"the wrong token":  {header("Authorization", "Bearer secreT"), 401},
		"a GET":            {func(r *http.Request) { r.Method = http.MethodGet }, 405},
		"a CORS preflight": {func(r *http.Request) { r.Method = http.MethodOptions }, 405},
	} {
		r := cancel()
		refusal.spoil(r)
		if w := answer(c, r); w.Code != refusal.want || d.report("t").State.Ended() {
			t.Fatalf("%s: got %d %s, want %d and no change", name, w.Code, w.Body, refusal.want)
		}
	}

	r := cancel()
	r.Host, r.RemoteAddr = "[::1]:8080", "[::1]:50000"
	r.Header.Set("Origin", "http://[::1]:8080")
	if w := answer(c, r); w.Code != http.StatusOK {
		t.Fatalf("got %d %s", w.Code, w.Body)
	}
	if w := answer(c, local(http.MethodPost, "/console/api/show", `{"id":"t"}`)); !strings.Contains(w.Body.String(), "cancel by oncall") {
		t.Errorf("the action is not under the operator's name in %s", w.Body)
	}
}

func TestAnotherSiteMayLinkButNotFrame(t *testing.T) {
	for destination, want := range map[string]int{"document": 200, "iframe": 403, "script": 403} {
		r := local(http.MethodGet, "/console", "")
		r.Header.Set("Sec-Fetch-Site", "cross-site")
		r.Header.Set("Sec-Fetch-Dest", destination)
		w := answer(operator.Console{}, r)
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != want || w.Header().Get("X-Frame-Options") != "DENY" || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: got %d %v", destination, w.Code, w.Header())
		}
	}
}

func TestOtherPathsPassUntouched(t *testing.T) {
	for _, path := range []string{"/", "/tasks/console", "/tasks/a//b", "/tasks/../console", "/tasks/..%2Fconsole", "/consoles", "/console:send", "/console%2Fx"} {
		r := local(http.MethodGet, path, "")
		r.Host = "agent.example"
		if w := answer(operator.Console{}, r); w.Code != http.StatusTeapot || len(w.Header()) > 0 {
			t.Errorf("%s: got %d %v", path, w.Code, w.Header())
		}
	}
}

func TestAConsoleWithNoTokenAnswersNobody(t *testing.T) {
	for _, authorization := range []string{"", "Bearer ", "Bearer null"} {
		r := local(http.MethodPost, "/console/api/show", `{"id":"t"}`)
		r.Header.Set("Authorization", authorization)
		if w := answer(operator.Console{}, r); w.Code != http.StatusUnauthorized {
			t.Errorf("%q: got %d %s", authorization, w.Code, w.Body)
		}
	}
}
