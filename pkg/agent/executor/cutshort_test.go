package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/executor"
)

func TestATurnThatIsCutShortParksUntilItIsRedriven(t *testing.T) {
	for name, cut := range map[string]func(r *testkit.Rig, c call, shutDown func()){
		"panic":    func(*testkit.Rig, call, func()) { panic("boom") },
		"deadline": func(_ *testkit.Rig, c call, _ func()) { <-c.ctx.Done() },
		"shutdown": func(_ *testkit.Rig, c call, shutDown func()) { shutDown(); <-c.ctx.Done() },
		"crash": func(r *testkit.Rig, _ call, _ func()) {
			r.OnWrite(func(store.Write, func() error) error { r.Kill(); return store.ErrClosed })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, shutDown := context.WithTimeout(t.Context(), time.Minute)
				defer shutDown()
				var r *testkit.Rig
				runs := 0
				r = testkit.NewRig(t, executor.New(script(func(c call) {
					switch runs++; runs {
					case 1:
						c.retry()
					case 2:
						c.stream("", "paid")
						cut(r, c, shutDown)
					default:
						c.say(a2a.TaskStateCompleted, "done")
					}
				}).executor()).Run)
				r.Send(agent.Text("go"))
				r.Pass(r.Wake().Due().Run.Sub(r.Store.Time()))
				_ = r.Engine.Wake(ctx, testkit.Key)
				r.OnWrite(nil)
				r.WantParked(r.Settle(), task.ParkCutShort)
				equal(t, "runs", runs, 2)
				if err := r.Redrive(); err != nil {
					t.Fatal(err)
				}
				r.Want(r.Settle(), task.Completed)
				equal(t, "runs", runs, 3)
			})
		})
	}
}

func TestATurnThatUsesStepsRunsAgain(t *testing.T) {
	runs := 0
	r := testkit.NewRig(t, executor.New(script(func(c call) {
		_, _ = agent.Record(c.ctx, "model", func(context.Context) (int, error) { return 1, nil })
		if runs++; runs < 4 {
			panic("boom")
		}
		c.say(a2a.TaskStateCompleted, "done")
	}).executor()).Run)
	r.Send(agent.Text("go"))
	r.Want(r.Settle(), task.Completed)
}

func TestEachTurnOfAnExecutorWithNoStepsRunsOnce(t *testing.T) {
	runs := 0
	r := testkit.NewRig(t, executor.New(script(func(c call) {
		if runs++; runs == 3 {
			panic("boom")
		}
		c.say(a2a.TaskStateInputRequired, "and?")
	}).executor()).Run)
	for range 2 {
		r.Send(agent.Text("go"))
		r.Want(r.Settle(), task.InputRequired)
	}
	r.Send(agent.Text("go"))
	r.WantParked(r.Settle(), task.ParkCutShort)
	equal(t, "runs", runs, 3)
}
