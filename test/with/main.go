// Command with runs a command against one shared DynamoDB Local, so that each package's tests need
// not start their own. It starts none if ONCEWARD_TEST_DYNAMODB already names one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func main() {
	err := run(os.Args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(argv []string) error {
	if len(argv) == 0 {
		return errors.New("usage: with COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if os.Getenv(storetest.Env) == "" {
		server, err := ddblocal.Start(ctx, ddblocal.Options{})
		if err != nil {
			return fmt.Errorf("%w\nTo use a DynamoDB Local that is already running, set %s to its URL", err, storetest.Env)
		}
		defer server.Close()
		cmd.Env = append(os.Environ(), storetest.Env+"="+server.URL)
	}
	return cmd.Run()
}
