package webhook_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/internal/webhook"
	"github.com/onceward/onceward/pkg/agent"
)

// post is a task with the subscription "a" and its receivers. Its events are submitted, working, a question,
// working and completed.
type post struct {
	*testkit.Rig
	deliverer *webhook.Deliverer
	log       strings.Builder
	// answer is the receivers' reply.
	answer func(ctx context.Context, id string, seq int64) *webhook.Failure

	mu       sync.Mutex
	attempts map[string][]int64
}

func newPost(t *testing.T) *post {
	p := &post{attempts: map[string][]int64{}, answer: func(context.Context, string, int64) *webhook.Failure { return nil }}
	p.Rig = testkit.NewRig(t, func(ctx context.Context, _ agent.Task) error {
		_, err := agent.Ask(ctx, "ok", 0, agent.Text("ok?"))
		return err
	})
	p.deliverer = &webhook.Deliverer{Store: p.Store, Log: slog.New(slog.NewTextHandler(&p.log, nil)), Post: func(ctx context.Context, d *webhook.Delivery) *webhook.Failure {
		p.mu.Lock()
		p.attempts[d.Subscription.ID] = append(p.attempts[d.Subscription.ID], d.Event().Seq)
		p.mu.Unlock()
		return p.answer(ctx, d.Subscription.ID, d.Event().Seq)
	}}
	_, err := p.Service.Send(t.Context(), api.Send{
		Caller: testkit.Key.Caller, Dialect: task.V01, TaskID: testkit.Key.ID, Subscription: &task.Subscription{ID: "a"},
		Message: task.Message{Role: task.User, Parts: []task.Part{{Kind: task.TextPart}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *post) finish() {
	p.Settle()
	p.Send(agent.Text("yes"))
	p.Settle()
}

func (p *post) apply(cmd task.Command) {
	p.T.Helper()
	if _, err := p.Store.Apply(p.T.Context(), p.Task(), cmd); err != nil {
		p.T.Error(err)
	}
}

// deliver moves the clock to the next delivery, makes it, and returns how long that was.
func (p *post) deliver() time.Duration {
	p.T.Helper()
	rec, err := p.Store.Head(p.T.Context(), testkit.Key)
	if err != nil {
		p.T.Fatal(err)
	}
	wait := max(rec.Due().Deliver.Sub(p.Store.Time()), 0)
	p.Pass(wait)
	if err := p.deliverer.Wake(p.T.Context(), testkit.Key); err != nil && !errors.Is(err, store.ErrClosed) {
		p.T.Error(err)
	}
	return wait
}

func (p *post) want(id string, seqs ...int64) {
	p.T.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.attempts[id], seqs) {
		p.T.Errorf("%s was sent %v, want %v", id, p.attempts[id], seqs)
	}
}

func TestAStalledEventIsNeverOvertakenAndHoldsRetentionBack(t *testing.T) {
	p := newPost(t)
	failures := []*webhook.Failure{{Reason: "HTTP 500"}, {Reason: "HTTP 500"}, {Reason: "HTTP 429", RetryAfter: time.Hour}, nil}
	p.answer = func(_ context.Context, _ string, seq int64) (f *webhook.Failure) {
		if seq == 2 {
			f, failures = failures[0], failures[1:]
		}
		return f
	}
	p.finish()
	p.deliver()
	if first, second := p.deliver(), p.deliver(); first < time.Second/2 || first > time.Second || second < time.Second || second > 2*time.Second {
		t.Errorf("backoffs of %s and %s", first, second)
	}
	if p.Task().Retained() {
		t.Error("retention has started with events undelivered")
	}
	if wait := p.deliver(); wait < time.Hour || wait > time.Hour+task.MaxBackoff || !p.Task().Retained() {
		t.Errorf("waited %s for Retry-After; retention has started: %t", wait, p.Task().Retained())
	}
	p.want("a", 1, 2, 2, 2, 2, 3, 4, 5)
}

func TestGoneStopsASubscription(t *testing.T) {
	p := newPost(t)
	p.answer = func(context.Context, string, int64) *webhook.Failure {
		return &webhook.Failure{Reason: "HTTP 410", Gone: true}
	}
	p.deliver()
	p.finish()
	p.deliver()
	if p.want("a", 1); !p.Task().Retained() {
		t.Error("a stopped subscription holds retention back")
	}
}

func TestAReceiverIsGivenUpAfterThreeDaysAndCanBeRedeliveredTo(t *testing.T) {
	p := newPost(t)
	works := p.answer
	p.answer = func(context.Context, string, int64) *webhook.Failure { return &webhook.Failure{Reason: "HTTP 500"} }
	p.finish()
	var waited time.Duration
	for i := 0; !p.Task().Retained() && i < 1000; i++ {
		waited += p.deliver()
	}
	if waited != 72*time.Hour || strings.Count(p.log.String(), "delivery given up") != 1 {
		t.Errorf("given up after %s, with %d alarms", waited, strings.Count(p.log.String(), "delivery given up"))
	}

	p.answer, p.attempts = works, map[string][]int64{}
	p.apply(task.Redeliver{By: task.Actor{Request: 1}})
	p.deliver()
	p.apply(task.Redeliver{By: task.Actor{Request: 2}, From: 4})
	p.deliver()
	p.want("a", 1, 2, 3, 4, 5, 4, 5)

	p.apply(task.Redeliver{By: task.Actor{Request: 3}, From: 1})
	p.Pass(72 * time.Hour)
	p.deliver()
	if rec, err := p.Store.Head(t.Context(), testkit.Key); err != nil || rec.Due().Deliver != 0 {
		t.Errorf("the expired task is still owed a delivery, %v", err)
	}
	p.want("a", 1, 2, 3, 4, 5, 4, 5)
}

func TestADeletedSubscriptionGetsNothingMore(t *testing.T) {
	p := newPost(t)
	p.answer = func(_ context.Context, _ string, seq int64) *webhook.Failure {
		if seq == 2 {
			p.apply(task.Unsubscribe{ID: "a"})
		}
		return nil
	}
	p.finish()
	p.deliver()
	if p.want("a", 1, 2); !p.Task().Retained() {
		t.Error("retention has not started")
	}
}

func TestALaterSubscriptionStartsAtTheNextEventOrTheLast(t *testing.T) {
	p := newPost(t)
	p.Settle()
	p.apply(task.Subscribe{Subscription: task.Subscription{ID: "waiting"}})
	p.Send(agent.Text("yes"))
	p.Settle()
	p.deliver()
	p.apply(task.Subscribe{Subscription: task.Subscription{ID: "ended"}})
	p.deliver()
	p.want("waiting", 4, 5)
	p.want("ended", 5)
}

func TestAHangingReceiverDelaysNoOtherSubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPost(t)
		p.Store.Now = time.Now
		p.apply(task.Subscribe{Subscription: task.Subscription{ID: "b"}})
		p.answer = func(ctx context.Context, id string, _ int64) *webhook.Failure {
			if id == "b" {
				return nil
			}
			_ = store.Sleep(ctx, 5*time.Minute)
			return &webhook.Failure{Reason: "timeout"}
		}
		var shifts sync.WaitGroup
		shifts.Go(func() { p.deliver() })
		time.Sleep(2 * time.Minute) // past the first lease
		p.finish()
		shifts.Go(func() { p.deliver() })
		time.Sleep(time.Second)
		p.want("b", 2, 3, 4, 5)
		shifts.Wait()
		p.want("a", 1)
	})
}

func TestADelivererThatDiesRepeatsButSkipsNothing(t *testing.T) {
	p := newPost(t)
	p.finish()
	p.answer = func(_ context.Context, _ string, seq int64) *webhook.Failure {
		p.Kill()
		if seq == 3 {
			return &webhook.Failure{Reason: "killed"}
		}
		return nil
	}
	p.deliver()
	p.OnWrite(nil)
	p.answer = func(context.Context, string, int64) *webhook.Failure { return nil }
	if wait := p.deliver(); wait != p.Store.Policy.Lease {
		t.Errorf("the next deliverer came after %s", wait)
	}
	p.want("a", 1, 2, 3, 1, 2, 3, 4, 5)
}
