package step

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// lateTime bounds each attempt of a run that has lost its task to leave word of an effect.
const lateTime = 10 * time.Second

// handIn saves what a run that may write no more has learned of its effects. If a cancel has ended the task, the
// outcomes go into its journal. What does not get there is kept beside the task, for operators. The caller holds writing.
func (r *Run) handIn() {
	var outcomes, own []task.Entry
	r.mu.Lock()
	for _, e := range r.pending {
		if e.Effect() == "" || (e.Intent != nil && !e.Intent.Happened) {
			continue
		}
		// A remote child that starts after the cancel has been passed down needs a person.
		if outcomes = append(outcomes, e); !r.startsChild(e.Effect()) {
			own = append(own, e)
		}
	}
	r.pending = nil
	r.mu.Unlock()
	if len(outcomes) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.alive), lateTime)
	defer cancel()
	if r.rec.State.Ended() || r.Store.Refresh(ctx, r.rec) == nil {
		// A failure shows in the journal below.
		_ = r.persist(task.Outcomes{Run: r.claimed.Lease.Run, Entries: own}, nil, r.Store.Time().Add(r.Store.Policy.Lease))
	}
	for _, e := range outcomes {
		recorded := slices.ContainsFunc(r.rec.Journal, func(j task.Entry) bool {
			return reflect.DeepEqual(task.Entry{Step: j.Step, Intent: j.Intent}, e)
		})
		if !recorded && (e.NotDone == nil || r.rec.Intent(e.Effect()) != nil) {
			r.keepLate(e)
		}
	}
}

// keepLate leaves an outcome that the run could not record where an operator will find it.
func (r *Run) keepLate(e task.Entry) {
	const most = 64 << 10
	name := e.Effect()
	late := store.Late{At: r.Store.Time(), Fence: r.claimed.Fence, Step: name, Key: Key(r.Namespace, r.claimed.Key, name)}
	switch {
	case e.NotDone != nil:
		late.Error = "certainly did not happen"
	case e.Intent != nil:
		late.Error = "happened, but its result cannot be recorded"
	case e.Step.Failure != nil:
		late.Error = Clip((&Failed{*e.Step.Failure}).Error(), most)
	default:
		late.Result = Clip(string(e.Step.Result), most)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.alive), lateTime)
	defer cancel()
	if err := r.Store.AddLate(ctx, r.claimed.Key, late); err != nil {
		r.Log.ErrorContext(ctx, "late outcome lost", "step", name, "key", late.Key, "error", err)
		return
	}
	r.Log.WarnContext(ctx, "late outcome kept", "step", name, "key", late.Key)
}
