package agenttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/registry"
	"github.com/onceward/onceward/internal/run"
	"github.com/onceward/onceward/internal/step"
	"github.com/onceward/onceward/internal/task"
)

// errKilled is a fault after which the store does not try again.
var errKilled = fmt.Errorf("agenttest killed the run: %w", registry.ErrClosed)

// grace is the real time that the functions in flight get once a fault has struck. One that waits for a
// sibling which will never start is then canceled.
const grace = 2 * time.Second

type life uint8

const (
	alive life = iota
	dead
	frozen
	woken
)

// process is one invocation of the worker. It is the run's probe and its registry, so it sees every point.
type process struct {
	registry.Registry
	t       *trial
	m       *member
	exited  chan error
	stalled chan struct{}
	thawed  chan struct{}
	meet    func()
	// inFlight counts the step functions that are running, and cutOff ends their contexts.
	inFlight sync.WaitGroup
	cutOff   context.Context
	cut      context.CancelFunc

	// The trial's mutex guards the rest.
	life     life
	frozenAt task.Time
	writing  string
	calls    map[task.StepID]*call
	order    []*call
}

func (t *trial) start(ctx context.Context, m *member, claims *sync.WaitGroup) *process {
	arrive := sync.OnceFunc(claims.Done)
	p := &process{
		Registry: t.store.Registry, t: t, m: m, writing: "the claim", calls: map[task.StepID]*call{},
		exited: make(chan error, 1), stalled: make(chan struct{}), thawed: make(chan struct{}),
		meet: func() {
			arrive()
			claims.Wait()
		},
	}
	p.cutOff, p.cut = context.WithCancel(context.WithoutCancel(ctx))
	st := t.storeOn(p)
	if m.mustPark {
		st.Policy.MaxAttempts = 0
	}
	watched := m.agent
	watched.Run = m.runAgent
	runner := &run.Runner{Store: st, Agent: watched, Namespace: "agenttest", BaseURL: baseURL, Log: quiet, Probe: p}
	go func() {
		defer p.cut()
		err := runner.Wake(ctx, m.key)
		arrive()
		if errors.Is(err, errKilled) || errors.Is(err, task.ErrFenced) {
			err = nil
		}
		p.exited <- err
	}()
	return p
}

func (p *process) is(l life) bool {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	return p.life == l
}

// reach is where faults strike. It blocks while the process is frozen, and returns false if it is dead.
// A true before a function counts that function as in flight.
func (p *process) reach(at point) bool {
	t := p.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.life == alive && !t.struck && p.m.peer == nil {
		at.in = p.m.in()
		first := at
		at.repeat = t.repeats[first]
		t.repeats[first]++
		if t.strikes(at, len(t.points)) {
			t.struck, t.at, p.life = true, at, dead
			if t.fault == freeze {
				p.life, p.frozenAt = frozen, t.time()
				close(p.stalled)
			}
			time.AfterFunc(grace, func() {
				if !p.is(woken) {
					p.cut()
				}
			})
		}
		t.points = append(t.points, at)
	}
	if p.life == frozen {
		t.mu.Unlock()
		<-p.thawed
		t.mu.Lock()
	}
	if p.life != dead && at.function && !at.after {
		p.inFlight.Add(1)
	}
	return p.life != dead
}

// drain lets the calls that a frozen process has out come back before the clock jumps. Otherwise they would
// land after their deadlines, which no agent is expected to survive.
func (p *process) drain() {
	drained := make(chan struct{})
	go func() {
		p.inFlight.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case err := <-p.exited:
		p.exited <- err
	case <-time.After(p.t.Timeout):
	}
}

// thaw lets a frozen process run to its end, no sooner than a lease after it froze.
func (p *process) thaw() error {
	p.t.mu.Lock()
	p.life, p.t.acting = woken, p.m
	p.t.passTo(p.frozenAt.Add(p.t.store.Policy.Lease))
	p.t.mu.Unlock()
	close(p.thawed)
	return <-p.exited
}

func (p *process) Commit(ctx context.Context, w registry.Write, want registry.Condition) error {
	if w.Head.Key != p.m.key {
		// It is an answer to a child, and the points are those of the effect that sends it.
		return p.Registry.Commit(ctx, w, want)
	}
	p.meet()
	p.t.mu.Lock()
	what := "writing " + p.writing
	p.t.mu.Unlock()
	if !p.reach(point{what: what}) {
		return errKilled
	}
	err := p.Registry.Commit(ctx, w, want)
	if !p.reach(point{what: what, after: true}) {
		return errKilled
	}
	return err
}

func (p *process) AddNote(ctx context.Context, key task.Key, n registry.Note) error {
	if p.is(dead) {
		return errKilled
	}
	return p.Registry.AddNote(ctx, key, n)
}

func (p *process) Called(id task.StepID) {
	source, forked := caller()
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	p.m.called(p, &call{id: id, source: source}, forked)
}

func (p *process) Given(id task.StepID, input json.RawMessage, digest task.InputDigest) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	p.t.given(p, id, input, digest)
}

func (p *process) Committing(cmd task.Advance) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	p.writing = describe(cmd)
	if cmd.End != nil && p.life == alive {
		p.t.ended(p, cmd.End)
	}
}

func describe(cmd task.Advance) string {
	var last task.Entry
	if n := len(cmd.Entries); n > 0 {
		last = cmd.Entries[n-1]
	}
	switch end := cmd.End; {
	case end != nil && end.Kind == task.Finish:
		return "the task's end"
	case end != nil && end.Kind == task.Pause:
		return fmt.Sprintf("the pause for %s", end.Step)
	case end != nil:
		return "the end of a failed run"
	case last.Step != nil:
		return fmt.Sprintf("the outcome of %s", last.Step.ID)
	case last.Intent != nil:
		return fmt.Sprintf("the intent of effect %q", last.Intent.Name)
	case last.NotDone != nil:
		return fmt.Sprintf("that effect %q did not happen", last.NotDone.Name)
	}
	return "progress"
}

func (p *process) Invoke(ctx context.Context, fn step.Function, f func(context.Context) step.Outcome) step.Outcome {
	at := point{what: fn.Step.String(), function: true}
	if fn.Role == step.Reconciles {
		at.what = "reconciling " + at.what
	}
	if !p.reach(at) {
		return step.Outcome{Err: errKilled}
	}
	out := p.execute(ctx, fn, f)
	if at.after = true; !p.reach(at) {
		return step.Outcome{Err: errKilled}
	}
	return out
}

func (p *process) execute(ctx context.Context, fn step.Function, f func(context.Context) step.Outcome) (out step.Outcome) {
	defer p.inFlight.Done()
	if p.is(woken) {
		// By the controlled clock the context has ended, and Do must then give up. A keyed request is let through
		// all the same while its key is remembered, since that has to be harmless.
		if fn.Role == step.DoesGuarded || (fn.Role == step.DoesKeyed && p.t.time().Sub(p.frozenAt) >= fn.KeyTTL) {
			return step.Outcome{Err: context.DeadlineExceeded}
		}
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(p.cutOff, cancel)()
	}
	e := p.t.began(p, fn)
	out.Err = errors.New("it panicked")
	defer func() { p.t.returned(e, out) }()
	return f(ctx)
}

func (p *process) Switching(task.StepID) {}
