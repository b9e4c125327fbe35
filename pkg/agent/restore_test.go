package agent_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

// restoredAfter returns a task that was asleep when its table was backed up, and whose table is restored that much later.
func restoredAfter(t *testing.T, d time.Duration, then agent.Func) *testkit.Rig {
	r := begin(t, func(ctx context.Context, t agent.Task) error {
		if t.ParentID == "" {
			if err := agent.Sleep(ctx, "nap", time.Minute); err != nil {
				return err
			}
		}
		return then(ctx, t)
	})
	r.Wake()
	r.Pass(d)
	r.Store.Policy.RestoredAt = r.Store.Time()
	return r
}

func TestARestoredTaskParksBeforeAGuardedEffect(t *testing.T) {
	b := &bank{}
	r := restoredAfter(t, time.Hour, b.pays(b.effect(0)))
	rec := r.Settle()
	r.WantParked(rec, task.ParkInDoubt)
	if b.wantCalls(t, 0); rec.Parked.Key == "" || !strings.Contains(testkit.LastFault(rec).Error, "restored") {
		t.Errorf("parked with %+v after %+v", rec.Parked, testkit.LastFault(rec))
	}
	r.Pass(time.Hour)
	if err := r.Resolve("pay", ""); err != nil {
		t.Fatal(err)
	}
	r.Want(r.Settle(), task.Completed)
	b.wantCalls(t, 1)
}

func TestARestoredTaskSendsAKeyOnlyWhileItWouldBeRemembered(t *testing.T) {
	b := &bank{}
	r := restoredAfter(t, time.Hour, b.pays(b.effect(day)))
	r.Want(r.Settle(), task.Completed)
	r = restoredAfter(t, day, b.pays(b.effect(day)))
	r.WantParked(r.Settle(), task.ParkInDoubt)
	b.wantCalls(t, 1)
}

func TestTheChildOfARestoredTaskParksToo(t *testing.T) {
	b := &bank{}
	r := restoredAfter(t, time.Hour, func(ctx context.Context, t agent.Task) error {
		if t.ParentID != "" {
			return b.pays(b.effect(0))(ctx, t)
		}
		_, err := agent.Delegate(ctx, "leaf", agent.Peer{}, 0, agent.Text("pay"))
		return err
	})
	r.Drain(time.Hour)
	child, err := r.Store.Load(t.Context(), task.Key{Caller: testkit.Key.Caller, ID: r.Task().Link("leaf").TaskID})
	if err != nil {
		t.Fatal(err)
	}
	r.WantParked(child, task.ParkInDoubt)
	b.wantCalls(t, 0)
}

func TestATaskMadeAfterARestoreIsNotHeldUp(t *testing.T) {
	b := &bank{}
	r := testkit.NewRig(t, b.pays(b.effect(0)))
	r.Store.Policy.RestoredAt = r.Store.Time()
	r.Send(agent.Text("go"))
	r.Want(r.Settle(), task.Completed)
}
