package demo

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

// loseReply has the request handled, and then breaks the connection.
func loseReply(h http.Handler, r *http.Request) {
	h.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// receiver is an inbox whose first reply to each event is lost.
type receiver struct {
	inbox http.Handler

	mu      sync.Mutex
	posts   map[string]int // by Onceward-Sequence
	handled []inbox.Event
}

func newReceiver(newInbox func(inbox.Config) (http.Handler, error), marks *once.Store, secret string) (r *receiver, err error) {
	r = &receiver{posts: map[string]int{}}
	r.inbox, err = newInbox(inbox.Config{
		Store: marks, Senders: []inbox.Sender{{Name: "demo", Secrets: []string{secret}}}, Logger: slog.New(slog.DiscardHandler),
		Handle: func(_ context.Context, e inbox.Event) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.handled = append(r.handled, e)
			return nil
		},
	})
	return r, err
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	seq := req.Header.Get("Onceward-Sequence")
	r.mu.Lock()
	r.posts[seq]++
	first := r.posts[seq] == 1
	r.mu.Unlock()
	if first {
		loseReply(r.inbox, req)
	}
	r.inbox.ServeHTTP(w, req)
}

// freezer is a registry that holds one write until thaw: the first after the bank was asked for staleOrder.
type freezer struct {
	store.Registry
	seen   *tally
	used   atomic.Bool
	thawed chan struct{}
	thaw   func()
	// frozen gets the fence of that write, and verdict the registry's answer to it.
	frozen  chan int64
	verdict chan error
}

func newFreezer(r store.Registry, seen *tally) *freezer {
	f := &freezer{Registry: r, seen: seen, thawed: make(chan struct{}), frozen: make(chan int64, 1), verdict: make(chan error, 1)}
	f.thaw = sync.OnceFunc(func() { close(f.thawed) })
	return f
}

func (f *freezer) Commit(ctx context.Context, w store.Write, want store.Condition) error {
	if w.Head.Key.ID != staleOrder || f.seen.count(charges, staleOrder) == 0 || f.used.Swap(true) {
		return f.Registry.Commit(ctx, w, want)
	}
	f.frozen <- want.Fence
	<-f.thawed
	err := f.Registry.Commit(context.WithoutCancel(ctx), w, want) // a frozen process has noticed nothing
	f.verdict <- err
	return err
}
