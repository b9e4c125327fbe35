package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/examples/refund"
	"github.com/onceward/onceward/examples/refund/card"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// patience is how long a test waits for something that must happen.
const patience = time.Minute

// world is one table, the clock and payment service that its replicas share, and what they have done.
type world struct {
	t     *testing.T
	name  string
	table *dev.Table
	// tap sees the handlers' requests to DynamoDB.
	tap   storetest.Tap
	agent agent.Agent
	skew  atomic.Int64

	mu       sync.Mutex
	changed  chan struct{}
	heads    map[string]task.Head
	runs     map[string]int
	payments []string // the Idempotency-Key of each request
}

// newWorld runs f, or the refund agent if f is nil.
func newWorld(t *testing.T, f agent.Func) *world {
	w := &world{t: t, name: storetest.TableName(t), changed: make(chan struct{}), heads: map[string]task.Head{}, runs: map[string]int{}}
	var err error
	if w.table, err = dev.OpenDynamoDB(t.Context(), storetest.Endpoint(t), w.name, w.tap.Install); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.table.Close() })
	if f == nil {
		payments := httptest.NewServer(http.HandlerFunc(w.pay))
		t.Cleanup(payments.Close)
		refunder, err := refund.New(payments.URL)
		if err != nil {
			t.Fatal(err)
		}
		f = refunder.Run
	}
	w.agent.Run = func(ctx context.Context, t agent.Task) error {
		w.mu.Lock()
		w.runs[t.ID]++
		w.mu.Unlock()
		return f(ctx, t)
	}
	return w
}

func (w *world) pay(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.payments = append(w.payments, r.Header.Get("Idempotency-Key"))
	_, _ = io.WriteString(rw, `{"id":"pay_1"}`)
}

// replica starts a stack that follows the world's table. Only a test that calls Sweep gets one.
func (w *world) replica(c dev.Config) *replica { return w.idle(c).follow() }

func (r *replica) follow() *replica {
	if err := r.Follow(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	return r
}

// idle starts a stack that gets no record of the stream.
func (w *world) idle(c dev.Config) *replica {
	c.Table, c.Agent, c.Card, c.Observe = w.table, w.agent, card.Refund(), w.observe
	stack, err := dev.New(c)
	if err != nil {
		w.t.Fatal(err)
	}
	stack.Store.Now = func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) }
	server := httptest.NewServer(stack)
	w.t.Cleanup(func() {
		stack.Close()
		server.Close()
	})
	return &replica{Stack: stack, t: w.t, server: server}
}

func (w *world) pass(d time.Duration) { w.skew.Add(int64(d)) }

func (w *world) observe(_ context.Context, _ *task.Head, change *task.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if id := change.Head.Key.ID; change.Head.Version > w.heads[id].Version {
		w.heads[id] = change.Head
	}
	close(w.changed)
	w.changed = make(chan struct{})
}

// reaches waits until a replica has stored the task in that state. It makes no request.
func (w *world) reaches(id string, state task.State) task.Head {
	w.t.Helper()
	deadline := time.After(patience)
	for {
		w.mu.Lock()
		head, changed := w.heads[id], w.changed
		w.mu.Unlock()
		if head.State == state {
			return head
		}
		select {
		case <-changed:
		case <-deadline:
			w.t.Fatalf("task %s is %q and has not become %s", id, head.State, state)
		}
	}
}

func (w *world) runsOf(id string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[id]
}

func (w *world) paid() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.payments)
}

func await[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}
