package once_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/pkg/once"
)

func (w *world) middleware() once.Middleware {
	return once.Middleware{
		Store: w.store, Name: "api", Logger: slog.New(slog.DiscardHandler), Options: once.Options{Now: w.now, Wait: -1, KeyTTL: 24 * time.Hour},
		Caller: func(r *http.Request) string { return r.Header.Get("User") },
	}
}

// serving wraps a handler that echoes the body with the status in the query. Send takes header pairs.
func (w *world) serving(t *testing.T, m once.Middleware, during func()) (send func(line, key, body string, header ...string) *httptest.ResponseRecorder) {
	h, err := m.Wrap(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.runs.Add(1)
		if during != nil {
			during()
		}
		key, _ := once.KeyFrom(r.Context())
		rw.Header().Set("Downstream", string(key)+"\xe9")
		rw.Header().Set("Set-Cookie", "session=1")
		if status, err := strconv.Atoi(r.URL.RawQuery); err == nil {
			rw.WriteHeader(status)
		}
		_, _ = io.Copy(rw, r.Body)
	}))
	is(t, err, nil)
	return func(line, key, body string, header ...string) *httptest.ResponseRecorder {
		method, target, _ := strings.Cut(line, " ")
		r, rec := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("User", "ann")
		if key != "" {
			r.Header["Idempotency-Key"] = strings.Split(key, "\n")
		}
		for i := 0; i < len(header); i += 2 {
			r.Header.Set(header[i], header[i+1])
		}
		h.ServeHTTP(rec, r)
		return rec
	}
}

func refused(t *testing.T, rec *httptest.ResponseRecorder, status int) {
	t.Helper()
	var p struct{ Status int }
	equal(t, "status", rec.Code, status)
	equal(t, "type", rec.Header().Get("Content-Type"), "application/problem+json")
	is(t, json.Unmarshal(rec.Body.Bytes(), &p), nil)
	equal(t, "the problem's status", p.Status, status)
}

func TestMiddlewareReplays(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		send := w.serving(t, w.middleware(), nil)
		first := send("POST /a?201", `"k"`, "\xff\x00")
		equal(t, "first", first.Header().Get("Idempotent-Replayed")+first.Header().Get("Set-Cookie"), "session=1")
		equal(t, "downstream key's length", len(first.Header().Get("Downstream")), 36)
		for _, key := range []string{`"k"`, `k`, `"k";v=1;w="x;"`} {
			again := send("POST /a?201", key, "\xff\x00")
			equal(t, "status", again.Code, 201)
			equal(t, "body", again.Body.String(), "\xff\x00")
			equal(t, "header", again.Header().Get("Downstream"), first.Header().Get("Downstream"))
			equal(t, "replay", again.Header().Get("Idempotent-Replayed")+again.Header().Get("Set-Cookie"), "true")
		}
		send("POST /", "j", `{"a":1,"b":2}`, "Content-Type", "application/json")
		equal(t, "JSON in another order", send("POST /", "j", `{"b":2,"a":1}`, "Content-Type", "application/json").Body.String(), `{"a":1,"b":2}`)
		equal(t, "runs", w.runs.Load(), 2)
		equal(t, "another caller's", send("POST /a?201", "k", "bob's", "User", "bob").Body.String(), "bob's")
		equal(t, "a GET", send("GET /", "", "").Code, 200)
	})
}

func TestMiddlewareRefuses(t *testing.T) {
	w := onFile(t)
	var send func(line, key, body string, header ...string) *httptest.ResponseRecorder
	send = w.serving(t, w.middleware(), func() { refused(t, send("POST /a", "k", "x"), 409) })
	send("POST /a", "k", "x")
	for _, key := range []string{"", `""`, `"open`, `"a\b"`, "a b", "a,b", "a;b", "a\nb", "é", strings.Repeat("k", 256)} {
		refused(t, send("POST /a", key, "x"), 400)
	}
	for _, other := range [][2]string{{"PATCH /a", "x"}, {"POST /b", "x"}, {"POST /a?q", "x"}, {"POST /a", "y"}} {
		refused(t, send(other[0], "k", other[1]), 422)
	}
	refused(t, send("POST /a", "k", "x", "User", ""), 401)
	refused(t, send("POST /a", "large", strings.Repeat("x", 2<<20+1)), 413)
	w.pass(72 * time.Hour)
	refused(t, send("POST /a", "k", "x"), 410)
	is(t, w.store.Close(), nil)
	refused(t, send("POST /a", "new", "x"), 503)
	equal(t, "runs", w.runs.Load(), 1)

	m := w.middleware()
	m.Optional = true
	equal(t, "with no key", w.serving(t, m, nil)("POST /", "", "").Code, 200)
	m.Caller = nil
	if _, err := m.Wrap(http.NotFoundHandler()); err == nil {
		t.Error("a middleware with no Caller was accepted")
	}
}

func TestMiddlewareStoresOnlyFinalStatuses(t *testing.T) {
	w := onFile(t)
	send := w.serving(t, w.middleware(), nil)
	for status, runs := range map[int]int32{200: 1, 303: 1, 400: 1, 409: 1, 401: 2, 403: 2, 408: 2, 425: 2, 429: 2, 500: 2, 503: 2} {
		w.runs.Store(0)
		for range 2 {
			equal(t, "status", send("POST /?"+strconv.Itoa(status), strconv.Itoa(status), "").Code, status)
		}
		equal(t, "runs for "+strconv.Itoa(status), w.runs.Load(), runs)
	}
}

func TestMiddlewareNeverRerunsForALargeResponse(t *testing.T) {
	w := onFile(t)
	m := w.middleware()
	m.MaxBodyBytes = 3 << 20
	send, body := w.serving(t, m, nil), strings.Repeat("x", 2<<20)
	for range 2 {
		equal(t, "size", send("POST /", "fits", body).Body.Len(), len(body))
	}
	equal(t, "size", send("POST /", "spills", body+"x").Body.Len(), len(body)+1)
	refused(t, send("POST /", "spills", body+"x"), 500)
	equal(t, "runs", w.runs.Load(), 2)
}

func TestMiddlewareDoubtIsResolved(t *testing.T) {
	w := onFile(t)
	m := w.middleware()
	m.Options.KeyTTL, m.Stored = 0, func(status int) bool { return status < 500 }
	send := w.serving(t, m, nil)
	equal(t, "status", send("POST /?502", "k", "").Code, 502)
	refused(t, send("POST /?502", "k", ""), 500)
	is(t, m.Resolver("ann").Resolve(t.Context(), "k", 1, once.Response{Status: 201, Body: []byte("sent")}), nil)
	rec := send("POST /?502", "k", "")
	equal(t, "response", strconv.Itoa(rec.Code)+rec.Body.String(), "201sent")
	equal(t, "runs", w.runs.Load(), 1)
}
