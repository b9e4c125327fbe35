package operator

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/agent"
)

const (
	aliceToken, bobToken = "hush-alice", "hush-bob"
	key                  = "the-key"
	// amount is in the user's message and in no other request. A float would round it.
	amount = "9007199254740993"
)

// world is the real stack, and what the tests learn of it from the inside.
type world struct {
	t      *testing.T
	run    agent.Func
	stack  http.Handler
	config VerifyConfig
	// made counts tasks, accepted the messages that tasks took, and sent the requests with the user's message.
	made, accepted, sent atomic.Int32
	// settled is closed once a task has ended or asks.
	settled chan struct{}
	settle  func()
}

func asks(ctx context.Context, _ agent.Task) error {
	_, err := agent.Ask(ctx, "approval", time.Hour, agent.Text("pay?"))
	return err
}

func newWorld(t *testing.T, run agent.Func) *world {
	w := &world{t: t, run: run, settled: make(chan struct{}), config: VerifyConfig{
		Caller: VerifyCredentials{Token: aliceToken}, Wrong: VerifyCredentials{Token: "hush-nobody"}, Other: &VerifyCredentials{Token: bobToken},
		Message: task.Message{ID: key, Role: task.User, Parts: []task.Part{{Kind: task.DataPart, Data: []byte(`{"cents":` + amount + `}`)}}},
		Copies:  8, Patience: time.Minute, Sending: func() {},
	}}
	w.settle = sync.OnceFunc(func() { close(w.settled) })
	w.stack = w.replica()
	return w
}

// replica starts a stack on a table of its own.
func (w *world) replica() http.Handler {
	table, err := dev.OpenEmbedded(filepath.Join(w.t.TempDir(), "registry.db"))
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = table.Close() })
	callers, err := api.NewStatic(api.StaticToken{Caller: "alice", Secret: aliceToken}, api.StaticToken{Caller: "bob", Secret: bobToken})
	if err != nil {
		w.t.Fatal(err)
	}
	stack, err := dev.Start(w.t.Context(), dev.Config{
		Table: table, Agent: agent.Agent{Run: w.run}, Auth: callers,
		Observe: func(_ context.Context, before *task.Head, change *task.Change) {
			if before.Version == 0 {
				w.made.Add(1)
			}
			for _, e := range change.Entries {
				if e.Accepted != nil {
					w.accepted.Add(1)
				}
			}
			if change.Head.State.Ended() || change.Head.State.Waiting() {
				w.settle()
			}
		},
	})
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(stack.Close)
	return stack
}

// exchange is one request as a proxy sees it.
type exchange struct {
	*http.Request
	w     http.ResponseWriter
	body  string
	stack http.Handler
}

// proxy stands in front of the stack. If it writes nothing, the request goes on as the proxy has left it.
type proxy func(*exchange)

func (x *exchange) has(text string) bool { return strings.Contains(x.body, text) }

func (x *exchange) to(w http.ResponseWriter) {
	x.Body = io.NopCloser(strings.NewReader(x.body))
	x.stack.ServeHTTP(w, x.Request)
}

// fetch returns the stack's whole reply.
func (x *exchange) fetch() *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	x.to(reply)
	return reply
}

func (x *exchange) relay(reply *httptest.ResponseRecorder) {
	maps.Copy(x.w.Header(), reply.Header())
	x.w.Header().Del("Content-Length")
	x.answer(reply.Code, reply.Body.String())
}

func (x *exchange) answer(status int, body string) {
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, body)
	x.w = nil
}

// edit relays the stack's reply with one text for another.
func (x *exchange) edit(from, to string) {
	reply := x.fetch()
	reply.Body = bytes.NewBufferString(strings.ReplaceAll(reply.Body.String(), from, to))
	x.relay(reply)
}

// serve points the verification at the stack, behind p if there is one.
func (w *world) serve(p proxy) {
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		x := &exchange{Request: r, w: rw, body: string(body), stack: w.stack}
		if x.has(amount) {
			w.sent.Add(1)
		}
		if p != nil {
			p(x)
		}
		if x.w != nil {
			x.to(rw)
		}
	}))
	w.t.Cleanup(server.Close)
	w.config.URL = server.URL
}

type report struct {
	VerifySummary
	t       *testing.T
	results []VerifyResult
}

func (w *world) verify(ctx context.Context) report {
	r := report{t: w.t}
	w.config.Checked = func(result VerifyResult) {
		if strings.Contains(result.Detail+result.Advice, "hush") {
			w.t.Errorf("a token is shown in %+v", result)
		}
		r.results = append(r.results, result)
	}
	r.VerifySummary = Verify(ctx, w.config)
	return r
}

func (r report) checks(outcome VerifyOutcome) string {
	var names []string
	for _, result := range r.results {
		if result.Outcome == outcome {
			names = append(names, result.Check)
		}
	}
	return strings.Join(names, " ")
}

func (r report) want(check string, outcome VerifyOutcome, says string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.results, func(got VerifyResult) bool {
		return got.Check == check && got.Outcome == outcome && strings.Contains(got.Detail, says)
	}) {
		r.t.Errorf("want %s to be %s with %q, got %+v", check, outcome, says, r.results)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
