package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
	"github.com/onceward/onceward/pkg/agent"
)

// Runner runs one agent's tasks. It is safe for concurrent use.
type Runner struct {
	Store *store.Store
	Agent agent.Agent
	// Namespace keeps this deployment's downstream keys apart from any other's.
	Namespace string
	// BaseURL is where the outside reaches this deployment, for callbacks.
	BaseURL string
	Log     *slog.Logger
	// Grace replaces step.DefaultGrace unless it is zero.
	Grace time.Duration
	// FlushDelay is that of step.Config.
	FlushDelay time.Duration
	// Probe is nil except in crash tests.
	Probe step.Probe

	once   sync.Once
	linked *Links
}

// Wake reads a task and does what it is owed, which may be nothing. It ends a run in good order before
// ctx's deadline, and soon after ctx is canceled. Its only errors are store faults.
func (r *Runner) Wake(ctx context.Context, key task.Key) error {
	rec, err := r.Store.Head(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if due, err := r.Store.Await(ctx, rec.Unattended(r.Store.Time()).Run); !due {
		return err
	}
	switch errands, run := rec.LinkWork.At, rec.RunOwed(); {
	case rec.Retention.TidyAt != 0:
		return r.tidy(ctx, rec)
	case errands == 0 || errands > r.Store.Time():
		return r.claim(ctx, rec)
	case run == 0 || run > r.Store.Time():
		return r.links().DoLinkWork(ctx, rec)
	}
	// A slow peer must not hold up the run, nor a long run the errands.
	var g errgroup.Group
	other := rec.Copy()
	g.Go(func() error { return r.links().DoLinkWork(ctx, other) })
	return errors.Join(r.claim(ctx, rec), g.Wait())
}

func (r *Runner) links() *Links {
	r.once.Do(func() {
		r.linked = &Links{Store: r.Store, Peers: r.Agent.Peers, BaseURL: r.BaseURL, Log: r.Log}
	})
	return r.linked
}

func (r *Runner) tidy(ctx context.Context, rec *store.Record) error {
	if err := r.Store.Registry.Expire(ctx, rec.Key, rec.Retention.ExpiresAt); err != nil {
		return fmt.Errorf("give the journal its TTL: %w", err)
	}
	_, err := r.Store.Apply(ctx, rec, task.Tidied{})
	return err
}

func (r *Runner) claim(ctx context.Context, rec *store.Record) error {
	// The journal is read first: a fault after the claim would cost a whole lease.
	id := r.Store.Nonce()
	err := r.Store.Fill(ctx, rec)
	if err == nil {
		_, err = r.Store.Apply(telemetry.ResumeTrace(ctx, rec.Trace()), rec, task.Claim{Run: id, Agent: r.version()})
	}
	if errors.Is(err, task.ErrNotOwed) || task.CauseOf(err) == task.Expired {
		return nil
	}
	if err != nil || !rec.HeldBy(id) {
		return err
	}
	log := r.Log.With("caller", rec.Key.Caller, "task", rec.Key.ID, "fence", rec.Fence)
	facts := telemetry.SpanFacts{Task: rec.Key, Fence: rec.Fence}
	ctx, span := telemetry.StartSpan(telemetry.ResumeTrace(ctx, rec.Trace()), telemetry.RunSpan)
	err = r.execute(ctx, rec, log)
	facts.Outcome, facts.Failed = outcomeOf(rec, err)
	span.End(facts)
	if errors.Is(err, task.ErrFenced) {
		log.WarnContext(ctx, "run fenced", telemetry.FencedWrites.Count(1))
		return nil
	}
	return err
}

// outcomeOf says how the run ended that left rec so, and whether that was a failure of the run.
func outcomeOf(rec *store.Record, err error) (outcome string, failed bool) {
	switch last := &rec.Journal[len(rec.Journal)-1]; {
	case errors.Is(err, task.ErrFenced):
		return "fenced", false
	case err != nil:
		return "store fault", true
	case rec.Parked != nil:
		return "parked", true
	case last.Fault != nil && last.Fence == rec.Fence:
		return "retry", true
	}
	return string(rec.State), false
}

func (r *Runner) version() string { return step.Clip(cmp.Or(r.Agent.Version, buildVersion()), 64) }

var buildVersion = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, s := range info.Settings {
		if s.Key == "vcs.revision" {
			return s.Value[:min(len(s.Value), 12)]
		}
	}
	return info.Main.Version
})
