package executor_test

import (
	"context"
	"fmt"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
	"github.com/onceward/onceward/pkg/agent/executor"
)

// This executor changes nothing outside the task, so a turn that a crash interrupts may simply run again.
func ExampleNewRepeatable() {
	echo := a2asrv.AgentExecutorFunc(func(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, c.Message.Parts...), nil)
		}
	})
	report, err := agenttest.Explore(context.Background(), agenttest.Scenario{
		Message: []agent.Part{agent.Text("hello")},
		New:     func(*agenttest.Trial) (agent.Agent, error) { return executor.NewRepeatable(echo), nil },
	})
	fmt.Println(report.Baseline, report.Problems, err)
	// Output: completed, saying "hello" [] <nil>
}
