package telemetry_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
)

// invoke is an invocation with one span.
func invoke(ctx context.Context, tracer *telemetry.Tracer) {
	ctx, span := telemetry.StartSpan(tracer.Enter(ctx), telemetry.StepSpan)
	span.End(telemetry.SpanFacts{Task: task.Key{Caller: "ann", ID: "t-1"}, Fence: 1, Step: "pay", Outcome: "ok"})
	tracer.Flush(ctx)
}

func TestAnUnusedSpanAllocatesNothing(t *testing.T) {
	allocations := func(provider trace.TracerProvider) float64 {
		ctx, tracer := t.Context(), telemetry.NewTracer(provider, slog.New(slog.DiscardHandler))
		return testing.AllocsPerRun(100, func() { invoke(ctx, tracer) })
	}
	without, with := allocations(nil), allocations(sdktrace.NewTracerProvider())
	t.Logf("allocations: %v without a provider, %v with the SDK's", without, with)
	if without != 0 || with == 0 {
		t.Error("want none without a provider, and some with one")
	}
}

// stuck is a provider whose collector never answers.
type stuck struct{ noop.TracerProvider }

func (stuck) ForceFlush(ctx context.Context) error {
	<-ctx.Done()
	return errors.New("the collector is down")
}

func TestFlushOutlastsItsRequestButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		start := time.Now()
		invoke(ctx, telemetry.NewTracer(stuck{}, slog.New(slog.NewTextHandler(&log, nil))))
		if took := time.Since(start); took != 2*time.Second || !strings.Contains(log.String(), "the collector is down") {
			t.Errorf("gave up after %s, and logged %q", took, &log)
		}
	})
}
