package agent_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

// A task for several parcels makes a child for each, and answers their questions. The zero Peer is this very agent.
func ExampleDelegate() {
	play(func(ctx context.Context, t agent.Task) error {
		parcels := strings.Fields(t.Message.Text())
		if t.ParentID != "" {
			if parcels[0] != "lamp" {
				return nil
			}
			_, err := agent.Ask(ctx, "insurance", 0, agent.Text("Insure the lamp?"))
			return err
		}
		var children []agent.Waiter
		for _, parcel := range parcels {
			child, err := agent.Delegate(ctx, "ship/"+parcel, agent.Peer{}, 48*time.Hour, agent.Text(parcel))
			if err != nil {
				return err
			}
			children = append(children, child)
		}
		for open := len(children); open > 0; {
			e, err := agent.Wait(ctx, children...)
			if err != nil {
				return err
			}
			if !e.Question() {
				open-- // e.State, e.Message and e.Artifacts say how the child ended
			} else if err := agent.Answer(ctx, e, agent.Text("yes")); err != nil {
				return err
			}
		}
		return agent.Complete(ctx, agent.Text(fmt.Sprint(len(children), " children have ended")))
	}, "lamp desk")
	// Output: completed, saying "2 children have ended"
}

// The child runs on another A2A server, which the trial plays.
func ExamplePeer() {
	const token = "a-secret"
	warehouse := agent.Peer{URL: "https://warehouse.example.com", Token: token}
	run := func(ctx context.Context, t agent.Task) error {
		child, err := agent.Delegate(ctx, "ship", warehouse, 0, t.Message.Parts...)
		if err != nil {
			return err
		}
		e, err := agent.Wait(ctx, child)
		if err != nil {
			return err
		}
		return agent.Complete(ctx, e.Message.Parts...)
	}
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Text("lamp")},
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			trial.Peer(agenttest.Peer{URL: warehouse.URL, Run: func(ctx context.Context, t agent.Task) error {
				trial.Happened("shipped " + t.Message.Text())
				return agent.Complete(ctx, agent.Text("1Z999"))
			}})
			return agent.Agent{Run: run, Peers: []agent.Peer{warehouse}}, nil
		},
	})
	// Output: completed, saying "1Z999"
}

// The agent mails a URL to a manager, who posts to it two hours later.
func ExampleCallback() {
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Text("A-1")},
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			email := agent.Effect[string, bool]{Do: func(_ context.Context, _ agent.Key, url string) (bool, error) {
				trial.Post(url, 2*time.Hour, "approved")
				return true, nil
			}}
			return agent.Agent{Run: func(ctx context.Context, _ agent.Task) error {
				url, manager, err := agent.Callback(ctx, "manager", 72*time.Hour)
				if err != nil {
					return err
				}
				if _, err := email.Once(ctx, "email", url); err != nil {
					return err
				}
				e, err := agent.Wait(ctx, manager)
				if err != nil {
					return err
				}
				return agent.Complete(ctx, e.Message.Parts...)
			}}, nil
		},
	})
	// Output: completed, saying "approved"
}
