package webhook

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward/internal/task"
)

var quiet = slog.New(slog.DiscardHandler)

func delivery(url string) *Delivery {
	return &Delivery{
		Subscription: task.Subscription{ID: "s é", Dialect: task.V10, URL: url},
		Task: task.Task{
			Head:    task.Head{Key: task.Key{Caller: "ann", ID: "任务 . 1"}},
			Journal: []task.Entry{{Seq: 1, Status: &task.Status{State: task.Submitted}}},
		},
	}
}

// posterTo resolves every name to a public address, and connects to server whatever it is asked to dial.
func posterTo(t *testing.T, server *httptest.Server, secrets Secrets) *Poster {
	g, _ := fakeGuard(t, "hooks.corp", "93.184.0.1")
	g.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	t.Cleanup(server.Close)
	p := NewPoster(g, secrets, quiet)
	t.Cleanup(p.Close)
	return p
}

func TestRepliesBecomeFailures(t *testing.T) {
	p := posterTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		status, _ := strconv.Atoi(r.URL.Path[1:])
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/204")
		w.Header().Set("Retry-After", r.URL.RawQuery)
		w.WriteHeader(status)
		switch status {
		case http.StatusCreated: // a body that never comes
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case http.StatusAccepted:
			_, _ = w.Write(make([]byte, 8*maxReplyBytes))
		}
	})), OneSecret(NewSecret()))
	for path, want := range map[string]Failure{
		"204": {}, "201": {}, "202": {},
		"410":    {Reason: "HTTP 410", Gone: true},
		"429?90": {Reason: "HTTP 429", RetryAfter: 90 * time.Second},
		"307":    {Reason: "HTTP 307, and redirects are not followed"},
		"0":      {Reason: "the connection failed before an answer"},
	} {
		got := p.Post(t.Context(), delivery("http://hooks.corp/"+path))
		if (got == nil) != (want == Failure{}) || (got != nil && *got != want) {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}

func TestEverySecretSignsAndCredentialsFollowTheConfig(t *testing.T) {
	secrets, headers := []string{NewSecret(), NewSecret()}, make(chan http.Header, 1)
	p := posterTo(t, httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, secret := range secrets {
			if verifier, _ := webhooks.NewWebhook(secret); verifier.Verify(body, r.Header) != nil {
				t.Error("a secret has not signed")
			}
		}
		headers <- r.Header
	})), func(context.Context, string) ([]string, error) { return secrets, nil })
	for _, c := range [][3]string{
		{"", "c", "Bearer c"}, {"OAuth2 basic", "c", "Basic c"}, {"ApiKey Other", "c é", "ApiKey c é"}, {"Bearer", "", ""},
	} {
		d := delivery("http://hooks.corp")
		d.Subscription.Schemes, d.Subscription.Credentials = strings.Fields(c[0]), c[1]
		if failure := p.Post(t.Context(), d); failure != nil {
			t.Fatal(failure)
		}
		if h := <-headers; h.Get("Authorization") != c[2] || h["Idempotency-Key"] != nil {
			t.Errorf("%q: got %v", c, h)
		}
	}
}

func TestWhatCannotBeSentSafelyIsNotSent(t *testing.T) {
	never := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	fails := func(p *Poster, d *Delivery, want string) {
		t.Helper()
		if got := p.Post(t.Context(), d); got == nil || !strings.Contains(got.Reason, want) || strings.Contains(got.Reason, "hooks.") {
			t.Errorf("got %+v, want %q and no URL", got, want)
		}
	}
	p := posterTo(t, httptest.NewServer(never), OneSecret(NewSecret()))
	fails(p, delivery("http://hooks.example"), "not allowed")
	broken := delivery("http://hooks.corp")
	broken.Subscription.Token = "a\r\nb: c"
	fails(p, broken, "failed")

	untrusted := httptest.NewUnstartedServer(never)
	untrusted.Config.ErrorLog = slog.NewLogLogger(quiet.Handler(), slog.LevelInfo)
	untrusted.StartTLS()
	fails(posterTo(t, untrusted, OneSecret(NewSecret())), delivery("https://hooks.example"), "certificate")

	noSecret := func(context.Context, string) ([]string, error) { return nil, errors.New("down") }
	fails(posterTo(t, httptest.NewServer(never), noSecret), delivery("http://hooks.corp"), "could not sign")

	g, dialled := fakeGuard(t, "", "10.0.0.1")
	fails(NewPoster(g, OneSecret(NewSecret()), quiet), delivery("https://hooks.example"), "not public")
	if len(*dialled) > 0 {
		t.Errorf("dialled %v", *dialled)
	}
}

func TestASilentReceiverTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		g, _ := fakeGuard(t, "hooks.corp", "10.0.0.1")
		g.Dial = func(context.Context, string, string) (net.Conn, error) { return near, nil }
		start := time.Now()
		got := NewPoster(g, OneSecret(NewSecret()), quiet).Post(t.Context(), delivery("http://hooks.corp"))
		if got == nil || got.Reason != "no answer within 15s" || time.Since(start) != timeout {
			t.Errorf("got %+v after %s", got, time.Since(start))
		}
	})
}

func TestIDsNameOneEventOfOneSubscription(t *testing.T) {
	first := id(delivery(""))
	for i, change := range []func(*Delivery){
		func(d *Delivery) { d.Task.Key.Caller = "bob" },
		func(d *Delivery) { d.Task.Key.ID = "other" },
		func(d *Delivery) { d.Task.CreatedAt++ },
		func(d *Delivery) { d.Subscription.ID = "other" },
		func(d *Delivery) { d.Event().Seq++ },
	} {
		d := delivery("")
		if change(d); id(d) == first {
			t.Errorf("change %d keeps the ID", i)
		}
	}
	moved := delivery("https://elsewhere.example")
	moved.Task.Seq, moved.Subscription.Number = 9, 7
	if id(moved) != first {
		t.Error("the ID changes with the URL or the task's progress")
	}
}
