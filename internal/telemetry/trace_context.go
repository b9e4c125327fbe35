package telemetry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"

	"github.com/onceward/onceward/internal/task"
)

const (
	parentHeader = "traceparent"
	stateHeader  = "tracestate"
	// maxStateBytes is what W3C asks a system to pass on at the least.
	maxStateBytes = 512
)

// ExtractTrace returns ctx with the trace context of a request's headers, if they have a valid one.
func ExtractTrace(ctx context.Context, h http.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(h))
}

// InjectTrace sets the headers of an outgoing request from ctx.
func InjectTrace(ctx context.Context, h http.Header) {
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(h))
}

// TraceOf returns ctx's trace context as the journal keeps it.
func TraceOf(ctx context.Context) task.Trace {
	h := http.Header{}
	InjectTrace(ctx, h)
	t := task.Trace{Parent: h.Get(parentHeader), State: h.Get(stateHeader)}
	if len(t.State) > maxStateBytes {
		t.State = ""
	}
	return t
}

// ResumeTrace returns ctx with a stored trace context.
func ResumeTrace(ctx context.Context, t task.Trace) context.Context {
	if t.Parent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentHeader: t.Parent, stateHeader: t.State})
}
