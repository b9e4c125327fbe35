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

type hiddenMoney struct{ cents int }

// stepsWith returns an agent for each kind of step that has an input. Each sleeps after its step.
func stepsWith[I any](in I, calls *int) map[string]agent.Func {
	do := func(context.Context, I) (int, error) { *calls++; return 0, nil }
	pay := agent.Effect[I, int]{Do: func(ctx context.Context, _ agent.Key, in I) (int, error) { return do(ctx, in) }}
	return map[string]agent.Func{
		"effect": func(ctx context.Context, _ agent.Task) error {
			_, _ = pay.Once(ctx, "pay", in)
			return agent.Sleep(ctx, "nap", time.Minute)
		},
		"record": func(ctx context.Context, _ agent.Task) error {
			_, _ = agent.RecordFor(ctx, "quote", in, do)
			return agent.Sleep(ctx, "nap", time.Minute)
		},
	}
}

func TestAnInputThatJSONLosesPartOfParksUnlessItsStepIsRecorded(t *testing.T) {
	calls := 0
	for kind, lossy := range stepsWith(hiddenMoney{100}, &calls) {
		calls = 0
		r := testkit.NewRig(t, lossy)
		r.Send(agent.Text("go"))
		rec := r.Settle()
		r.WantParked(rec, task.ParkAgentFault)
		if fault := testkit.LastFault(rec).Error; calls != 0 || !strings.Contains(fault, "hiddenMoney.cents") {
			t.Errorf("%s: %d calls, and the fault is %q", kind, calls, fault)
		}

		r = testkit.NewRig(t, stepsWith(struct{}{}, &calls)[kind]) // its JSON is the same
		r.Send(agent.Text("go"))
		r.Wake()
		r.Engine.Agent.Run = lossy
		if r.Want(r.Settle(), task.Completed); calls != 1 {
			t.Errorf("%s: %d calls", kind, calls)
		}
	}
}
