package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward/internal/task"
)

const (
	scope = "github.com/onceward/onceward"
	// flushLimit bounds what a collector that is down can add to an invocation.
	flushLimit = 2 * time.Second
)

// Tracer gives invocations their spans. A nil one gives none.
//
// It travels in the context. OpenTelemetry's global provider would link its auto-instrumentation SDK into
// every function, and allocate for each span that nobody records.
type Tracer struct {
	tracer   trace.Tracer
	provider trace.TracerProvider
	log      *slog.Logger
}

// NewTracer returns nil for a nil provider.
func NewTracer(provider trace.TracerProvider, log *slog.Logger) *Tracer {
	if provider == nil {
		return nil
	}
	return &Tracer{provider.Tracer(scope), provider, log}
}

type tracerKey struct{}

// Enter returns the context for an invocation, which must end with Flush.
func (t *Tracer) Enter(ctx context.Context) context.Context {
	if t == nil {
		return ctx
	}
	return context.WithValue(ctx, tracerKey{}, t)
}

// Flush exports the spans that the provider holds, which Lambda would otherwise freeze with the process.
func (t *Tracer) Flush(ctx context.Context) {
	if t == nil {
		return
	}
	provider, ok := t.provider.(interface{ ForceFlush(context.Context) error })
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushLimit)
	defer cancel()
	if err := provider.ForceFlush(ctx); err != nil {
		t.log.WarnContext(ctx, "spans not flushed", "error", err)
	}
}

// Handler makes each request to h an invocation. A streamed reply outlasts the Lambda handler's return,
// but not h's.
func (t *Tracer) Handler(h http.Handler) http.Handler {
	if t == nil {
		return h
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer t.Flush(r.Context())
		h.ServeHTTP(w, r.WithContext(t.Enter(r.Context())))
	})
}

// SpanKind is what a span stands for.
type SpanKind struct {
	name string
	kind trace.SpanKind
}

// The kinds of span.
var (
	RequestSpan  = SpanKind{"onceward.request", trace.SpanKindServer}
	RunSpan      = SpanKind{"onceward.run", trace.SpanKindConsumer}
	StepSpan     = SpanKind{"onceward.step", trace.SpanKindInternal}
	LinkWorkSpan = SpanKind{"onceward.errands", trace.SpanKindConsumer}
	Webhook      = SpanKind{"onceward.webhook", trace.SpanKindClient}
)

// Span is a span that has started. The zero one records nothing.
type Span struct{ span trace.Span }

// StartSpan starts a span under ctx's, if the invocation has a Tracer.
func StartSpan(ctx context.Context, k SpanKind) (context.Context, Span) {
	t, ok := ctx.Value(tracerKey{}).(*Tracer)
	if !ok {
		return ctx, Span{}
	}
	ctx, span := t.tracer.Start(ctx, k.name, trace.WithSpanKind(k.kind))
	return ctx, Span{span}
}

// SpanFacts is all that a span may say. It has no room for an error, whose text may hold content.
type SpanFacts struct {
	Task       task.Key
	Fence, Seq int64
	Method     string
	// StepSpan is a step's name, Role what its function is for, and Key an effect's downstream key.
	Step, Role, Key string
	Outcome         string
	Cause           task.Cause
	Failed          bool
}

// End ends the span with the facts that are set.
func (s Span) End(f SpanFacts) {
	if s.span == nil {
		return
	}
	defer s.span.End()
	if !s.span.IsRecording() {
		return
	}
	attrs := make([]attribute.KeyValue, 0, 8)
	for _, a := range []attribute.KeyValue{
		attribute.String("onceward.caller", f.Task.Caller), attribute.String("onceward.task", f.Task.ID),
		attribute.Int64("onceward.fence", f.Fence), attribute.Int64("onceward.seq", f.Seq),
		attribute.String("onceward.method", f.Method), attribute.String("onceward.step", f.Step),
		attribute.String("onceward.role", f.Role), attribute.String("onceward.key", f.Key),
		attribute.String("onceward.outcome", f.Outcome), attribute.String("onceward.cause", string(f.Cause)),
	} {
		if a.Value.AsString() != "" || a.Value.AsInt64() != 0 {
			attrs = append(attrs, a)
		}
	}
	s.span.SetAttributes(attrs...)
	if f.Failed {
		s.span.SetStatus(codes.Error, f.Outcome)
	}
}
