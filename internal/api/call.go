package api

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
	"github.com/onceward/onceward/internal/wire"
)

// replyMargin is kept back from the request's deadline for writing the reply.
const replyMargin = 2 * time.Second

// call is one request. Its fields are filled in as they become known, and a failure is answered and logged
// with whatever is known by then.
type call struct {
	*server
	w http.ResponseWriter
	r *http.Request

	// What was asked.
	caller  string
	method  string
	dialect task.Dialect
	params  []byte
	// pathTaskID is the task in the path of a request whose parameters are its body.
	pathTaskID string

	// How to answer.
	rpc          bool
	id           json.RawMessage
	notification bool
	mediaType    string

	// What came of it.
	status  int // zero until the response has begun
	err     error
	fault   error
	level   slog.Level
	outcome string
	cause   task.Cause
	taskID  string
	state   task.State
	fence   int64
	// accepted is what a send made of its message, whatever befalls the reply.
	accepted telemetry.Metric
}

// send accepts a message and, if it is asked to, waits for the task to settle.
func (c *call) send(ctx context.Context, req wire.Send) (*store.Record, wire.View, error) {
	c.about(req.TaskID)
	sent, err := c.Service.Send(ctx, c.sendOf(req))
	if err != nil {
		return nil, wire.View{}, err
	}
	c.outcome, c.accepted = outcomeOf(sent, &req.Message)
	if req.Blocking && !c.notification {
		ctx, cancel := c.waitContext(ctx)
		defer cancel()
		c.Service.Wait(ctx, sent.Record)
	}
	c.taskID, c.state, c.fence = sent.Key.ID, sent.State, sent.Fence
	return sent.Record, wire.View{History: req.History, Replayed: &sent.Replayed}, nil
}

func outcomeOf(sent Sent, m *task.Message) (string, telemetry.Metric) {
	switch {
	case sent.Replayed:
		return "replayed", telemetry.Replayed
	// A task at its first fence has taken one message, which spares most sends a second digest.
	case sent.Fence == 1 || (sent.Journal[0].Accepted.Message.ID == m.ID && sent.Digest == m.Digest()):
		return "new", telemetry.NewTasks
	}
	return "continued", telemetry.Continued
}

// waitContext ends at the wait limit, or in time to reply before ctx does.
func (c *call) waitContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := c.WaitLimit
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		limit = min(limit, left-min(replyMargin, left/2))
	}
	return context.WithTimeout(ctx, limit)
}

func (c *call) get(ctx context.Context) (*store.Record, wire.View, error) {
	return c.onTask(ctx, c.Service.Get)
}

func (c *call) cancel(ctx context.Context) (*store.Record, wire.View, error) {
	rec, view, err := c.onTask(ctx, c.Service.Cancel)
	if task.CauseOf(err) == task.Terminal {
		e := wire.ErrorOf(err)
		e.Kind = wire.NotCancelable
		err = e
	}
	return rec, view, err
}

func (c *call) onTask(ctx context.Context, do func(context.Context, task.Key) (*store.Record, error)) (*store.Record, wire.View, error) {
	q, err := wire.ParseQuery(c.params)
	if err != nil {
		return nil, wire.View{}, err
	}
	c.about(q.TaskID)
	rec, err := do(ctx, task.Key{Caller: c.caller, ID: q.TaskID})
	if err != nil {
		return nil, wire.View{}, err
	}
	c.state, c.fence = rec.State, rec.Fence
	return rec, wire.View{History: q.History}, nil
}

// streaming returns what serves the call's method as a stream, or nil if the method has one result.
func (c *call) streaming() func() error {
	switch c.method {
	case "tasks/sendSubscribe", "message/stream", "SendStreamingMessage":
		return c.sendAndStream
	case "tasks/resubscribe", "SubscribeToTask":
		return c.subscribeAndStream
	}
	return nil
}

func (c *call) sendAndStream() error {
	req, err := c.parseSend()
	switch {
	case err != nil:
		return err
	case c.notification:
		return c.acknowledge(c.send(c.r.Context(), req))
	}
	return c.streamSend(req)
}

func (c *call) subscribeAndStream() error {
	if c.notification {
		return c.acknowledge(c.get(c.r.Context()))
	}
	q, err := wire.ParseQuery(c.params)
	if err != nil {
		return err
	}
	c.about(q.TaskID)
	return c.streamSubscribe(q.TaskID)
}

// acknowledge answers a notification, which gets no result and so no stream.
func (c *call) acknowledge(_ *store.Record, _ wire.View, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusNoContent, nil)
}

// about notes which task the call names, if the ID is fit for a log and an error.
func (c *call) about(taskID string) {
	if task.CheckKey("", taskID) == nil {
		c.taskID = taskID
	}
}
