package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

// move is a piece of an agent. A version of the agent is a list of them.
type move = func(context.Context) error

// shop is a deployment with one task, and the service at which that task buys. The service drops a repeated key, and
// counts purchases by what was bought, so one that is made again under another key shows.
type shop struct {
	*testkit.Rig
	t       *testing.T
	deploys int

	mu       sync.Mutex
	keys     []agent.Key // of every request
	receipts map[agent.Key]string
	bought   []string
	looks    int
	// got holds what the latest run's steps returned.
	got []string
	// mishaps holds for each item what befalls its next requests.
	mishaps map[string][]mishap
}

// mishap stands between a request and the service, which acts if it calls act.
type mishap func(ctx context.Context, act func()) error

// inShop runs f in a bubble, where the grace of a replay passes in no time.
func inShop(t *testing.T, f func(s *shop)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &shop{Rig: begin(t, nil), t: t, receipts: map[agent.Key]string{}, mishaps: map[string][]mishap{}}
		s.Engine.BaseURL = "https://shop.test"
		f(s)
	})
}

// cases runs each function in a shop of its own.
type cases map[string]func(s *shop)

func (cs cases) run(t *testing.T) {
	for name, f := range cs {
		t.Run(name, func(t *testing.T) { inShop(t, f) })
	}
}

// eitherKind runs f for a keyed effect and for a guarded one.
func eitherKind(t *testing.T, f func(s *shop, keyTTL time.Duration)) {
	cases{"keyed": func(s *shop) { f(s, day) }, "guarded": func(s *shop) { f(s, 0) }}.run(t)
}

// deploy makes the moves the agent's next version. A child buys what its message names.
func (s *shop) deploy(moves ...move) {
	s.deploys++
	s.Engine.Agent = agent.Agent{Version: fmt.Sprint("v", s.deploys), Run: func(ctx context.Context, t agent.Task) error {
		if t.ParentID != "" {
			return s.buy("pay", t.Message.Text())(ctx)
		}
		s.got = nil
		return inTurn(moves...)(ctx)
	}}
}

func (s *shop) declare(changes ...agent.Change) { s.Engine.Agent.Changes = changes }

// start deploys the moves, and runs the task until it asks.
func (s *shop) start(moves ...move) {
	s.t.Helper()
	s.deploy(moves...)
	s.Want(s.settle(), task.InputRequired)
}

// settle gives the task and its children an hour.
func (s *shop) settle() *store.Record {
	s.t.Helper()
	s.Drain(time.Hour)
	return s.Task()
}

func (s *shop) answer(text string) *store.Record {
	s.t.Helper()
	s.Send(agent.Text(text))
	return s.settle()
}

func (s *shop) redrive() *store.Record {
	s.t.Helper()
	s.must(s.Redrive())
	return s.settle()
}

func (s *shop) cancel() *store.Record {
	rec, err := s.Service.Cancel(s.t.Context(), testkit.Key)
	if err != nil {
		s.t.Errorf("cancel: %v", err)
	}
	return rec
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) note(result string, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.got = append(s.got, result)
	}
	return err
}

func (s *shop) effect(keyTTL time.Duration) agent.Effect[string, string] {
	return agent.Effect[string, string]{KeyTTL: keyTTL, Do: func(ctx context.Context, key agent.Key, item string) (receipt string, err error) {
		act := func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.receipts[key] == "" || keyTTL == 0 {
				s.receipts[key], s.bought = "receipt for "+item, append(s.bought, item)
			}
			receipt = s.receipts[key]
		}
		next := after(nothing)
		s.mu.Lock()
		if s.keys = append(s.keys, key); len(s.mishaps[item]) > 0 {
			next, s.mishaps[item] = s.mishaps[item][0], s.mishaps[item][1:]
		}
		s.mu.Unlock()
		err = next(ctx, act)
		return receipt, err
	}}
}

// after lets the service act before f answers, and instead does not.
func after(f func() error) mishap {
	return func(_ context.Context, act func()) error {
		act()
		return f()
	}
}

func instead(err error) mishap { return func(context.Context, func()) error { return err } }

func slow(d time.Duration) mishap {
	return func(ctx context.Context, act func()) error {
		act()
		return store.Sleep(ctx, d)
	}
}

func (s *shop) befall(item string, mishaps ...mishap) { s.mishaps[item] = mishaps }

func (s *shop) buy(name, item string) move { return s.buyBy(s.effect(day), name, item) }

func (s *shop) buyBy(e agent.Effect[string, string], name, item string) move {
	return func(ctx context.Context) error { return s.note(e.Once(ctx, name, item)) }
}

func (s *shop) looked(result string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.looks++
	return result, nil
}

func (s *shop) look(name, result string) move {
	return func(ctx context.Context) error {
		return s.note(agent.Record(ctx, name, func(context.Context) (string, error) { return s.looked(result) }))
	}
}

// approve buys the item if the caller says yes to it.
func (s *shop) approve(name, item string) move {
	return func(ctx context.Context) error {
		m, err := agent.Ask(ctx, name, 0, agent.Text(item+"?"))
		if err != nil || m.Text() != "yes" {
			return err
		}
		return s.buy("buy/"+item, item)(ctx)
	}
}

// child has a child buy the item, and waits for it.
func child(name, item string) move {
	return func(ctx context.Context) error {
		w, err := agent.Delegate(ctx, name, agent.Peer{}, 0, agent.Text(item))
		if err == nil {
			_, err = agent.Wait(ctx, w)
		}
		return err
	}
}

func (s *shop) callback(name string) move {
	return func(ctx context.Context) error {
		url, _, err := agent.Callback(ctx, name, 0)
		return s.note(url, err)
	}
}

func awaitCallback(ctx context.Context) error {
	_, w, err := agent.Callback(ctx, "approver", 2*day)
	if err == nil {
		_, err = agent.Wait(ctx, w)
	}
	if agent.IsFailure(err, agent.CodeTimeout) {
		return nil
	}
	return err
}

func nap(name string, d time.Duration) move {
	return func(ctx context.Context) error { return agent.Sleep(ctx, name, d) }
}

// dawdle takes time outside any step.
func dawdle(d time.Duration) move {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

func inTurn(moves ...move) move {
	return func(ctx context.Context) error {
		for _, m := range moves {
			if err := m(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

func together(moves ...move) move { return atMost(-1, moves...) }

func atMost(n int, moves ...move) move {
	return func(ctx context.Context) error {
		var g errgroup.Group
		g.SetLimit(n)
		for _, m := range moves {
			g.Go(func() error { return m(ctx) })
		}
		return g.Wait()
	}
}

func keyOf(effect string) agent.Key { return agent.Key(step.Key("test", testkit.Key, effect)) }

func same[T any](s *shop, what string, got, want T) {
	s.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *shop) wantBought(items ...string) {
	s.t.Helper()
	same(s, "bought", slices.Sorted(slices.Values(s.bought)), slices.Sorted(slices.Values(items)))
}

func (s *shop) wantDone(rec *store.Record, bought ...string) {
	s.t.Helper()
	s.Want(rec, task.Completed)
	s.wantBought(bought...)
}

// wantDiverged checks where the task parked, which is "" for the agent's end, and what it had not reached.
func (s *shop) wantDiverged(rec *store.Record, at string, unreached ...string) {
	s.t.Helper()
	s.WantParked(rec, task.ParkDiverged)
	same(s, "parked at", rec.Parked.Step.Name, at)
	same(s, "unreached", namesOf(rec.Parked.Unreached), unreached)
	for _, name := range append(unreached, at) {
		if text := testkit.LastFault(rec).Error; !strings.Contains(text, name) {
			s.t.Errorf("the fault does not name %q: %s", name, text)
		}
	}
}

func namesOf(ids []task.StepID) (names []string) {
	for _, id := range ids {
		names = append(names, id.Name)
	}
	return names
}
