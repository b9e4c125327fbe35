package agenttest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/onceward/onceward/internal/step"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/agent"
)

// judge looks for the problems that show only at a trial's end, and cleans up. A baseline has none to be held to,
// and former is that of the old version.
func (t *trial) judge(baseline, former *trial) {
	defer t.cleanUp()
	t.mu.Lock()
	if t.foreseen != nil {
		t.report(*t.foreseen)
	}
	t.checkFinished(baseline)
	t.mu.Unlock()
	switch {
	case t.found() || baseline == nil:
	case t.old:
		t.compareVersions(baseline, former)
	default:
		t.compare(baseline)
	}
	// The checks describe the new version, so a task that the old one has finished need not pass them.
	if !t.found() && (!t.old || t.deployed) {
		t.runChecks()
	}
}

// blame reports a problem at a step. The caller holds mu.
func (t *trial) blame(m *member, id task.StepID, p Problem) {
	p.Step = id.Name
	if c := cmp.Or(m.first[id], m.former[id]); c != nil {
		p.Source = c.source
	}
	t.report(p)
}

// checkFinished reports a task that is parked or waiting. Of several, the first that it reports is the one for
// which the others wait. The caller holds mu.
func (t *trial) checkFinished(baseline *trial) {
	for _, m := range t.members {
		if m.rec.Parked != nil {
			t.blame(m, m.rec.Parked.Step, m.whyParked())
		}
	}
	if baseline != nil && !t.sameCourse(baseline) {
		return
	}
	if q := t.members[0].rec.Question; q != nil {
		t.blame(t.members[0], q.Step, Problem{
			Kind: Unfinished, Detail: fmt.Sprintf("it waits for ever at %s", q.Step),
			Fix: fmt.Sprintf("Add agenttest.Reply(%q, …) to Scenario.Answers.", q.Step.Name),
		})
	}
	for _, m := range t.members {
		for _, link := range m.rec.Links() {
			if link.Kind == task.CallbackLink && !link.Closed && m.rec.Awaiting && !m.rec.State.Ended() {
				t.blame(m, task.StepID{Kind: task.LinkStep, Name: link.Name}, Problem{
					Kind: Unfinished, Detail: fmt.Sprintf("%s waits for ever, and nobody has called its callback %q", m, link.Name),
					Fix: "Send the URL in an effect, and have the fake that gets it call Trial.Post.",
				})
			}
		}
	}
	for _, m := range t.members[1:] {
		if q := m.rec.Question; q != nil {
			t.blame(m, q.Step, Problem{
				Kind: Unfinished, Detail: fmt.Sprintf("%s waits for ever at %s", m, q.Step),
				Fix: "Have its parent call agent.Answer when Wait returns an event whose Question() is true, and then wait again.",
			})
		}
	}
}

func (m *member) whyParked() Problem {
	parked := m.rec.Parked
	p := Problem{Kind: Unfinished, Detail: fmt.Sprintf("%s parked as %s", m, parked.Reason), Fix: "Mend that error, in the agent or in its fakes."}
	if parked.Step != (task.StepID{}) {
		p.Detail += " at " + parked.Step.String()
	}
	if faults := outcomeOf(m.rec).Faults; len(faults) > 0 {
		p.Detail += fmt.Sprintf(", after the error %q", faults[len(faults)-1])
	}
	if parked.Reason == task.ParkInDoubt {
		p.Fix = "That error leaves it open whether the effect happened. Give the effect a Reconcile, or the trial an Operator."
	}
	if parked.Reason == task.ParkOutput {
		p.Fix = "The task has acted, so it may not fail on its output. Put out less, hand a large file over as a URL part, " +
			"or handle the Failure and end with something shorter."
		if c := m.latest; c != nil {
			p.Detail, p.Source = fmt.Sprintf("%s, at or after %s", p.Detail, c.id), c.source
		}
		if done := outcomeOf(m.rec).Effects; len(done) > 0 {
			p.Detail += fmt.Sprintf(", with effect %q recorded", done[len(done)-1])
		}
	}
	return p
}

func (m *member) steps(kind task.StepKind) map[task.StepID]task.Step {
	steps := map[task.StepID]task.Step{}
	for _, e := range m.rec.Journal {
		if e.Step != nil && e.Step.ID.Kind == kind {
			steps[e.Step.ID] = task.Step{Result: e.Step.Result, Failure: e.Step.Failure}
		}
	}
	return steps
}

// everywhere reports whether same holds for each task that both trials made.
func (t *trial) everywhere(baseline *trial, same func(mine, theirs *member) bool) bool {
	return !slices.ContainsFunc(t.members, func(mine *member) bool {
		theirs := baseline.member(mine.key)
		return theirs != nil && !same(mine, theirs)
	})
}

// sameSteps reports whether the steps of a kind that both trials recorded came out the same.
func (t *trial) sameSteps(baseline *trial, kind task.StepKind) bool {
	return t.everywhere(baseline, func(m, base *member) bool {
		theirs := base.steps(kind)
		for id, mine := range m.steps(kind) {
			if other, ok := theirs[id]; ok && !reflect.DeepEqual(mine, other) {
				return false
			}
		}
		return true
	})
}

// sameCourse reports whether chance and time dealt both trials the same. A fault delays a task, so a child, a
// callback or a child's question can rightly time out in one trial only.
func (t *trial) sameCourse(baseline *trial) bool {
	return t.sameSteps(baseline, task.RecordStep) &&
		t.everywhere(baseline, func(mine, theirs *member) bool { return maps.Equal(mine.missed(), theirs.missed()) })
}

// missed returns what the task waited for in vain. The caller's silences are left out: the scenario fixes those.
func (m *member) missed() map[task.StepID]bool {
	missed := map[task.StepID]bool{}
	for _, e := range m.rec.Journal {
		switch {
		case e.Signal != nil && e.Signal.Failure != nil:
			missed[task.StepID{Kind: task.LinkStep, Name: e.Signal.From}] = true
		case e.Step != nil && e.Step.Failure != nil && e.Step.Failure.Code == task.TimeoutCode && m.name != "":
			missed[e.Step.ID] = true
		}
	}
	return missed
}

// arrivals returns the task's signals in order, with the content of those that came from outside the deployment.
func (m *member) arrivals() (signals []task.Signal) {
	for _, e := range m.rec.Journal {
		if e.Signal == nil {
			continue
		}
		s := task.Signal{From: e.Signal.From}
		if m.rec.Link(s.From).Kind != task.LocalLink {
			s.Parts, s.Artifacts = e.Signal.Parts, e.Signal.Artifacts
		}
		signals = append(signals, s)
	}
	return signals
}

func sameArrivals(mine, theirs *member) bool {
	return reflect.DeepEqual(mine.arrivals(), theirs.arrivals())
}

// compare holds each task's outcome to the baseline's as far as the two must agree. A record that came out
// differently may rightly change anything. An effect's result, such as a new ID, what a peer or a callback
// sent, or another order of arrival may change what the artifacts say.
func (t *trial) compare(baseline *trial) {
	same := t.Same == nil || t.Same(baseline.outcome, t.outcome)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Same != nil {
		if !same {
			p := differs(t.members[0], t.outcome, baseline.outcome)
			p.Fix = fixUnrecorded + ", or have Scenario.Same accept both."
			t.report(p)
		}
		return
	}
	// Children come first, since what differs in one is likely to differ in its parent too.
	for _, m := range slices.Backward(t.members) {
		if base := baseline.member(m.key); base != nil && m.peer == nil {
			t.compareTask(baseline, m, base)
		}
	}
}

func differs(m *member, got, want Outcome) Problem {
	return Problem{
		Kind: OtherOutcome, Detail: fmt.Sprintf("%s is %s; with no faults it is %s", m, got, want),
		Fix: fixUnrecorded + ". If both outcomes are right, set Scenario.Same.",
	}
}

func (t *trial) compareTask(baseline *trial, m, base *member) {
	want, got := outcomeOf(base.rec), outcomeOf(m.rec)
	p := differs(m, got, want)
	if id, ok := m.refusedRepeat(); ok && got.State != want.State {
		p.Detail = fmt.Sprintf("%s succeeded, and failed when it ran again under the same key, so %s", id, p.Detail)
		p.Fix = fixAlreadyDone
		t.blame(m, id, p)
	}
	if !t.sameCourse(baseline) {
		return
	}
	same := sameShape(got, want)
	if t.sameSteps(baseline, task.EffectStep) && t.everywhere(baseline, sameArrivals) && !showsCallback(want) {
		same = same && maps.EqualFunc(got.Artifacts, want.Artifacts, m.sameParts) && reflect.DeepEqual(got.Message, want.Message)
	}
	if id, ok := m.neverRan(); ok && base.ran(id) {
		t.blame(m, id, Problem{
			Kind: OtherOutcome, Detail: fmt.Sprintf(`%s never ran, because Reconcile said "done"`, m.step(id)),
			Fix: "Have Reconcile look for this very effect, by its key.",
		})
	}
	if !same {
		t.report(p)
	}
}

func sameShape(got, want Outcome) bool {
	return got.State == want.State && slices.Equal(slices.Sorted(maps.Keys(got.Artifacts)), slices.Sorted(maps.Keys(want.Artifacts)))
}

// sameParts lets goroutines append their chunks in any order.
func (l *ledger) sameParts(got, want []agent.Part) bool {
	if !l.forked {
		return reflect.DeepEqual(got, want)
	}
	left := slices.Clone(want)
	for _, part := range got {
		i := slices.IndexFunc(left, func(other agent.Part) bool { return reflect.DeepEqual(part, other) })
		if i < 0 {
			return false
		}
		left = slices.Delete(left, i, i+1)
	}
	return len(left) == 0
}

// showsCallback reports whether a result holds a callback's URL, whose secret is new in every trial.
func showsCallback(o Outcome) bool {
	text, err := json.Marshal(Outcome{Message: o.Message, Artifacts: o.Artifacts})
	return err == nil && bytes.Contains(text, []byte(baseURL))
}

// refusedRepeat finds a keyed effect that succeeded and is recorded as a failure.
func (m *member) refusedRepeat() (task.StepID, bool) {
	for _, e := range m.rec.Journal {
		if e.Step != nil && e.Step.Failure != nil && slices.ContainsFunc(m.executions[e.Step.ID], (*execution).succeeded) {
			return e.Step.ID, true
		}
	}
	return task.StepID{}, false
}

func (l *ledger) ran(id task.StepID) bool {
	return slices.ContainsFunc(l.executions[id], (*execution).acts)
}

// neverRan finds an effect whose result came from Reconcile although Do was never called.
func (l *ledger) neverRan() (task.StepID, bool) {
	for _, c := range l.firsts {
		found := func(e *execution) bool { return e.Role == step.Reconciles && e.out.Result != nil }
		if !l.ran(c.id) && slices.ContainsFunc(l.executions[c.id], found) {
			return c.id, true
		}
	}
	return task.StepID{}, false
}

func (t *trial) runChecks() {
	for _, check := range t.checks {
		err := check(t.outcome)
		if err == nil {
			continue
		}
		p := Problem{Kind: CheckFailed, Detail: err.Error(), Fix: fmt.Sprintf("No fault caused this: see to the agent or the check. The task is %s.", t.outcome)}
		if t.deployed {
			p.Fix = "The check passes for a task that the new version starts. Have the new version allow for what the old one has done and recorded."
		} else if t.fault != none {
			p.Fix = "The check passes with no faults. Make every change to the world in an agent.Effect, and send its key. " +
				"To learn which step is to blame, have the fakes call Trial.Happened."
		}
		t.mu.Lock()
		t.report(p)
		t.mu.Unlock()
		return
	}
}
