// Command onceward runs the refund agent locally, and operates a deployment.
package main

import (
	"context"
	"flag"

	_ "github.com/onceward/onceward" // the files that init copies
	"github.com/onceward/onceward/examples/refund"
	"github.com/onceward/onceward/examples/refund/card"
	"github.com/onceward/onceward/internal/cli"
	"github.com/onceward/onceward/internal/dev/demo"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/local"
)

func main() {
	cli.Demo = demo.Play
	var payments string
	local.Main(local.App{
		Name: "onceward",
		Card: card.Refund(),
		DevFlags: func(flags *flag.FlagSet) {
			flags.StringVar(&payments, "payments", "", "the `URL` of the refund agent's payment service (default: a built-in demo ledger)")
		},
		NewAgent: func(context.Context, local.Dev) (agent.Agent, error) { return refund.New(payments) },
	})
}
