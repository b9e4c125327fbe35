package agent_test

import (
	"context"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

type Refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

type Payment struct {
	ID string `json:"id"`
}

// paymentService pays once for each key.
type paymentService struct {
	trial *agenttest.Trial
	seen  map[string]bool
}

func (s paymentService) Refund(_ context.Context, r Refund, key string) (Payment, error) {
	if !s.seen[key] {
		s.seen[key] = true
		s.trial.Happened("refunded " + r.Order)
	}
	return Payment{ID: "re_1"}, nil
}

var payments paymentService

var pay = agent.Effect[Refund, Payment]{
	KeyTTL: 24 * time.Hour, // how long the payment service remembers a key
	Do: func(ctx context.Context, key agent.Key, r Refund) (Payment, error) {
		return payments.Refund(ctx, r, string(key))
	},
}

func run(ctx context.Context, t agent.Task) error {
	refund, err := agent.Decode[Refund](t.Message.Parts)
	if err != nil {
		return agent.Reject("Send an order and an amount.")
	}
	payment, err := pay.Once(ctx, "pay", refund)
	if err != nil {
		return err
	}
	return agent.Artifact(ctx, "receipt", agent.Data(payment))
}

// A refund agent, which is crashed at every point and pays once each time.
func Example() {
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Data(Refund{Order: "A-1", Cents: 1200})},
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			payments = paymentService{trial: trial, seen: map[string]bool{}}
			return agent.Agent{Run: run}, nil
		},
	})
	// Output: completed, artifact "receipt" `{"id":"re_1"}`
}
