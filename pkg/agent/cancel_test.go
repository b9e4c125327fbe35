package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

var (
	errUnauthorized = &agent.Failure{Code: "401", Message: "the token has expired"}
	errDeclined     = &agent.Failure{Code: "DECLINED", Message: "no funds", Stored: true}
	errThrottled    = agent.Retry(errors.New("429"), 0)
)

func (s *shop) wantQueued(want ...task.Key) {
	s.t.Helper()
	parked, _, err := s.Store.Registry.Parked(s.t.Context(), "", 10)
	s.must(err)
	same(s, "the parked queue", parked, want)
}

// wantInDoubt checks an ended task that waits for a person.
func (s *shop) wantInDoubt(rec *store.Record, state task.State, happened []string, doubt string) {
	s.t.Helper()
	s.WantParked(rec, task.ParkInDoubt)
	same(s, "state", rec.State, state)
	same(s, "key", agent.Key(rec.Parked.Key), keyOf(doubt))
	same(s, "effects", rec.Effects(), &task.Effects{Happened: happened, InDoubt: []string{doubt}})
	s.wantQueued(testkit.Key)
}

// wantEnded checks an ended task of which all is known.
func (s *shop) wantEnded(rec *store.Record, state task.State, happened ...string) {
	s.t.Helper()
	s.Want(rec, state)
	same(s, "effects", rec.Effects(), &task.Effects{Happened: happened})
	same(s, "retention has started", rec.Retained(), true)
	s.wantQueued()
}

// canceling cancels the task while the request is in flight. The reply takes long enough for the run to learn of it.
func (s *shop) canceling(then mishap) mishap {
	return func(ctx context.Context, act func()) error {
		s.cancel()
		s.Pass(25 * time.Second)
		if err := store.Sleep(ctx, 25*time.Second); err != nil {
			return err
		}
		return then(ctx, act)
	}
}

func TestAnOutcomeThatArrivesAfterACancelIsRecorded(t *testing.T) {
	for name, tc := range map[string]struct {
		reply    mishap
		happened []string
	}{
		"paid":      {after(nothing), []string{"fee", "pay"}},
		"refused":   {instead(errUnauthorized), []string{"fee"}},
		"throttled": {instead(errThrottled), []string{"fee"}},
	} {
		t.Run(name, func(t *testing.T) {
			eitherKind(t, func(s *shop, keyTTL time.Duration) {
				s.befall("pay", s.canceling(tc.reply))
				s.deploy(s.buy("fee", "fee"), s.buyBy(s.effect(keyTTL), "pay", "pay"), s.buy("ship", "van"))
				s.wantEnded(s.settle(), task.Canceled, tc.happened...)
				s.wantBought(tc.happened...)
			})
		})
	}
}

func TestACancelRightBehindAKeyedOutcomeDoesNotHideIt(t *testing.T) {
	inShop(t, func(s *shop) {
		s.deploy(s.buy("pay", "lamp"), func(context.Context) error { s.cancel(); return nil }, s.buy("ship", "van"))
		s.wantEnded(s.settle(), task.Canceled, "pay")
		s.wantBought("lamp")
	})
}

func TestACanceledTaskStaysParkedWhileAnEffectIsInDoubt(t *testing.T) {
	for name, befall := range map[string]func(s *shop){
		"in flight":     func(s *shop) { s.befall("lamp", s.canceling(after(timeout))) },
		"after a crash": func(s *shop) { s.befall("lamp", after(crash(s.Rig))) },
		"in backoff":    func(s *shop) { s.befall("lamp", after(timeout)) },
		"while parked":  func(s *shop) { s.befall("lamp", after(timeout)); s.Store.Policy.MaxAttempts = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			eitherKind(t, func(s *shop, keyTTL time.Duration) {
				befall(s)
				s.deploy(s.buyBy(s.effect(0), "fee", "fee"), s.buyBy(s.effect(keyTTL), "pay", "lamp"))
				s.Wake()
				s.cancel()
				s.Drain(30 * day)
				s.wantInDoubt(s.Task(), task.Canceled, []string{"fee"}, "pay")
				s.must(s.Resolve("pay", `"found"`))
				s.wantEnded(s.settle(), task.Canceled, "fee", "pay")
				s.wantBought("fee", "lamp")
			})
		})
	}
}

func TestARefusedRepeatAfterACancelLeavesTheDoubt(t *testing.T) {
	for name, err := range map[string]error{"401": errUnauthorized, "429": errThrottled} {
		cases{name: func(s *shop) {
			s.befall("lamp", after(timeout), s.canceling(instead(err)))
			s.deploy(s.buy("pay", "lamp"))
			s.wantInDoubt(s.settle(), task.Canceled, nil, "pay")
		}}.run(t)
	}
}

func TestACancelAfterAThrottledRequestLeavesNoDoubt(t *testing.T) {
	eitherKind(t, func(s *shop, keyTTL time.Duration) {
		s.befall("lamp", instead(errThrottled))
		s.deploy(s.buyBy(s.effect(keyTTL), "pay", "lamp"))
		s.Wake()
		s.cancel()
		s.wantEnded(s.settle(), task.Canceled)
	})
}

func TestACancelAmongGoroutinesAccountsForEachEffect(t *testing.T) {
	eitherKind(t, func(s *shop, keyTTL time.Duration) {
		moves := []move{inTurn(dawdle(time.Second), func(context.Context) error { s.cancel(); return nil })}
		for i, reply := range []mishap{after(nothing), after(timeout), instead(errDeclined), after(nothing), instead(errThrottled)} {
			name := fmt.Sprint(i)
			s.befall(name, func(ctx context.Context, act func()) error {
				if err := store.Sleep(ctx, time.Duration(2+i)*time.Second); err != nil {
					return err
				}
				return reply(ctx, act)
			})
			moves = append(moves, s.buyBy(s.effect(keyTTL), name, name))
		}
		s.deploy(together(moves...))
		s.wantInDoubt(s.settle(), task.Canceled, []string{"0", "3"}, "1")
	})
}

func TestAFailedTaskSaysWhatHappened(t *testing.T) {
	inShop(t, func(s *shop) {
		s.befall("desk", instead(errDeclined))
		s.deploy(s.buy("pay", "lamp"), child("ship", "van"), s.buy("more", "desk"))
		rec := s.settle()
		s.Want(rec, task.Failed)
		same(s, "effects", rec.Effects(), &task.Effects{Happened: []string{"pay"}, Delegated: []string{"ship"}})
	})
}

func TestARefusalAfterAnUnknownOutcomeSettlesNothing(t *testing.T) {
	for name, mishaps := range map[string]func(s *shop) []mishap{
		"504, 401":      func(*shop) []mishap { return []mishap{after(timeout), instead(errUnauthorized)} },
		"crash, 401":    func(s *shop) []mishap { return []mishap{after(crash(s.Rig)), instead(errUnauthorized)} },
		"504, 429, 401": func(*shop) []mishap { return []mishap{after(timeout), instead(errThrottled), instead(errUnauthorized)} },
	} {
		cases{name: func(s *shop) {
			s.befall("lamp", mishaps(s)...)
			s.deploy(s.buy("pay", "lamp"))
			rec := s.settle()
			s.WantParked(rec, task.ParkInDoubt)
			same(s, "key", agent.Key(rec.Parked.Key), keyOf("pay"))
			s.wantDone(s.redrive(), "lamp")
		}}.run(t)
	}
}

func TestARefusalThatSpeaksForEveryAttemptIsRecorded(t *testing.T) {
	for name, mishaps := range map[string][]mishap{
		"first":        {instead(errUnauthorized)},
		"after a 429":  {instead(errThrottled), instead(errUnauthorized)},
		"stored by it": {instead(timeout()), instead(errDeclined)},
	} {
		cases{name: func(s *shop) {
			s.befall("lamp", mishaps...)
			s.deploy(s.buy("pay", "lamp"))
			s.wantEnded(s.settle(), task.Failed)
		}}.run(t)
	}
}

func TestReconcileSettlesARefusedRepeat(t *testing.T) {
	settle := func(s *shop, first mishap) *store.Record {
		pay := s.effect(day)
		pay.Reconcile = func(_ context.Context, key agent.Key, _ string) (string, bool, error) {
			return s.receipts[key], s.receipts[key] != "", nil
		}
		s.befall("lamp", first, instead(errUnauthorized), instead(errUnauthorized))
		s.deploy(s.buyBy(pay, "pay", "lamp"))
		s.Wake()
		return s.Wake()
	}
	cases{
		"found": func(s *shop) { s.wantDone(settle(s, after(timeout)), "lamp") },
		"not found": func(s *shop) {
			s.Want(settle(s, instead(timeout())), task.Working) // the first request may still land
			s.wantEnded(s.settle(), task.Failed)
		},
	}.run(t)
}

func TestAThrottledRepeatDoesNotMakeAnOldKeyYoung(t *testing.T) {
	inShop(t, func(s *shop) {
		s.befall("lamp", after(timeout), instead(errThrottled))
		s.deploy(s.buy("pay", "lamp"))
		s.Wake()
		s.Pass(20 * time.Hour)
		s.Wake()
		s.Pass(5 * time.Hour)
		s.WantParked(s.Wake(), task.ParkInDoubt)
		same(s, "requests", len(s.keys), 2)
	})
}

func TestARunKeepsTryingToRecordAnOutcomeWithinItsLease(t *testing.T) {
	eitherKind(t, func(s *shop, keyTTL time.Duration) {
		s.Store.Now = time.Now
		s.befall("lamp", after(func() error {
			mended := time.Now().Add(15 * time.Second)
			s.OnWrite(func(_ store.Write, apply func() error) error {
				if time.Now().Before(mended) {
					return errors.New("the store is down")
				}
				return apply()
			})
			return nil
		}))
		s.deploy(s.buyBy(s.effect(keyTTL), "pay", "lamp"))
		s.wantDone(s.Wake(), "lamp")
	})
}

// shutDown stops the worker a second into a run, and returns how long it then took.
func (s *shop) shutDown() time.Duration {
	ctx, stop := context.WithCancel(s.t.Context())
	defer time.AfterFunc(time.Second, stop).Stop()
	began := time.Now()
	s.must(s.Engine.Wake(ctx, testkit.Key))
	return time.Since(began) - time.Second
}

func TestStepsInFlightFinishWhenTheWorkerStops(t *testing.T) {
	inShop(t, func(s *shop) {
		items, moves := s.many(20, func(item string) move {
			s.befall(item, slow(10*time.Second))
			return inTurn(s.buyBy(s.effect(0), item, item), s.look("after/"+item, ""))
		})
		s.deploy(together(moves...))
		same(s, "time to stop", s.shutDown(), 9*time.Second)
		same(s, "steps begun after the stop", s.looks, 0)
		same(s, "open intents", s.Task().Intents, nil)
		s.wantDone(s.Wake(), items...)
	})
}

func TestAStoppingWorkerWaitsOnlySoLong(t *testing.T) {
	inShop(t, func(s *shop) {
		pay := s.effect(0)
		pay.Timeout = time.Hour
		s.befall("lamp", slow(time.Hour))
		s.deploy(s.buyBy(pay, "pay", "lamp"))
		same(s, "time to stop", s.shutDown(), engine.ShutdownWait)
		s.WantParked(s.Task(), task.ParkInDoubt)
	})
}

// many makes a move for each of n items.
func (s *shop) many(n int, f func(item string) move) (items []string, moves []move) {
	for i := range n {
		items = append(items, fmt.Sprint("item/", i))
		moves = append(moves, f(items[i]))
	}
	return slices.Clip(items), moves
}
