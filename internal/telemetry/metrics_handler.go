package telemetry

import (
	"context"
	"io"
	"log/slog"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"go.opentelemetry.io/otel/trace"
)

// NewLog returns a deployment's log: lines of JSON, each written before the call returns, and tied to its
// invocation and trace. With a namespace, a line's samples become metrics in it, and a Debug line that
// has one is written as Info. Other Debug lines are left out. Samples must not be logged inside a group.
func NewLog(w io.Writer, namespace string) *slog.Logger {
	return slog.New(handler{slog.NewJSONHandler(w, nil), namespace})
}

type handler struct {
	json      slog.Handler
	namespace string
}

// metadata is the format's _aws member.
type metadata struct {
	Timestamp         int64
	CloudWatchMetrics []directive
}

type directive struct {
	Namespace string
	// Dimensions must hold at least one set, which may be empty.
	Dimensions [][]string
	Metrics    []Metric
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || h.namespace != ""
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	var added []slog.Attr
	var directives []directive
	for a := range r.Attrs {
		if a.Value.Kind() != slog.KindLogValuer || h.namespace == "" {
			continue
		}
		s, ok := a.Value.LogValuer().(sample)
		if !ok {
			continue
		}
		dimensions := []string{}
		if s.cause != "" {
			dimensions, added = []string{causeDimension}, append(added, slog.String(causeDimension, string(s.cause)))
		}
		added = append(added, slog.Int64(s.Name, s.value))
		directives = append(directives, directive{h.namespace, [][]string{dimensions}, []Metric{s.Metric}})
	}
	if directives == nil && r.Level < slog.LevelInfo {
		return nil
	}

	r = r.Clone()
	// With Lambda's JSON log format a line below the function's level, Info by default, is dropped with its samples.
	r.Level = max(r.Level, slog.LevelInfo)
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		r.AddAttrs(slog.String("requestId", invocation.AwsRequestID))
	}
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		r.AddAttrs(slog.String("traceId", span.TraceID().String()))
	}
	if directives != nil {
		r.AddAttrs(append(added, slog.Any("_aws", metadata{r.Time.UnixMilli(), directives}))...)
	}
	return h.json.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.json.WithAttrs(attrs), h.namespace}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.json.WithGroup(name), h.namespace}
}
