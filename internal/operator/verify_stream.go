package operator

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

const (
	unbuffer  = "Each route needs ResponseTransferMode: RESPONSE_STREAM, and any proxy or CDN in front must pass text/event-stream on unbuffered."
	slowerOne = "Name a message that makes the agent ask a question, or work for a few seconds."
)

var (
	errSilent = errors.New("nothing came")
	errClosed = errors.New("it was closed")
)

// stream passes on order, not on time: one event was in hand before the server had recorded another, which
// then came on the same response. No buffer can do that. Gaps between arrivals would prove nothing, since
// a network makes and removes them.
func (r *run) stream(ctx context.Context) VerifyResult {
	// A question closes the stream that it arrives on, so it takes a second one.
	for range 2 {
		t, err := r.about(ctx, r.conn.Get)
		if err != nil {
			return fail(seeLogs, "a get of the task: %v", err)
		}
		if t.State.Ended() {
			break
		}
		if result, told := r.follow(ctx, t.Onceward.Seq); told {
			return result
		}
	}
	return unsure(slowerOne, "the task was %s too soon to tell a stream from a buffered reply", r.State)
}

// follow reports false if the task settled before the stream could show anything.
func (r *run) follow(ctx context.Context, after int64) (_ VerifyResult, told bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	next := r.subscribe(ctx, after)
	_, opening := next()
	if e := wire.RefusalOf(opening); e != nil && e.Cause == task.Terminal {
		return VerifyResult{}, false
	}
	t, err := r.about(ctx, r.conn.Get)
	switch {
	case err != nil:
		return fail(seeLogs, "a get of the task: %v", err), true
	case errors.Is(opening, errSilent):
		return fail(unbuffer, "a stream opens with the task at once, but nothing came for %s, while gets were answered", r.Patience), true
	case opening != nil:
		return fail(seeLogs, "the stream did not open: %v", opening), true
	case t.State.Ended() || (t.State.Waiting() && t.Onceward.Seq != after):
		return VerifyResult{}, false
	case t.Onceward.Parked != nil || (t.State.Waiting() && !r.made):
		return unsure("Leave out --key, for a task of this run's own. "+slowerOne, "the stream opened, but the task waits for someone else, so no event follows"), true
	case t.State.Waiting():
		if _, err := r.about(ctx, r.conn.Cancel); err != nil {
			return fail(seeLogs, "a cancel of the task: %v", err), true
		}
	}
	for {
		event, err := next()
		switch {
		case errors.Is(err, errSilent) && !t.State.Waiting():
			return unsure("Raise --patience. "+slowerOne, "the stream opened, but brought no further event of the %s task in %s", t.State, r.Patience), true
		case err != nil:
			return fail(unbuffer, "the stream opened, but did not bring the task's next event: %v", err), true
		case event.Onceward.Seq > t.Onceward.Seq:
			return pass("the stream's opening arrived before event %d had happened, and that event followed on the same response", event.Onceward.Seq), true
		}
	}
}

// subscribe returns a function that waits for the stream's next event. Ending ctx ends the stream.
func (r *run) subscribe(ctx context.Context, after int64) func() (wire.Reply, error) {
	type item struct {
		wire.Reply
		err error
	}
	items := make(chan item)
	go func() {
		defer close(items)
		for reply, err := range r.conn.Subscribe(ctx, r.taskID, after, math.MaxInt64) {
			select {
			case items <- item{reply, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() (wire.Reply, error) {
		select {
		case it, open := <-items:
			if !open {
				return wire.Reply{}, errClosed
			}
			return it.Reply, it.err
		case <-time.After(r.Patience):
			return wire.Reply{}, errSilent
		}
	}
}
