package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

const inboxSecret = "whsec_dGhlIHNlY3JldCBvZiB0aGUgaW5ib3ggdGVzdHM="

type inboxFault int

const (
	noInboxFault inboxFault = iota
	receiverDown
	handlerFails
	replyLost
	replyReplaced
)

// inboxFaults holds what befalls an event's first attempts, by its seq modulo 4. That is half of all attempts.
var inboxFaults = [4][]inboxFault{{replyLost}, {receiverDown}, {}, {handlerFails, replyReplaced}}

type inboxFaultKey struct{}

// flakyReceiver takes one task's webhooks on two replicas of an inbox in turn.
type flakyReceiver struct {
	replicas [2]http.Handler
	// done is closed once the event last has been acknowledged.
	last int
	done chan struct{}
	end  sync.Once

	mu            sync.Mutex
	attempts      map[int]int
	posts, faults int
	handled       []inbox.Event
}

func newFlakyReceiver(t *testing.T, store *once.Store, name string, last int) *flakyReceiver {
	f := &flakyReceiver{attempts: map[int]int{}, last: last, done: make(chan struct{})}
	for i := range f.replicas {
		var err error
		if f.replicas[i], err = inbox.New(inbox.Config{
			Store: store, Name: name, Handle: f.handle, Logger: slog.New(slog.DiscardHandler),
			Senders: []inbox.Sender{{Name: "dev", Secrets: []string{inboxSecret}, Token: "abc"}},
		}); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func (f *flakyReceiver) handle(ctx context.Context, e inbox.Event) error {
	if e.CreatedAt.IsZero() {
		return errors.New("the event does not say when its task was made")
	}
	if ctx.Value(inboxFaultKey{}) == handlerFails {
		return errors.New("the handler's database is down")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handled = append(f.handled, e)
	return nil
}

func (f *flakyReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	seq, _ := strconv.Atoi(r.Header.Get("Onceward-Sequence"))
	f.mu.Lock()
	fault, replica := noInboxFault, f.replicas[f.posts%2]
	if plan := inboxFaults[seq%4]; f.attempts[seq] < len(plan) {
		fault = plan[f.attempts[seq]]
		f.faults++
	}
	f.attempts[seq]++
	f.posts++
	f.mu.Unlock()

	reply := httptest.NewRecorder()
	if fault != receiverDown {
		replica.ServeHTTP(reply, r.WithContext(context.WithValue(r.Context(), inboxFaultKey{}, fault)))
	}
	switch {
	case fault == replyLost:
		panic(http.ErrAbortHandler)
	case fault == receiverDown, fault == replyReplaced:
		reply.Code = http.StatusBadGateway
	case seq == f.last && reply.Code < 300:
		f.end.Do(func() { close(f.done) })
	}
	w.WriteHeader(reply.Code)
}

// sendWithPush is a first message with a subscription.
func sendWithPush(f form, key, url string) exchange {
	e, push := f.message(false, "", key, "go"), fmt.Sprintf(`{"url":%q,"token":"abc"}`, url)
	member := `"configuration":{"taskPushNotificationConfig":` + push + `}`
	switch f {
	case form01:
		member = `"pushNotification":` + push
	case form03:
		member = `"configuration":{"pushNotificationConfig":` + push + `}`
	}
	e.body = strings.Replace(e.body, `"message":`, member+`,"message":`, 1)
	return e
}

func TestThroughAFlakyReceiverAnInboxHandlesEachEventOnceAndInOrder(t *testing.T) {
	// Submitted, working, the progress notes, an artifact, completed.
	const notes, events = 4, 8
	w := newWorld(t, func(ctx context.Context, _ agent.Task) error {
		for i := range notes {
			if err := agent.Progress(ctx, agent.Text(fmt.Sprint("note ", i+3))); err != nil {
				return err
			}
		}
		return agent.Artifact(ctx, "result", agent.Text("done"))
	})
	policy := task.DefaultPolicy()
	policy.RetryBase = 10 * time.Millisecond
	r := w.replica(dev.Config{Policy: policy, WebhookSecret: inboxSecret})
	file, err := once.Open(filepath.Join(t.TempDir(), "inbox.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })

	receivers := map[string]*flakyReceiver{}
	for name, store := range map[string]*once.Store{"file": file, "dynamodb": once.DynamoDB(storetest.Client(t), w.name)} {
		for _, f := range forms {
			id := name + "/" + string(f)
			receivers[id] = newFlakyReceiver(t, store, id, events)
			server := httptest.NewServer(receivers[id])
			t.Cleanup(server.Close)
			mustHold(t, r.whole(t, sendWithPush(f, id, server.URL)), `"replayed":false`)
		}
	}
	for id, f := range receivers {
		await(t, "the last event of "+id, f.done)
		f.mu.Lock()
		var got []string
		for _, e := range f.handled {
			words := fmt.Sprint(e.Seq, " ", e.State, " ", e.Message.Text())
			if e.Seq == events-1 && len(e.Artifacts) == 1 {
				words = fmt.Sprint(e.Seq, " ", e.Artifacts[0].Name) // only A2A 0.3 adds the status
			}
			got = append(got, strings.TrimSpace(words))
		}
		const want = "1 submitted, 2 working, 3 working note 3, 4 working note 4, 5 working note 5, 6 working note 6, 7 result, 8 completed"
		if strings.Join(got, ", ") != want || f.faults != events || f.posts < 2*events {
			t.Errorf("%s: handled %q from %d posts, of which %d met a fault", id, got, f.posts, f.faults)
		}
		f.mu.Unlock()
	}
}
