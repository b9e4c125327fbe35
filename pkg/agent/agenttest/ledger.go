package agenttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/task"
)

const (
	fixUnrecorded  = "Wrap whatever can differ between runs (the time, a random number, a model call, a read, the order of a map) in agent.Record"
	fixAlreadyDone = `Have Do treat the service's "already done" as success, and return the first result.`
	fixName        = `Name the step after its intent, such as "pay/" + order. ` + fixUnrecorded + " before it goes into a name."
)

// ledger is what really happened in a task, whatever the journal says. Its rules compare the runs of one
// trial with each other, so results that differ between trials cannot mislead them.
type ledger struct {
	// first holds each call as the earliest run made it, and firsts holds the same in order.
	first  map[task.StepID]*call
	firsts []*call
	// former is first as the old version left it, and latest is the last call of any run.
	former map[task.StepID]*call
	latest *call
	// forked is set once a call has come from a goroutine that the agent started.
	forked     bool
	executions map[task.StepID][]*execution
}

// deed is something that a fake saw, with the task and the functions that were running then.
type deed struct {
	by     *member
	during []*execution
}

type call struct {
	id     task.StepID
	source string
	forked bool
	by     *process
	input  json.RawMessage
	digest task.InputDigest
}

// execution is one run of a step's function.
type execution struct {
	step.Function
	of     *member
	source string
	out    step.Outcome
}

func (e *execution) acts() bool { return e.Role == step.DoesKeyed || e.Role == step.DoesGuarded }

func (e *execution) succeeded() bool { return e.acts() && e.out.Result != nil }

func (e *execution) deniedActing() bool {
	_, denied := errors.AsType[*step.NotHappened](e.out.Err)
	return denied
}

// report keeps a trial's first problem, from which any others are likely to follow. The caller holds mu.
func (t *trial) report(p Problem) {
	if t.problem == nil {
		p.Trial, p.Count = t.name(), 1
		t.problem = &p
	}
}

func (t *trial) found() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.problem != nil
}

// called notes a call. The caller holds mu.
func (l *ledger) called(p *process, c *call) {
	l.forked, l.latest = l.forked || c.forked, c
	if p.calls[c.id] != nil {
		return
	}
	c.by, p.calls[c.id], p.order = p, c, append(p.order, c)
	if l.first[c.id] == nil && p.life != dead {
		l.first[c.id], l.firsts = c, append(l.firsts, c)
	}
}

func (t *trial) began(p *process, fn step.Function) *execution {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := &execution{Function: fn, of: p.m, source: p.calls[fn.Step].source}
	p.m.executions[fn.Step], t.open = append(p.m.executions[fn.Step], e), append(t.open, e)
	return e
}

func (t *trial) returned(e *execution, out step.Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = slices.DeleteFunc(t.open, func(o *execution) bool { return o == e })
	if e.Role == step.DoesGuarded && out.Result != nil {
		if i := slices.IndexFunc(e.of.executions[e.Step], (*execution).succeeded); i >= 0 {
			t.report(t.twice(fmt.Sprintf("guarded %s succeeded twice", e.of.step(e.Step)), e.of.executions[e.Step][i]))
		}
	}
	e.out = out
}

func (t *trial) happened(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier, repeated := t.deeds[what]
	if !repeated {
		t.deeds[what] = deed{t.acting, slices.Clone(t.open)}
		return
	}
	detail, before := fmt.Sprintf("%q happened twice", what), earlier.during
	if earlier.by != t.acting && earlier.by != nil {
		t.report(t.inTwoTasks(detail, earlier.by))
		return
	}
	var suspects []Problem
	for _, e := range before {
		for _, again := range t.open {
			if again.Step == e.Step {
				suspects = append(suspects, t.twice(fmt.Sprintf("%s, in %s", detail, e.of.step(e.Step)), e))
			} else if e.acts() && again.acts() && (e.source == again.source || len(before)+len(t.open) == 2) {
				suspects = append(suspects, Problem{
					Kind: TwoKeys, Step: e.Step.Name, Source: e.source, Fix: t.fixTwoKeys(e.Step, again.Step),
					Detail: fmt.Sprintf("%s, in %s and in %s, which has another key", detail, e.Step, again.of.step(again.Step)),
				})
			}
		}
	}
	switch {
	case len(suspects) == 1:
		t.report(suspects[0])
	case len(before) == 0 || len(t.open) == 0:
		t.report(Problem{
			Kind: RanTwice, Detail: detail + ", outside any one effect",
			Fix: "The agent's own code runs again after every pause or crash. Move the call into the Do of an agent.Effect.",
		})
	default:
		// A fake cannot say which of several concurrent steps called it, and a guess would blame the wrong line.
		var running []string
		for _, e := range t.open {
			running = append(running, e.of.step(e.Step))
		}
		t.report(Problem{
			Kind: RanTwice, Detail: fmt.Sprintf("%s, the second time during %s", detail, strings.Join(running, ", ")), vague: true,
			Fix: "Do it in one agent.Effect whose name is the same on every run, and send its key or leave KeyTTL zero.",
		})
	}
}

// inTwoTasks explains a deed of the acting task that another had done before. The caller holds mu.
func (t *trial) inTwoTasks(detail string, first *member) Problem {
	p := Problem{
		Kind: TwoKeys, Detail: fmt.Sprintf("%s, in %s and in %s, which has keys of its own", detail, first, t.acting),
		Fix: "Give each piece of work to one task, under a name that is the same on every run. " +
			"A child that timed out, failed or was lost may have done it all the same: ask the service before doing it again.",
	}
	if len(t.open) == 1 {
		p.Step, p.Source = t.open[0].Step.Name, t.open[0].source
	}
	return p
}

// twice explains why a step ran again although its execution first had changed the world. The caller holds mu.
func (t *trial) twice(detail string, first *execution) Problem {
	p := Problem{Kind: RanTwice, Step: first.Step.Name, Source: first.source, Detail: detail}
	all := first.of.executions[first.Step]
	later := all[slices.Index(all, first)+1:]
	switch {
	case !first.acts():
		p.Fix = "A Record's function, a Reconcile and a Prepare may run any number of times. Move the call into the Do of an agent.Effect."
	case len(later) == 0:
		p.Fix = "One call of Do did it twice. Turn off the client's own retries, or send the key with each of them."
	case slices.ContainsFunc(later, func(e *execution) bool { return e.out.NotDone }):
		p.Detail += `: Reconcile said "not done" after it had happened`
		p.Fix = "Have Reconcile look for what Do really sends, by its key. If the service shows it late, raise Effect.Settle."
	case first.Role == step.DoesKeyed:
		p.Detail += ": it ran again under the same key, and the service did not drop the duplicate"
		p.Fix = "Send Do's key to the service. If the service takes no keys, leave KeyTTL zero to make the effect guarded."
	case first.deniedActing():
		p.Detail += ": Do returned agent.Retry after it had happened"
		p.Fix = "Return agent.Retry only when the request certainly was not taken up. Return a timeout or a 5xx as it is, and add a Reconcile."
	case first.out.Failure != nil:
		p.Detail += ": Do returned a Failure after it had happened"
		p.Fix = "Return an agent.Failure only when the service refused. Split work that can half succeed into two effects."
	default:
		p.Detail += `: it was resolved as "not done" after it had happened`
		p.Fix = "Have the Trial.Operator return the effect's result."
	}
	return p
}

// truth returns the result of an effect in doubt, or nil if it did not happen.
func (t *trial) truth(m *member, id task.StepID) (result json.RawMessage, known bool) {
	t.mu.Lock()
	known, operator := true, t.operator
	for _, e := range m.executions[id] {
		if e.succeeded() && result == nil {
			result = e.out.Result
		}
		if e.acts() && e.out.Failure == nil && !e.deniedActing() {
			known = false
		}
	}
	t.mu.Unlock()
	switch {
	case result != nil || known:
		return result, true
	case operator != nil:
		return operator(id.Name), true
	}
	return nil, false
}

// checkRefusal reports a doubt that only Do's reading of a reply has caused.
func (t *trial) checkRefusal(m *member, id task.StepID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if all := m.executions[id]; slices.ContainsFunc(all, (*execution).succeeded) && all[len(all)-1].out.Failure != nil {
		t.blame(m, id, Problem{
			Kind: Unfinished, Fix: fixAlreadyDone,
			Detail: fmt.Sprintf("%s succeeded, and failed when it ran again under the same key, so %s parked as %s", id, m, task.ParkInDoubt),
		})
	}
}

// outage is how long a parked task waits for its operator: until the service has forgotten every key that was sent.
// A child's key is left out, since it lasts for a year.
func (t *trial) outage() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	longest := time.Hour
	for _, m := range t.members {
		for id, all := range m.executions {
			if !m.sends(id) {
				longest = max(longest, all[0].KeyTTL)
			}
		}
	}
	return longest
}

func (t *trial) reportHang() {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := Problem{
		Kind: Unfinished, Detail: fmt.Sprintf("the trial took more than %s of real time", t.Timeout),
		Fix: "Wait with agent.Sleep, hold no lock across a step, and have fakes answer at once. If it is only slow, raise Scenario.Timeout.",
	}
	if len(t.open) > 0 {
		e := t.open[0]
		p.Step, p.Source, p.Detail = e.Step.Name, e.source, fmt.Sprintf("%s, and %s had not returned", p.Detail, e.of.step(e.Step))
	}
	t.report(p)
}
