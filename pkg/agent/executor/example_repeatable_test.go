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

// inFrench is an interceptor. It supplies metadata, which Onceward does not store with a request.
type inFrench struct{}

func (inFrench) Intercept(ctx context.Context, c *a2asrv.ExecutorContext) (context.Context, error) {
	c.Metadata = map[string]any{"greeting": "Bonjour"}
	return ctx, nil
}

// This executor changes nothing outside the task, so a turn that a crash interrupts may simply run again.
func ExampleNewRepeatable() {
	greeter := a2asrv.AgentExecutorFunc(func(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(fmt.Sprint(c.Metadata["greeting"], ", ", c.Message.Parts[0].Text()))), nil)
		}
	})
	report, err := agenttest.Explore(context.Background(), agenttest.Scenario{
		Message: []agent.Part{agent.Text("Ada")},
		New:     func(*agenttest.Trial) (agent.Agent, error) { return executor.NewRepeatable(greeter, inFrench{}), nil },
	})
	fmt.Println(report.Baseline, report.Problems, err)
	// Output: completed, saying "Bonjour, Ada" [] <nil>
}
