package agent_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

// play gives an agent one task, crashes it at every point, and prints how the task ends and what went wrong.
func play(run agent.Func, message string, answers ...agenttest.Answer) {
	playAgent(agent.Agent{Run: run}, message, answers...)
}

func playAgent(a agent.Agent, message string, answers ...agenttest.Answer) {
	report, err := agenttest.Explore(context.Background(), agenttest.Scenario{
		Message: []agent.Part{agent.Text(message)},
		Answers: answers,
		New:     func(*agenttest.Trial) (agent.Agent, error) { return a, nil },
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(report.Baseline)
	for _, p := range report.Problems {
		fmt.Println(p)
	}
}

// After a crash Do runs again with the same key, so a service that honours keys pays once.
func ExampleEffect_Once() {
	payments := map[agent.Key]string{}
	pay := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do: func(_ context.Context, key agent.Key, order string) (string, error) {
			if payments[key] == "" {
				fmt.Println("paying", order)
				payments[key] = "receipt for " + order
			}
			return payments[key], nil
		},
	}
	play(func(ctx context.Context, t agent.Task) error {
		order := t.Message.Text()
		receipt, err := pay.Once(ctx, "pay/"+order, order)
		if err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text(receipt))
	}, "A-1")
	// Output:
	// paying A-1
	// completed, saying "receipt for A-1"
}

func ExampleAsk() {
	run := func(ctx context.Context, t agent.Task) error {
		answer, err := agent.Ask(ctx, "approval", 48*time.Hour, agent.Text("Refund "+t.Message.Text()+"?"))
		if agent.IsFailure(err, agent.CodeTimeout) {
			return agent.Reject("Nobody approved it in two days.")
		}
		if err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text("The answer was "+answer.Text()+"."))
	}
	play(run, "A-1", agenttest.Reply("approval", "yes"))
	play(run, "A-2")
	// Output:
	// completed, saying "The answer was yes."
	// rejected, saying "Nobody approved it in two days."
}

// A task for several parcels makes a child for each. The zero Peer is this very agent.
func ExampleDelegate() {
	play(func(ctx context.Context, t agent.Task) error {
		parcels := strings.Fields(t.Message.Text())
		if len(parcels) == 1 {
			return agent.Complete(ctx, agent.Text("shipped "+parcels[0]))
		}
		var children []agent.Waiter
		for _, parcel := range parcels {
			child, err := agent.Delegate(ctx, "ship/"+parcel, agent.Peer{}, 48*time.Hour, agent.Text(parcel))
			if err != nil {
				return err
			}
			children = append(children, child)
		}
		var results []agent.Part
		for _, child := range children {
			e, err := agent.Wait(ctx, child)
			if err != nil {
				return err
			}
			results = append(results, e.Message.Parts...)
		}
		return agent.Complete(ctx, results...)
	}, "lamp desk")
	// Output:
	// completed, saying "shipped lamp" "shipped desk"
}

// The effect "pay" has become "refund". A task that has already paid keeps its receipt, and does not pay again.
func ExampleRenamed() {
	refund := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do:     func(_ context.Context, _ agent.Key, order string) (string, error) { return "receipt for " + order, nil },
	}
	v2 := agent.Agent{
		Changes: []agent.Change{agent.Renamed("pay/*", "refund/*")},
		Run: func(ctx context.Context, t agent.Task) error {
			order := t.Message.Text()
			receipt, err := refund.Once(ctx, "refund/"+order, order)
			if err != nil {
				return err
			}
			return agent.Complete(ctx, agent.Text(receipt))
		},
	}
	playAgent(v2, "A-1")
	// Output: completed, saying "receipt for A-1"
}

// Parallel calls of one tool each get their own result, in whatever order a later run makes them.
func ExampleRecordFor() {
	forecast := func(_ context.Context, city string) (string, error) { return "rain in " + city, nil }
	play(func(ctx context.Context, t agent.Task) error {
		cities := strings.Fields(t.Message.Text())
		forecasts := make([]string, len(cities))
		var g errgroup.Group
		for i, city := range cities {
			g.Go(func() (err error) {
				forecasts[i], err = agent.RecordFor(ctx, "forecast", city, forecast)
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text(strings.Join(forecasts, ", ")))
	}, "Oslo Rome")
	// Output: completed, saying "rain in Oslo, rain in Rome"
}
