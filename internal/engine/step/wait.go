package step

import (
	"context"
	"errors"

	"github.com/onceward/onceward/internal/task"
)

// Wait returns the journal's earliest signal from the named links that this run has not yet been given, the name of its
// link, and its number among that link's. Later signals only ever come behind it, so every run sees one order.
func (r *Run) Wait(ctx context.Context, names []string) (s *task.Signal, from string, number int, err error) {
	nested := inside(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.admit(nested, task.WaitStep, "wait")
	if err != nil {
		return nil, "", 0, err
	}
	r.tick(id)
	var next *arrival
	var open task.StepID
	for _, name := range names {
		link := task.StepID{Kind: task.LinkStep, Name: r.storedName(task.LinkStep, name)}
		switch signals, given := r.signals[link.Name], r.given[link.Name]; {
		case r.steps[link] == nil:
			return nil, "", 0, r.stop(misuse(id, "it was given a Waiter that Delegate or Callback did not return"))
		case given < len(signals):
			if next == nil || signals[given].place < next.place {
				next, from = &signals[given], name
			}
		case open.Name == "" && (given == 0 || !signals[given-1].Final()):
			open = link
		}
	}
	if next == nil {
		return nil, "", 0, r.pauseAt(id, open)
	}
	if f := next.Failure; f != nil && f.Code == string(task.TooLarge) {
		_ = r.refuseOutput(errors.New(f.Message)) // the agent gets it from the signal
	}
	r.given[next.From]++
	return next.Signal, from, r.given[next.From], nil
}

// pauseAt ends the run at a call of Wait, until a signal comes from open or another link. The caller holds mu.
func (r *Run) pauseAt(wait, open task.StepID) error {
	switch {
	case open.Name == "":
		return r.stop(misuse(wait, "all that it waits for has already ended, so it would wait for ever"))
	case r.Dry:
		return r.stopShort(open)
	case r.steps[wait] == nil:
		r.writer.queue(task.Entry{Step: &task.Step{ID: wait}})
	}
	return r.stop(task.Ending{Kind: task.Pause, Step: open, Await: true, Signals: r.claimed.Signals})
}
