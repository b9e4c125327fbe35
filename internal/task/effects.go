package task

import "slices"

// Effects tells a caller what a task did to the world before it ended. No list is nil.
type Effects struct {
	// Happened names the effects that took place, in order. One that its service refused is in no list.
	Happened []string `json:"happened"`
	// InDoubt names those that were sent and have no known outcome. The task stays parked until there are none.
	InDoubt []string `json:"inDoubt"`
	// Delegated names the children that may have been started. Each has effects of its own.
	Delegated []string `json:"delegated"`
}

// Effects returns nil for a task that is live, or that completed with nothing in doubt.
func (t *Task) Effects() *Effects {
	if !t.State.Ended() || (t.State == Completed && len(t.Intents) == 0) {
		return nil
	}
	fx := &Effects{Happened: []string{}, InDoubt: append([]string{}, t.doubts()...), Delegated: []string{}}
	// A message to a child is an effect too, but "delegate:refund happened" would be read as "it was refunded".
	listed, signals := map[string]bool{}, map[string]int{}
	for i := range t.Journal {
		switch e := &t.Journal[i]; {
		case e.Step != nil && e.Step.Link != nil && e.Step.Link.Kind != CallbackLink:
			fx.Delegated, listed[StartName(e.Step.ID.Name)] = append(fx.Delegated, e.Step.ID.Name), true
		case e.Signal != nil:
			signals[e.Signal.From]++
			listed[AnswerName(e.Signal.From, signals[e.Signal.From])] = true
		case e.Effect() == "" || listed[e.Effect()]:
		case e.Step != nil && e.Step.Failure == nil, e.Intent != nil && e.Intent.Happened:
			fx.Happened, listed[e.Effect()] = append(fx.Happened, e.Effect()), true
		}
	}
	return fx
}

func (h *Head) doubts() (names []string) {
	for _, in := range h.Intents {
		if !in.Happened {
			names = append(names, in.Name)
		}
	}
	return names
}

// AtEvent returns as much of the task as callers see, as it was right after the event with that seq.
func (t *Task) AtEvent(seq int64) *Task {
	n := slices.IndexFunc(t.Journal, func(e Entry) bool { return e.Seq == seq }) + 1
	then := &Task{Head: Head{Key: t.Key, ContextID: t.ContextID, Seq: seq}, Journal: t.Journal[:n:n]}
	for _, e := range slices.Backward(then.Journal) {
		if s := e.Status; s != nil {
			then.State, then.Parked, then.StatusAt = s.State, s.Parked, e.At
			doubts := s.InDoubt
			if doubts == nil && s.State.Ended() && s.Parked != nil && !then.happened(s.Parked.Step.Name) {
				doubts = []string{s.Parked.Step.Name} // a stored status may name no more than this
			}
			for _, name := range doubts {
				then.Intents = append(then.Intents, Intent{Name: name})
			}
			break
		}
	}
	return then
}

// happened reports whether the named effect took place and its result could not be recorded.
func (t *Task) happened(name string) bool {
	return slices.ContainsFunc(t.Journal, func(e Entry) bool { return e.Intent != nil && e.Intent.Happened && e.Intent.Name == name })
}
