package executor_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/embedded"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/executor"
)

// An executor that asks before it books. The booking is an effect, and the rest is as the SDK has it.
func Example() {
	book := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do: func(_ context.Context, _ agent.Key, room string) (string, error) {
			fmt.Println("booking", room)
			return "B-17", nil
		},
	}
	rooms := a2asrv.AgentExecutorFunc(func(ctx context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			say := func(state a2a.TaskState, text string) {
				yield(a2a.NewStatusUpdateEvent(c, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))), nil)
			}
			if c.StoredTask == nil {
				if yield(a2a.NewSubmittedTask(c, c.Message), nil) {
					say(a2a.TaskStateInputRequired, "Which room?")
				}
				return
			}
			booking, err := book.Once(ctx, "book", c.Message.Parts[0].Text())
			if err != nil {
				yield(nil, err)
				return
			}
			say(a2a.TaskStateCompleted, "Booked as "+booking+".")
		}
	})

	// A program hands the agent to local.Main or to the worker of package serverless.
	converse(executor.New(rooms), "Book a room.", "Kepler")
	// Output:
	// input-required: Which room?
	// booking Kepler
	// completed: Booked as B-17.
}

// converse sends messages to one task, and prints its status after each.
func converse(a agent.Agent, messages ...string) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "executor")
	check(err)
	defer os.RemoveAll(dir)
	file, err := embedded.Open(filepath.Join(dir, "tasks.db"), embedded.Options{NoSync: true})
	check(err)
	defer file.Close()

	ctx, key, quiet := context.Background(), task.Key{Caller: "acme", ID: "t-1"}, slog.New(slog.DiscardHandler)
	tasks := &store.Store{Registry: file, Policy: task.DefaultPolicy(), Now: time.Now}
	sender, runner := &api.Service{Store: tasks, Log: quiet}, engine.New(engine.Config{Store: tasks, Agent: a})
	for _, text := range messages {
		m := task.Message{Role: task.User, Parts: []task.Part{{Kind: task.TextPart, Text: text}}}
		_, err := sender.Send(ctx, api.Send{Caller: key.Caller, Dialect: task.V01, TaskID: key.ID, Message: m})
		check(err)
		check(runner.Wake(ctx, key))
		rec, err := tasks.Load(ctx, key)
		check(err)
		fmt.Printf("%s: %s\n", rec.State, rec.StatusMessage().Parts[0].Text)
	}
}
