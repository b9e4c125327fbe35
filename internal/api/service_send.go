package api

import (
	"context"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
)

// Send is a caller's message.
type Send struct {
	Caller  string
	Dialect task.Dialect
	// TaskID is A2A 0.1's params.id. In later dialects it is the message's taskId, and empty for a first message.
	TaskID string
	// ContextID is the contextId, or A2A 0.1's sessionId.
	ContextID    string
	Message      task.Message
	Subscription *task.Subscription
	// Barred, if set, refuses the message unless it is a replay.
	Barred *task.Refusal
}

// Sent is the task as it was once the message had been accepted.
type Sent struct {
	*store.Record
	Outcome task.Outcome
}

// Send makes a task, replays it or continues it. It does not wait for the task to run.
func (s *Service) Send(ctx context.Context, req Send) (Sent, error) {
	cmd, err := req.command()
	if err != nil {
		return Sent{}, err
	}
	cmd.Request, cmd.Trace = s.Store.Nonce(), telemetry.TraceOf(ctx)
	rec, change, err := s.Store.Send(ctx, cmd)
	if err != nil {
		return Sent{}, s.refusal(ctx, cmd.Key, err)
	}
	return Sent{Record: rec, Outcome: change.Outcome}, nil
}

func (req Send) command() (task.Send, error) {
	cmd := task.Send{
		Key: task.Key{Caller: req.Caller, ID: req.TaskID}, ContextID: req.ContextID, Message: req.Message,
		Subscription: req.Subscription, Barred: req.Barred,
	}
	switch {
	case req.Dialect == task.V01:
		cmd.Origin = task.ByTaskID
	case req.Message.ID == "":
		return cmd, task.Invalid("The message has no messageId. Mint one, such as a UUID, and send the same one with every retry.").In("message.messageId")
	case req.TaskID == "":
		cmd.Origin, cmd.Key.ID = task.ByMessageID, task.IDForMessage(req.Message.ID)
	}
	if err := task.CheckKey("The task ID", cmd.Key.ID); err != nil {
		return cmd, task.InField("message.taskId", err)
	}
	if req.ContextID != "" {
		if err := task.CheckKey("The context ID", req.ContextID); err != nil {
			return cmd, task.InField("message.contextId", err)
		}
	}
	if err := req.Message.Check(); err != nil {
		return cmd, err
	}
	cmd.Digest = req.Message.Digest()
	return cmd, nil
}
