package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/task"
)

// messages takes wake-ups from the run queue. The template gives it one at a time; a larger batch runs
// side by side, so that a slow task still delays no other.
func (w *Events) messages(ctx context.Context, records []json.RawMessage) ([]BatchFailure, error) {
	ids, keys, errs := make([]string, len(records)), make([]task.Key, len(records)), make([]error, len(records))
	var running sync.WaitGroup
	for i, raw := range records {
		running.Go(func() {
			var m events.SQSMessage
			if errs[i] = json.Unmarshal(raw, &m); errs[i] == nil {
				keys[i], errs[i] = engine.ParseWakeup(m.Body)
			}
			if errs[i] == nil {
				errs[i] = w.message(ctx, keys[i])
			}
			ids[i] = m.MessageId
		})
	}
	running.Wait()

	var failed []BatchFailure
	var unnamed error
	for i, err := range errs {
		if err == nil {
			continue
		}
		w.Log.ErrorContext(ctx, "wake-up failed", "caller", keys[i].Caller, "task", keys[i].ID, "message", ids[i], "error", err)
		if ids[i] == "" {
			unnamed = errors.Join(unnamed, fmt.Errorf("a message with no ID failed: %w", err))
		} else {
			failed = append(failed, BatchFailure{ids[i]})
		}
	}
	return failed, unnamed
}

func (w *Events) message(ctx context.Context, key task.Key) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("task %q of caller %q: %w", key.ID, key.Caller, err)
		}
	}()
	return w.Wake(ctx, key)
}
