package bench

import (
	"context"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

// records is an agent of n steps, each with a result of 100 bytes. It fails unless each runs.
func records(n int) agent.Func {
	return func(ctx context.Context, _ agent.Task) error {
		ran := 0
		for range n {
			if _, err := agent.Record(ctx, "step", func(context.Context) (payment, error) { ran++; return paid, nil }); err != nil {
				return err
			}
		}
		if ran != n {
			return agent.Reject("a step did not run")
		}
		return nil
	}
}

// BenchmarkStepCost runs on the embedded registry without fsync, where the least else hides the run's own work.
func BenchmarkStepCost(b *testing.B) {
	const total = task.MaxSteps
	inTasksOf := func(steps int) trial {
		return func(int) (took time.Duration) {
			for range total / steps {
				r := testkit.NewRig(b, records(steps))
				r.Send(agent.Text(order))
				start := time.Now()
				err := r.Engine.Wake(b.Context(), testkit.Key)
				if took += time.Since(start); err != nil {
					b.Fatal(err)
				}
				r.Want(r.Task(), task.Completed)
			}
			return took / total
		}
	}
	took := interleave(1, 5, inTasksOf(total), inTasksOf(total/10))
	report(b, row{measure: "time per step, in a task of 10,000", value: millis(took[0]), against: "in a task of 1,000", baseline: millis(took[1]), target: atMost(1.2)})
}
