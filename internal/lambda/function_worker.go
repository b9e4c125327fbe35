package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/telemetry"
)

// WorkerFunc takes a stream batch, an SQS batch or {"sweep":true}, and names the records that failed.
type WorkerFunc = func(context.Context, json.RawMessage) (BatchReply, error)

// Worker returns the handler for the table's stream, the run queue and the sweep. The tracer may be nil.
func Worker(e *engine.Engine, tracer *telemetry.Tracer) WorkerFunc {
	return func(ctx context.Context, event json.RawMessage) (BatchReply, error) {
		defer tracer.Flush(ctx)
		return worker{e}.handle(tracer.Enter(ctx), event)
	}
}

type worker struct{ *engine.Engine }

// BatchReply names the records that Lambda must deliver again. Streams and SQS share its shape.
type BatchReply struct {
	BatchItemFailures []BatchFailure `json:"batchItemFailures"`
}

// BatchFailure names a stream record by its sequence number, or an SQS message by its ID.
type BatchFailure struct {
	ItemIdentifier string `json:"itemIdentifier"`
}

func (w worker) handle(ctx context.Context, event json.RawMessage) (BatchReply, error) {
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
		failed, err = takeWakeups(ctx, w.Log, w.Wake, e.Records)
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
