package agent

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/task"
)

// Ask puts a question to the caller and returns the answer. The first time, it ends the run and leaves the
// task input-required, which costs nothing while it lasts; the run that the answer starts gets it from here.
//
// After the timeout it fails with [CodeTimeout]. Zero waits for ever. Asking again under the same name is
// a new question. An answer counts only for a question with the name and the content that it was given to, so
// build the question from the task and from recorded results.
func Ask(ctx context.Context, name string, timeout time.Duration, question ...Part) (Message, error) {
	return ask(ctx, name, task.InputRequired, timeout, question)
}

// AskAuth is [Ask] with the state auth-required. The answer is stored in the task's history like any
// message, so have the caller grant access elsewhere and only say so here.
func AskAuth(ctx context.Context, name string, timeout time.Duration, question ...Part) (Message, error) {
	return ask(ctx, name, task.AuthRequired, timeout, question)
}

func ask(ctx context.Context, name string, state task.State, timeout time.Duration, question []Part) (Message, error) {
	r, err := step.From(ctx)
	if err != nil {
		return Message{}, err
	}
	answer, err := r.Ask(ctx, name, state, timeout, storedParts(question))
	if err != nil {
		return Message{}, public(err)
	}
	return messageOf(answer), nil
}

// Sleep returns once d has passed since the task first got here. Nothing runs in between: it ends the run,
// and a timer starts the next. Like a question, it pauses the whole task and not just one goroutine.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	r, err := step.From(ctx)
	if err != nil {
		return err
	}
	return r.Sleep(ctx, name, d)
}
