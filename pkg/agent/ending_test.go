package agent_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

func record(ctx context.Context, name string, f func() error) error {
	_, err := agent.Record(ctx, name, func(context.Context) (int, error) { return 1, f() })
	return err
}

func nothing() error { return nil }

func TestWhatAnAgentReturns(t *testing.T) {
	for state, err := range map[task.State]error{
		task.Completed: nil,
		task.Rejected:  agent.Reject("no"),
		task.Failed:    fmt.Errorf("internal detail: %w", &agent.Failure{Code: "DECLINED", Message: "no"}),
	} {
		r := begin(t, func(context.Context, agent.Task) error { return err })
		rec := r.Wake()
		if r.Want(rec, state); err != nil && rec.StatusMessage().Parts[0].Text != "no" {
			t.Errorf("%s says %+v", state, rec.StatusMessage())
		}
	}
}

func TestAStepsEndingOverridesAnAgentThatSwallowsIt(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(context.Context, *testkit.Rig) error
		want task.State
	}{
		"transient error": {func(ctx context.Context, _ *testkit.Rig) error { return record(ctx, "read", timeout) }, task.Working},
		"sleep":           {func(ctx context.Context, _ *testkit.Rig) error { return agent.Sleep(ctx, "nap", day) }, task.Working},
		"question": {func(ctx context.Context, _ *testkit.Rig) error {
			_, err := agent.Ask(ctx, "ok", 0, agent.Text("?"))
			return err
		}, task.InputRequired},
		"lost fence": {func(ctx context.Context, r *testkit.Rig) error {
			return record(ctx, "read", func() error {
				_, err := r.Service.Cancel(ctx, testkit.Key)
				return err
			})
		}, task.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			b := &bank{}
			var r *testkit.Rig
			r = begin(t, func(ctx context.Context, task agent.Task) error {
				_ = c.end(ctx, r)
				if b.pays(b.effect(day))(ctx, task) == nil || agent.Artifact(ctx, "receipt", agent.Text("paid")) == nil {
					t.Error("a call went through after the run's end")
				}
				return nil
			})
			r.Want(r.Wake(), c.want)
			b.wantCalls(t, 0)
		})
	}
}

func TestARunsEndWaitsForSiblingsAndRecordsThem(t *testing.T) {
	started, calls := make(chan struct{}), 0
	r := begin(t, func(ctx context.Context, _ agent.Task) error {
		g, groupCtx := errgroup.WithContext(ctx)
		mail := agent.Effect[int, int]{Do: func(ctx context.Context, _ agent.Key, _ int) (int, error) {
			calls++
			close(started)
			<-groupCtx.Done()
			return 1, ctx.Err()
		}}
		// Not in the group, so the agent returns while the effect is in flight.
		go func() { _, _ = mail.Once(groupCtx, "mail", 1) }()
		g.Go(func() error {
			<-started
			return record(groupCtx, "read", timeout)
		})
		return g.Wait()
	})
	rec := r.Wake()
	if r.Want(rec, task.Working); calls != 1 || rec.Used.Steps != 1 || len(rec.Intents) > 0 {
		t.Errorf("%d calls, %d steps, intents %v; want the sibling recorded", calls, rec.Used.Steps, rec.Intents)
	}
}

func TestManyConcurrentSteps(t *testing.T) {
	r := begin(t, func(ctx context.Context, _ agent.Task) error {
		var g errgroup.Group
		for i := range 300 {
			g.Go(func() error {
				_, err := agent.Effect[int, int]{Do: func(_ context.Context, _ agent.Key, in int) (int, error) { return in, nil }}.Once(ctx, fmt.Sprint("mail/", i), i)
				return err
			})
		}
		return g.Wait()
	})
	rec := r.Wake()
	if r.Want(rec, task.Completed); rec.Used.Steps != 300 {
		t.Errorf("%d steps", rec.Used.Steps)
	}
}

func TestMisuseParksWithTheFix(t *testing.T) {
	for fix, f := range map[string]func(ctx context.Context) error{
		"move it out": func(ctx context.Context) error {
			return record(ctx, "outer", func() error { return record(ctx, "inner", nothing) })
		},
		"inside another step": func(ctx context.Context) error {
			_, err := agent.Record(ctx, "outer", func(ctx context.Context) (int, error) {
				var g errgroup.Group
				g.Go(func() error { return record(ctx, "inner", nothing) })
				return 0, g.Wait()
			})
			return err
		},
		"distinct names": func(ctx context.Context) error {
			return record(ctx, "same", func() error {
				var g errgroup.Group
				g.Go(func() error { return record(ctx, "same", nothing) })
				return g.Wait()
			})
		},
		"name is empty": func(ctx context.Context) error { return record(ctx, "", nothing) },
		"needs a Do function": func(ctx context.Context) error {
			_, err := agent.Effect[int, int]{}.Once(ctx, "pay", 1)
			return err
		},
	} {
		r := begin(t, func(ctx context.Context, _ agent.Task) error { return f(ctx) })
		rec := r.Wake()
		if r.WantParked(rec, task.ParkAgentFault); !strings.Contains(testkit.LastFault(rec).Error, fix) {
			t.Errorf("the fault %q does not say %q", testkit.LastFault(rec).Error, fix)
		}
	}
	if err := record(t.Context(), "read", nothing); err == nil || !strings.Contains(err.Error(), "belongs to no run") {
		t.Errorf("outside a run: %v", err)
	}
}

func TestAPanicIsAFailedAttemptWithItsStack(t *testing.T) {
	explode := func() error { panic("boom") }
	for name, f := range map[string]agent.Func{
		"in the agent": func(context.Context, agent.Task) error { return explode() },
		"in a step":    func(ctx context.Context, _ agent.Task) error { return record(ctx, "read", explode) },
	} {
		r := begin(t, f)
		rec := r.Settle()
		r.WantParked(rec, task.ParkAttempts)
		fault := testkit.LastFault(rec)
		if fault.Error != "panic: boom" || !strings.Contains(fault.Stack, "ending_test.go") || fault.Agent != "v1" || rec.Parked.Attempts != 20 {
			t.Errorf("%s: fault %+v after %d attempts", name, fault, rec.Parked.Attempts)
		}
	}
}

func TestAnAgentThatExitsItsGoroutineFailsTheAttempt(t *testing.T) {
	r := begin(t, func(context.Context, agent.Task) error {
		runtime.Goexit()
		return nil
	})
	if fault := testkit.LastFault(r.Wake()); !strings.Contains(fault.Error, "without returning") {
		t.Errorf("fault %+v", fault)
	}
}

// live puts a rig on the bubble's clock, for tests of heartbeats and deadlines.
func live(t *testing.T, f agent.Func) *testkit.Rig {
	r := testkit.NewRig(t, f)
	r.Store.Now = time.Now
	r.Send(agent.Text("go"))
	return r
}

func invoke(t *testing.T, r *testkit.Rig, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	return r.Engine.Wake(ctx, testkit.Key)
}

func TestATaskThatNeedsTwentyInvocationsFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		r := live(t, func(ctx context.Context, _ agent.Task) error {
			for range 60 {
				if err := record(ctx, "think", func() error { calls++; time.Sleep(4 * time.Minute); return nil }); err != nil {
					return err
				}
			}
			return nil
		})
		r.Store.Policy.MaxAttempts = 2
		invocations := 0
		for ; !r.Task().Settled() && invocations < 100; invocations++ {
			if err := invoke(t, r, 15*time.Minute); err != nil {
				t.Fatal(err)
			}
		}
		if r.Want(r.Task(), task.Completed); invocations != 20 || calls != 60 {
			t.Errorf("%d calls in %d invocations, want 60 in 20", calls, invocations)
		}
	})
}

func TestTheHeartbeatKeepsASlowStepsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *testkit.Rig
		r = live(t, func(ctx context.Context, _ agent.Task) error {
			return record(ctx, "think", func() error {
				time.Sleep(10 * time.Minute)
				return r.Engine.Wake(t.Context(), testkit.Key)
			})
		})
		if err := invoke(t, r, 15*time.Minute); err != nil || r.Task().Fence != 1 {
			t.Errorf("%v, fence %d", err, r.Task().Fence)
		}
		r.Want(r.Task(), task.Completed)
	})
}

func TestAFailedRenewalCancelsTheRun(t *testing.T) {
	for name, lose := range map[string]func(*testkit.Rig){
		"fenced": func(r *testkit.Rig) { _, _ = r.Service.Cancel(r.T.Context(), testkit.Key) },
		"store down": func(r *testkit.Rig) {
			r.OnWrite(func(store.Write, func() error) error { return errors.New("503") })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var r *testkit.Rig
			r = live(t, func(ctx context.Context, _ agent.Task) error {
				lose(r)
				<-ctx.Done()
				return ctx.Err()
			})
			start := time.Now()
			_ = invoke(t, r, 15*time.Minute)
			if held := time.Since(start); held > r.Store.Policy.Lease {
				t.Errorf("%s: the run went on for %s", name, held)
			}
		})
	}
}

func TestARunThatIgnoresItsDeadlineGivesUpItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		b := &bank{mishaps: []func() error{func() error { <-stuck; return nil }}}
		r := live(t, b.pays(b.effect(day)))
		if err := invoke(t, r, time.Minute); err != nil {
			t.Fatal(err)
		}
		if rec := r.Task(); rec.Lease.Until != 0 || rec.RunAt == 0 || rec.Intent("pay") == nil {
			t.Errorf("lease %+v, next run %s, intents %+v", rec.Lease, rec.RunAt, rec.Intents)
		}
	})
}

func TestAClaimWithNoTimeLeftIsTakenOver(t *testing.T) {
	r := begin(t, func(context.Context, agent.Task) error { return nil })
	if _, err := r.Store.Apply(t.Context(), r.Task(), task.Claim{Run: 7}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		pass time.Duration
		want task.State
	}{{r.Store.Policy.Lease - time.Millisecond, task.Working}, {time.Millisecond, task.Completed}} {
		r.Pass(c.pass)
		if err := r.Engine.Wake(t.Context(), testkit.Key); err != nil {
			t.Fatal(err)
		}
		r.Want(r.Task(), c.want)
	}
}

func TestCompleteSaysALastWordUnlessTheRunIsEnding(t *testing.T) {
	r := begin(t, func(ctx context.Context, _ agent.Task) error {
		_ = agent.Sleep(ctx, "nap", day)
		return agent.Complete(ctx, agent.Text("done"))
	})
	r.Want(r.Wake(), task.Working)
	rec := r.Wake()
	if r.Want(rec, task.Completed); rec.StatusMessage().Parts[0].Text != "done" {
		t.Errorf("it says %+v", rec.StatusMessage())
	}
}
