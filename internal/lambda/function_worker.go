package lambda

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/telemetry"
	"github.com/onceward/onceward/pkg/agent"
)

// Work is what the worker needs.
type Work struct {
	Store *store.Store
	Agent agent.Agent
	// Namespace is part of every downstream key.
	Namespace string
	// BaseURL is where the outside reaches this deployment, for callbacks.
	BaseURL          string
	Runs, Deliveries engine.Queue
	Log              *slog.Logger
	// Tracer may be nil.
	Tracer *telemetry.Tracer
}

// WorkerFunc takes a stream batch, an SQS batch or {"sweep":true}, and names the records that failed.
type WorkerFunc = func(context.Context, json.RawMessage) (BatchReply, error)

// NewWorker returns the handler for the table's stream, the run queue and the sweep.
func NewWorker(c Work) WorkerFunc {
	runner := &engine.Runner{Store: c.Store, Agent: c.Agent, Namespace: c.Namespace, BaseURL: c.BaseURL, Log: c.Log}
	w := &Events{Store: c.Store, Wake: runner.Wake, Runs: c.Runs, Deliveries: c.Deliveries, Log: c.Log}
	return traced(c.Tracer, w)
}

func traced(tracer *telemetry.Tracer, w *Events) WorkerFunc {
	return func(ctx context.Context, event json.RawMessage) (BatchReply, error) {
		defer tracer.Flush(ctx)
		return w.Handle(tracer.Enter(ctx), event)
	}
}
