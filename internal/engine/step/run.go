// Package step is the inside of one run: it answers an agent's calls from the journal where it can, and
// carries them out and records them where it cannot. pkg/agent is its typed face.
package step

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// Config is what a run needs besides its task.
type Config struct {
	Store *store.Store
	// Namespace keeps this deployment's downstream keys apart from any other's.
	Namespace string
	Log       *slog.Logger
	Links     Links
	// Budget is the time that the run has for its steps. Zero is no limit.
	Budget time.Duration
	// Changes is what the agent declares of its steps.
	Changes Changes
	// Grace replaces DefaultGrace unless it is zero.
	Grace time.Duration
	// FlushDelay replaces the usual wait for a commit to ride with, unless it is zero.
	FlushDelay time.Duration
	// Dry makes a run that only replays: it runs no step's function, writes nothing, and ends with Verdict.
	Dry bool
	// Probe is nil except in crash tests.
	Probe Probe
}

// Run is one execution of an agent, under one fence.
type Run struct {
	Config
	// claimed is the head as the claim left it. Nobody else changes the parts that steps look at.
	claimed task.Head
	started task.Time

	// alive ends when the lease is lost, the budget is spent or the run is over.
	alive  context.Context
	cancel context.CancelCauseFunc
	// acting is the life of effects that have been sent. A lost lease does not end it.
	acting    context.Context
	endActing context.CancelCauseFunc
	// halted is closed once the run has an ending.
	halted chan struct{}
	slots  chan struct{}
	active sync.WaitGroup

	// writing is held for the whole of a commit, and taken before mu.
	writing       store.Lock
	rec           *store.Record
	serial, after int64

	mu sync.Mutex
	past
	outputs outputs
	calls   map[task.StepID]int
	// running holds a channel for each name that has a call under way, which is closed when that call returns.
	running map[task.StepID]chan struct{}
	// admitted counts the calls that have begun, moves also those that have ended, and inFlight the steps at work.
	admitted, moves, inFlight int
	used                      task.Usage
	leaseUntil                task.Time
	pending                   []task.Entry
	flusher                   *time.Timer
	// progressed is set once this run has recorded a step; longest is the time that its slowest took.
	progressed bool
	longest    time.Duration
	// refused is the latest refusal of the agent's output, and refusedAt the number of the call that got it.
	refused   *Failed
	refusedAt int
	// frontier is the first step that a dry run could not pass.
	frontier task.StepID
	// given counts the signals that Wait has returned from each link.
	given map[string]int
	// answered holds the children whose direct reply this run has made a signal of.
	answered map[string]bool
	// poll names the remote children that this run has written to.
	poll   []string
	ending *task.Ending
	// lost is why the run may write no more.
	lost error
}

type runKey struct{}

// ErrNoRun is the error of a step that is called with a context that no run gave out.
var ErrNoRun = errors.New("onceward: this context belongs to no run; pass on the context that the agent was called with")

// Start begins the run that has just claimed rec, which must be filled. The context is for the agent.
// The run's own life does not depend on ctx: it lasts until Close.
func Start(ctx context.Context, rec *store.Record, cfg Config) (context.Context, *Run) {
	r := &Run{
		Config: cfg, claimed: rec.Head, started: cfg.Store.Time(), rec: rec, writing: store.NewLock(),
		past: recall(&rec.Task, cfg.Changes), outputs: recallOutputs(rec.Journal, 0), used: rec.Used, leaseUntil: rec.Lease.Until,
		halted: make(chan struct{}), slots: make(chan struct{}, task.MaxOpenEffects),
		calls: map[task.StepID]int{}, running: map[task.StepID]chan struct{}{}, given: map[string]int{}, answered: map[string]bool{},
	}
	r.acting, r.endActing = context.WithCancelCause(context.WithValue(context.WithoutCancel(ctx), runKey{}, r))
	r.alive, r.cancel = context.WithCancelCause(r.acting)
	if err := cfg.Changes.Check(); err != nil {
		_ = r.Misuse(task.StepID{}, "%v", err)
	}
	if !cfg.Dry {
		go r.keepAlive()
	}
	return r.alive, r
}

// From returns the run that ctx belongs to.
func From(ctx context.Context) (*Run, error) {
	if r, ok := ctx.Value(runKey{}).(*Run); ok {
		return r, nil
	}
	return nil, ErrNoRun
}

// Stopped is the error of every call once the run is ending. The agent should return it.
type Stopped struct{ Why string }

func (s *Stopped) Error() string { return "onceward: the run is ending: " + s.Why }

// stopped returns the error for a call, or nil while the run goes on. The caller holds mu.
func (r *Run) stopped() error {
	switch end := r.ending; {
	case r.lost != nil:
		return &Stopped{Why: r.lost.Error()}
	case end == nil:
		return nil
	case end.Fault != nil && end.Step != (task.StepID{}) && end.Fault.Unreached == nil:
		return &Stopped{Why: fmt.Sprintf("%s: %s", end.Step, end.Fault.Error)}
	case end.Fault != nil:
		return &Stopped{Why: end.Fault.Error}
	case end.Kind == task.Pause:
		return &Stopped{Why: fmt.Sprintf("it waits for %s", end.Step)}
	case end.Kind == task.Yield:
		return &Stopped{Why: "it hands over to a fresh invocation"}
	default:
		return &Stopped{Why: "the agent has returned"}
	}
}

// Stop ends the run, unless it already ends for a graver reason. Steps in flight go on; new ones refuse.
func (r *Run) Stop(end task.Ending) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stop(end)
}

func (r *Run) stop(end task.Ending) error {
	if r.ending == nil {
		close(r.halted)
	}
	if r.ending == nil || end.Kind > r.ending.Kind {
		r.ending = &end
	}
	return r.stopped()
}

// Returned ends the run as the agent's return asks, unless a step has ended it: an agent that swallows
// an error cannot complete a task whose work is not done.
func (r *Run) Returned(end task.Ending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending == nil {
		_ = r.end(end) // what stands in its way has ended the run
	}
}

// Conclude ends the task in the given state and with the given words, unless the run is ending already.
func (r *Run) Conclude(state task.State, parts []task.Part) error {
	words := said(task.Repaired(parts))
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.stopped(); err != nil {
		return err
	}
	if len(parts) > 0 {
		if err := words.Check(); err != nil {
			return r.refuseOutput(err)
		}
	}
	if err := r.countContent(words.Size()); err != nil {
		return err
	}
	return r.end(task.Ending{Kind: task.Finish, State: state, Parts: words.Parts})
}

// end gives the run the ending that the agent asks for, or returns why it has another. A task may not end in a way that
// hides what it has done. The caller holds mu.
func (r *Run) end(end task.Ending) error {
	if end.Kind == task.Finish {
		if r.acted && r.failsOnOutput(&end) {
			return r.stop(outputRefused(r.refused))
		}
		if err := r.checkEnd(); err != nil {
			return err
		}
		if err := r.settleArtifacts(); err != nil {
			return err
		}
	}
	_ = r.stop(end)
	return nil
}

// Ending returns the error that every call now gets, or nil while the run goes on.
func (r *Run) Ending() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stopped()
}

// Interrupt cancels the contexts of the agent and of its steps.
func (r *Run) Interrupt(cause error) { r.endActing(cause) }

// Abandon gives up on the steps in flight. The task may neither finish nor pause without their outcomes.
func (r *Run) Abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.running {
		end := Retrying(errors.New("it did not return after its context ended"), r.Store.Time())
		end.Step = id
		_ = r.stop(end)
	}
}

// Idle is closed once no step is in flight. Call it only after Stop or Returned.
func (r *Run) Idle() <-chan struct{} {
	idle := make(chan struct{})
	go func() {
		r.active.Wait()
		close(idle)
	}()
	return idle
}

// Close writes the run's ending, which Stop or Returned has set. Its error is task.ErrFenced or a store fault.
func (r *Run) Close() error {
	defer r.Interrupt(errClosed)
	return r.commit(write{last: true})
}

var errClosed = errors.New("it is over")

// Misuse parks the task for a fault in the agent's code, which no retry would mend and a deploy can.
func (r *Run) Misuse(id task.StepID, format string, args ...any) error {
	return r.Stop(misuse(id, format, args...))
}

func misuse(id task.StepID, format string, args ...any) task.Ending {
	id.Name = Clip(id.Name, task.MaxKeyBytes)
	return task.Ending{
		Kind: task.Park, Step: id, Parked: task.Parked{Reason: task.ParkAgentFault, Step: id},
		Fault: FaultOf(fmt.Errorf(format, args...)),
	}
}

// remaining returns what is left of the budget, and false if there is no limit.
func (r *Run) remaining() (time.Duration, bool) {
	return r.Budget - r.Store.Time().Sub(r.started), r.Budget > 0
}
