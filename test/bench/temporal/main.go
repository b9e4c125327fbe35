// Command temporal is the Temporal side of the throughput benchmark: a worker and its callers in one process.
// It is a module of its own, so that Temporal's SDK stays out of the product's go.mod.
//
// Each line on standard input, "KIND CALLERS MILLISECONDS", has the callers start three-step workflows for that long,
// and is answered with the numbers of workflows and steps that completed. KIND is "ordinary" or "local", for the kind of activity.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"
)

const (
	queue = "bench"
	// pollers is as many as the benchmark has callers at most. The default, 2, would hold Temporal back.
	pollers = 32
)

var (
	message = strings.Repeat("m", 200)
	result  = strings.Repeat("r", 100)

	tasks, steps atomic.Int64
)

func step(context.Context) (string, error) {
	steps.Add(1)
	return result, nil
}

func threeSteps(ctx workflow.Context, local bool, _ string) (last string, err error) {
	execute := workflow.ExecuteActivity
	if local {
		execute = workflow.ExecuteLocalActivity
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute})
	for range 3 {
		if err := execute(ctx, step).Get(ctx, &last); err != nil {
			return "", err
		}
	}
	return last, nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: temporal HOST:PORT")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(address string) error {
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := client.Dial(client.Options{HostPort: address, Logger: sdklog.NewStructuredLogger(warnings)})
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: pollers, MaxConcurrentActivityTaskPollers: pollers})
	w.RegisterWorkflow(threeSteps)
	w.RegisterActivity(step)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	for {
		var kind string
		var callers, millis int
		if _, err := fmt.Scanln(&kind, &callers, &millis); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || (kind != "ordinary" && kind != "local") || callers < 1 {
			return errors.Join(errors.New(`want a line such as "local 32 3000"`), err)
		}
		if err := complete(c, kind == "local", callers, time.Duration(millis)*time.Millisecond); err != nil {
			return err
		}
		fmt.Println(tasks.Swap(0), steps.Swap(0))
	}
}

// complete has each caller start a workflow, wait for its result, and start the next.
func complete(c client.Client, local bool, callers int, span time.Duration) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(callers)
	for end := time.Now().Add(span); time.Now().Before(end) && ctx.Err() == nil; {
		group.Go(func() error {
			// An eager start hands the first workflow task to this process's worker, past the matching service.
			options := client.StartWorkflowOptions{ID: rand.Text(), TaskQueue: queue, EnableEagerStart: true}
			run, err := c.ExecuteWorkflow(ctx, options, threeSteps, local, message)
			if err != nil {
				return err
			}
			defer tasks.Add(1)
			var got string
			if err := run.Get(ctx, &got); err != nil || got == result {
				return err
			}
			return fmt.Errorf("workflow %s returned %q", options.ID, got)
		})
	}
	return group.Wait()
}
