package agenttest

import (
	"fmt"
	"math"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/task"
)

// order has one step of a task overtake the others when it runs and fall behind them when it is replayed, or the other way
// round. Between them, the two put the step on both sides of every step that can run beside it.
type order struct {
	step  task.StepID
	in    string
	leads bool
}

func (o *order) String() string {
	if o.leads {
		return fmt.Sprintf("%s%s finishes first and is replayed last", o.step, o.in)
	}
	return fmt.Sprintf("%s%s finishes last and is replayed first", o.step, o.in)
}

func (t *trial) forked() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.members, func(m *member) bool { return m.forked })
}

// shuffles returns both orders for each step that a baseline made on a goroutine. The task is killed just before its end,
// so that one which never pauses is replayed too.
func (t *trial) shuffles() (plans []plan) {
	kills := t.plansFor(kill)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.members {
		end := slices.IndexFunc(kills, func(p plan) bool { return p.at == point{what: "writing " + theEnd, in: m.in()} })
		for _, c := range m.firsts {
			if m.peer != nil || !c.forked || len(m.executions[c.id]) == 0 {
				continue
			}
			for _, leads := range []bool{true, false} {
				p := plan{fault: kill}
				if end >= 0 {
					p.at, p.known, p.place = kills[end].at, kills[end].known, math.MaxInt
				}
				p.order = &order{step: c.id, in: m.in(), leads: leads}
				plans = append(plans, p)
			}
		}
	}
	return plans
}

// gate holds a run's steps back as they are about to return. It lets one through only when the run can get no further
// without it, so it brings about no order that Go's scheduler could not.
type gate struct {
	p     *process
	step  task.StepID
	leads bool
	// turn is held by the call that goes next.
	turn sync.Mutex
	// The trial's mutex guards the rest. passed is set once the step has come to the gate, and open once it has had its lead.
	passed, open bool
}

func (o *order) gateFor(p *process) *gate {
	if o == nil || p.m.peer != nil || p.m.in() != o.in {
		return nil
	}
	_, replayed := p.m.steps(o.step.Kind)[o.step]
	return &gate{p: p, step: o.step, leads: o.leads != replayed}
}

func (g *gate) pass(id task.StepID) {
	if g == nil {
		return
	}
	mu := &g.p.t.mu
	mu.Lock()
	g.passed = g.passed || id == g.step
	mu.Unlock()
	if g.leads == (id == g.step) {
		return
	}
	g.turn.Lock()
	defer g.turn.Unlock()
	mu.Lock()
	open := g.open
	mu.Unlock()
	if !open {
		passed := g.awaitCalm()
		mu.Lock()
		g.open = passed
		mu.Unlock()
	}
}

// awaitCalm returns once the run has nothing under way and no other goroutine wants a processor, which holds however
// loaded the machine is. Parallel tests, or a function that waits for a held step, keep that from happening, so it also
// returns when the run has made no call for a while. It reports whether the gate's step had passed by then.
func (g *gate) awaitCalm() (passed bool) {
	const calmLooks, mostLooks = 3, 200
	goroutines := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	for calm, looks, calls := 0, 0, 0; calm < calmLooks && looks < mostLooks; calm, looks = calm+1, looks+1 {
		time.Sleep(time.Millisecond)
		metrics.Read(goroutines)
		g.p.t.mu.Lock()
		if len(g.p.order) != calls || g.passed != passed {
			calm, looks, calls, passed = 0, 0, len(g.p.order), g.passed
		}
		if g.p.busy > 0 || goroutines[0].Value.Uint64()+goroutines[1].Value.Uint64() > 1 {
			calm = 0
		}
		g.p.t.mu.Unlock()
	}
	return passed
}
