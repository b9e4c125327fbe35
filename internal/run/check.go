package run

import (
	"context"

	"github.com/onceward/onceward/internal/step"
	"github.com/onceward/onceward/internal/store"
)

// Check replays a task, which must be filled, against the runner's agent. It runs no step and writes nothing.
// If ctx ends before the agent has got anywhere, the verdict is undecided.
func (r *Runner) Check(ctx context.Context, rec *store.Record) step.Verdict {
	if rec.State.Ended() {
		return step.Verdict{Fit: step.Fits}
	}
	cfg, rec := r.config(r.Log), rec.Copy()
	cfg.Dry, rec.Lease.Agent = true, r.version()
	agentCtx, run := step.Start(ctx, rec, cfg)
	defer run.Interrupt(context.Canceled)
	if run.Ending() == nil && run.Blank() {
		return step.Verdict{Fit: step.Fits}
	}
	select {
	case <-r.callAgent(agentCtx, run, taskOf(rec)):
		return run.Verdict()
	case <-ctx.Done():
		return step.Verdict{Fit: step.Undecided, Detail: "the agent did not return in time"}
	}
}
