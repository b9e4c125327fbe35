package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// This part of the package handles the worker function's three triggers: the table's stream, the run queue and the sweep.

// Events is safe for concurrent use.
type Events struct {
	Store *store.Store
	// Wake does what a task is owed on the run queue. An error has the wake-up delivered again.
	Wake             func(context.Context, task.Key) error
	Runs, Deliveries engine.Queue
	Log              *slog.Logger

	// unfinished is where the last sweep stopped, if it ran out of time or pages.
	unfinished atomic.Pointer[string]
}

// BatchReply names the records that Lambda must deliver again. Streams and SQS share its shape.
type BatchReply struct {
	BatchItemFailures []BatchFailure `json:"batchItemFailures"`
}

// BatchFailure names a stream record by its sequence number, or an SQS message by its ID.
type BatchFailure struct {
	ItemIdentifier string `json:"itemIdentifier"`
}

// Handle takes a stream batch, an SQS batch or {"sweep":true}.
func (w *Events) Handle(ctx context.Context, event json.RawMessage) (BatchReply, error) {
	// Records are decoded one by one, so that a malformed one spoils no other.
	var e struct {
		Sweep   bool              `json:"sweep"`
		Records []json.RawMessage `json:"Records"`
	}
	reply := BatchReply{BatchItemFailures: []BatchFailure{}}
	if err := json.Unmarshal(event, &e); err != nil {
		return reply, fmt.Errorf("%w: %w", errEvent, err)
	}
	if e.Sweep {
		_, err := w.Sweep(ctx)
		return reply, err
	}
	if e.Records == nil {
		return reply, errEvent
	}
	var failed []BatchFailure
	var err error
	switch source := sourceOf(e.Records); {
	case source == "aws:dynamodb":
		failed = w.stream(ctx, e.Records)
	case source == "aws:sqs":
		failed, err = w.messages(ctx, e.Records)
	case len(e.Records) > 0:
		err = fmt.Errorf("%w: the records come from %q", errEvent, source)
	}
	reply.BatchItemFailures = append(reply.BatchItemFailures, failed...)
	return reply, err
}

var errEvent = errors.New(`the worker takes a DynamoDB stream batch, an SQS batch or {"sweep":true}`)

// sourceOf returns the source of the first record that names one. A batch has only one.
func sourceOf(records []json.RawMessage) string {
	for _, raw := range records {
		var r struct {
			EventSource string `json:"eventSource"`
		}
		if json.Unmarshal(raw, &r) == nil && r.EventSource != "" {
			return r.EventSource
		}
	}
	return ""
}
