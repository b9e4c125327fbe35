package step

import (
	"slices"

	"github.com/onceward/onceward/internal/task"
)

// Turn is a task as a run found it, divided where the current turn starts.
type Turn struct {
	// Before ends with the message that started the turn.
	Before task.Task
	// Since is what earlier runs of the turn have left.
	Since []task.Entry
	// CutShort is as [task.Task.CutShort].
	CutShort bool
}

// SkipFinishedTurns moves the run's call counters behind the turns that have ended, as if the agent had
// replayed them. Effects have no counter, so they stay known by name. It must be the run's first call.
func (r *Run) SkipFinishedTurns() Turn {
	r.writing.Lock()
	journal := slices.Clone(r.rec.Journal)
	r.writing.Unlock()
	start := 1
	for i := range journal {
		if a := journal[i].Accepted; a != nil && a.Question.Name == task.TurnQuestion {
			start = i + 1
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.marks {
		if m.place < start {
			r.tick(m.id)
		}
	}
	r.outputs = recallOutputs(journal, start)
	skip := func(kind task.StepKind, name string, calls int) {
		id := task.StepID{Kind: kind, Name: name}
		r.calls[id] = max(r.calls[id], calls)
	}
	for i := 1; i < start; i++ {
		switch e := &journal[i]; {
		case e.Step != nil && e.Step.ID.Kind != task.EffectStep:
			skip(e.Step.ID.Kind, e.Step.ID.Name, e.Step.ID.Index+1)
		case e.Status != nil && e.Call > 0:
			skip(progressCall, "progress", e.Call)
			// The same words in a later turn are news.
			r.progress[said(e.Status.Parts).Digest()]--
		}
	}
	// A dry run must not call an executor for nothing: one that uses no steps would act.
	if q := r.claimed.Question; r.Dry && (len(r.unreached) == 0 || (q != nil && q.Step.Name == task.TurnQuestion)) {
		_ = r.stop(task.Ending{Kind: task.Finish})
	}
	found := task.Task{Head: r.claimed, Journal: journal}
	return Turn{CutShort: !r.Dry && found.CutShort(), Before: task.Task{Head: r.claimed, Journal: journal[:start:start]}, Since: journal[start:]}
}
