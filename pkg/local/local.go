// Package local gives any agent Onceward's command line: a dev server that runs the whole stack in one
// process, and the commands that operate a deployment.
package local

import (
	"context"
	"flag"
	"io"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/cli"
	"github.com/onceward/onceward/pkg/agent"
)

// App is an agent and the command that serves it.
type App struct {
	// Name is the command's name in help and errors. Default "onceward".
	Name string
	// Version is what --version prints. Default: the main module's version.
	Version string
	// Card describes the agent. The dev server suggests its skills' first example as a message to try.
	Card a2a.AgentCard
	// ExtendedCard, if set, is the card for authenticated callers.
	ExtendedCard *a2a.AgentCard
	// DevFlags, if set, defines the agent's own flags of the commands dev and tasks check.
	DevFlags func(*flag.FlagSet)
	// NewAgent makes the agent. The commands dev and tasks check each call it once, when their table is open.
	NewAgent func(context.Context, Dev) (agent.Agent, error)
}

// Dev is what the dev server offers the agent.
type Dev struct {
	// DynamoDB is a client of the dev server's DynamoDB, in which an agent with atomic steps can create its
	// own tables. It is nil on the embedded registry.
	DynamoDB *dynamodb.Client
	// Check is set when the agent is made for tasks check, which runs no step and writes nothing. Skip any setup,
	// such as creating tables: DynamoDB may then be a deployed stack's, and refuses every request but a read.
	Check bool

	_ [0]func() // not comparable, so that it can gain any field
}

// Main runs the command in os.Args, and exits with the code that [Run] returns. SIGINT or SIGTERM stops it
// cleanly, and another, a second or more later, at once.
func Main(app App) { cli.Main(app.command()) }

// Run is [Main] for a test, or for a program that goes on afterwards. It carries out the command in args,
// which leave out the program's name, and stops cleanly when ctx ends. It returns the exit code: 0 on success,
// 1 on failure, 2 on wrong usage, and others as --help lists them.
func Run(ctx context.Context, app App, args []string, stdout, stderr io.Writer) int {
	return cli.Run(ctx, app.command(), args, stdout, stderr)
}

func (app App) command() cli.App {
	command := cli.App{Name: app.Name, Version: app.Version, Card: app.Card, ExtendedCard: app.ExtendedCard, DevFlags: app.DevFlags}
	if app.NewAgent != nil {
		command.NewAgent = func(ctx context.Context, db *dynamodb.Client, check bool) (agent.Agent, error) {
			return app.NewAgent(ctx, Dev{DynamoDB: db, Check: check})
		}
	}
	return command
}
