package telemetry

import (
	"context"
	"log/slog"

	"github.com/onceward/onceward/internal/task"
)

// LogChanges returns a store's Observe hook that logs the outline of each journal. A fault's text is the
// agent's, and may hold content, so it stays in the journal.
func LogChanges(log *slog.Logger) func(context.Context, *task.Head, *task.Change) {
	return func(ctx context.Context, before *task.Head, change *task.Change) {
		key, state := change.Head.Key, before.State
		for i := range change.Entries {
			e := &change.Entries[i]
			line := func(level slog.Level, message string, attrs ...slog.Attr) {
				about := []slog.Attr{slog.String("caller", key.Caller), slog.String("task", key.ID), slog.Int64("fence", e.Fence)}
				log.LogAttrs(ctx, level, message, append(about, attrs...)...)
			}
			switch {
			case e.Intent != nil && !e.Intent.Happened:
				line(slog.LevelInfo, "effect started", slog.String("step", e.Intent.Name), slog.String("key", e.Intent.Key))
			case e.Step != nil && e.Step.ID.Kind == task.EffectStep:
				line(slog.LevelInfo, "effect recorded", slog.String("step", e.Step.ID.Name), slog.Bool("failure", e.Step.Failure != nil))
			case e.Fault != nil:
				line(slog.LevelWarn, "attempt failed", slog.Int("attempt", e.Fault.Attempt), slog.String("step", e.Fault.Step.Name), FailedAttempts.Count(1))
			case e.Status != nil:
				if e.Status.State != state {
					state = e.Status.State
					line(slog.LevelInfo, "state changed", slog.String("state", string(state)), slog.Int64("seq", e.Seq))
				}
				if p := e.Status.Parked; p != nil {
					line(slog.LevelError, "parked", slog.String("reason", string(p.Reason)), slog.String("step", p.Step.Name), slog.String("key", p.Key))
				}
			}
		}
	}
}
