package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/agent"
)

// eachRegistry gives the test a world that runs f on DynamoDB, and one on a local file.
func eachRegistry(t *testing.T, f agent.Func, test func(*testing.T, *world)) {
	t.Run("dynamodb", func(t *testing.T) { test(t, newWorld(t, f)) })
	t.Run("embedded", func(t *testing.T) {
		w := newWorld(t, f)
		table, err := dev.OpenEmbedded(filepath.Join(t.TempDir(), "tasks.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = table.Close() })
		w.table = table
		test(t, w)
	})
}

func (f form) get(id string) exchange { return f.about(id, "tasks/get", "GetTask", http.MethodGet, "") }

func (f form) cancel(id string) exchange {
	return f.about(id, "tasks/cancel", "CancelTask", http.MethodPost, ":cancel")
}

func (f form) about(id, oldMethod, method, verb, suffix string) exchange {
	switch f {
	case formREST:
		return exchange{verb, "/tasks/" + url.PathEscape(id) + suffix, ""}
	case form10:
		return overRPC(method, `{"id":`+inJSON(id)+`}`)
	}
	return overRPC(oldMethod, `{"id":`+inJSON(id)+`}`)
}

// until answers webhooks up to the first that holds text, and returns its body.
func (r *hookReceiver) until(text string) string {
	r.t.Helper()
	for {
		h := await(r.t, "a webhook with "+text, r.hooks)
		if h.answer <- http.StatusNoContent; strings.Contains(h.body, text) {
			return h.body
		}
	}
}

func keyedEffect(ctx context.Context, name string, do func() error) error {
	_, err := agent.Effect[string, string]{KeyTTL: time.Hour, Do: func(context.Context, agent.Key, string) (string, error) {
		return "done", do()
	}}.Once(ctx, name, "")
	return err
}

func succeed() error { return nil }

func TestAFailedTaskTellsItsEffectsEverywhere(t *testing.T) {
	const effects = `"effects":{"happened":["fee"],"inDoubt":[],"delegated":[]}`
	declined := func() error { return &agent.Failure{Code: "DECLINED", Message: "no funds"} }
	eachRegistry(t, func(ctx context.Context, _ agent.Task) error {
		return errors.Join(keyedEffect(ctx, "fee", succeed), keyedEffect(ctx, "pay", declined))
	}, func(t *testing.T, w *world) {
		r := w.replica(dev.Config{WebhookSecret: hookSecret})
		eachForm(t, func(t *testing.T, f form) {
			rcv, id := newHookReceiver(t), f.taskID(string(f))
			events := r.listen(t, f.pushed(true, string(f), rcv.url)).rest()
			mustHold(t, events[len(events)-1].data, effects)
			mustHold(t, rcv.until("no funds"), effects)
			mustHold(t, r.whole(t, f.get(id)), effects)
			if strings.Contains(events[0].data, `"effects"`) {
				t.Errorf("a live task tells its effects: %s", events[0].data)
			}
		})
	})
}

func TestACanceledTaskTellsItsDoubtUntilTheOutcomeArrives(t *testing.T) {
	const (
		inDoubt = `"effects":{"happened":["fee"],"inDoubt":["pay"],"delegated":[]}`
		known   = `"effects":{"happened":["fee","pay"],"inDoubt":[],"delegated":[]}`
	)
	sent := make(chan chan struct{}, 1)
	eachRegistry(t, func(ctx context.Context, _ agent.Task) error {
		return errors.Join(keyedEffect(ctx, "fee", succeed), keyedEffect(ctx, "pay", func() error {
			reply := make(chan struct{})
			sent <- reply
			select {
			case <-reply:
			case <-time.After(patience):
			}
			return nil
		}))
	}, func(t *testing.T, w *world) {
		r := w.replica(dev.Config{WebhookSecret: hookSecret})
		eachForm(t, func(t *testing.T, f form) {
			rcv, id := newHookReceiver(t), f.taskID(string(f))
			stream := r.listen(t, f.pushed(true, string(f), rcv.url))
			reply := await(t, "the payment", sent)
			mustHold(t, r.whole(t, f.cancel(id)), inDoubt, "EFFECT_IN_DOUBT")
			mustHold(t, r.whole(t, f.get(id)), inDoubt, "EFFECT_IN_DOUBT")
			events := stream.rest()
			mustHold(t, events[len(events)-1].data, inDoubt)
			mustHold(t, rcv.until(`"effects"`), inDoubt)

			close(reply)
			w.settles(id)
			for _, e := range []exchange{f.get(id), f.cancel(id)} {
				got := r.whole(t, e)
				if mustHold(t, got, known, `"expiresAt"`); strings.Contains(got, `"parked"`) {
					t.Errorf("still parked: %s", got)
				}
			}
		})
	})
}

func TestADivergedTaskTellsWhatItDidNotReachEverywhere(t *testing.T) {
	const unreached = `"unreached":["pay","sure"]`
	var name atomic.Value
	eachRegistry(t, func(ctx context.Context, t agent.Task) error {
		if err := keyedEffect(ctx, name.Load().(string), succeed); err != nil {
			return err
		}
		_, err := agent.Ask(ctx, "sure", 0, agent.Text("sure?"))
		return err
	}, func(t *testing.T, w *world) {
		r := w.replica(dev.Config{WebhookSecret: hookSecret})
		receivers, streams := map[form]*hookReceiver{}, map[form]*sseReader{}
		name.Store("pay")
		for _, f := range forms {
			receivers[f] = newHookReceiver(t)
			r.listen(t, f.pushed(true, string(f), receivers[f].url)).rest()
			receivers[f].until("sure?")
		}
		name.Store("pay-refund")
		for _, f := range forms { // all at once, so that they sit out the replay's grace together
			streams[f] = r.listen(t, f.message(true, f.taskID(string(f)), "answer", "yes"))
		}
		for _, f := range forms {
			id, events := f.taskID(string(f)), streams[f].until("REPLAY_DIVERGED")
			mustHold(t, events[len(events)-1].data, unreached, "pay-refund")
			mustHold(t, receivers[f].until("REPLAY_DIVERGED"), unreached, "pay-refund")
			mustHold(t, r.whole(t, f.get(id)), "REPLAY_DIVERGED", unreached, "pay-refund")
			mustHold(t, r.whole(t, f.cancel(id)), `"effects":{"happened":["pay"],"inDoubt":[],"delegated":[]}`)
			receivers[f].until(`"effects"`)
		}
	})
}

// counted counts the calls that are made of a registry for a task's head and pages.
type counted struct {
	store.Registry
	writes, reads atomic.Int64
}

func (c *counted) Create(ctx context.Context, w store.Write) error {
	c.writes.Add(1)
	return c.Registry.Create(ctx, w)
}

func (c *counted) Commit(ctx context.Context, w store.Write, want store.Condition) error {
	c.writes.Add(1)
	return c.Registry.Commit(ctx, w, want)
}

func (c *counted) Load(ctx context.Context, key task.Key) (store.HeadItem, error) {
	c.reads.Add(1)
	return c.Registry.Load(ctx, key)
}

func (c *counted) Pages(ctx context.Context, key task.Key, from, to int) ([][]byte, error) {
	c.reads.Add(1)
	return c.Registry.Pages(ctx, key, from, to)
}

func TestATaskOfOneKeyedEffectCostsFourWritesAndOneRead(t *testing.T) {
	eachRegistry(t, func(ctx context.Context, _ agent.Task) error {
		return errors.Join(keyedEffect(ctx, "pay", succeed), agent.Artifact(ctx, "receipt", agent.Text("paid")))
	}, func(t *testing.T, w *world) {
		calls := &counted{Registry: w.table.Registry}
		r := w.idle(dev.Config{})
		r.Store.Registry = calls
		r.follow().send("t-1", "go")
		w.settles("t-1")
		if writes, reads := calls.writes.Load(), calls.reads.Load(); writes != 4 || reads != 1 {
			t.Errorf("%d writes and %d reads", writes, reads)
		}
	})
}
