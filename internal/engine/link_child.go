package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/pkg/agent"
)

// poll asks a remote child's server, and returns a signal if the child has asked or ended.
func (r *round) poll(ctx context.Context, link *task.Linked) (*task.Signal, error) {
	if link.TaskID == "" {
		return nil, nil
	}
	conn, err := r.dial(ctx, link.Peer)
	if err != nil {
		return nil, err
	}
	reply, err := conn.Get(ctx, link.TaskID)
	refusal := wire.RefusalOf(err)
	switch {
	case err == nil:
		return signalOf(reply), nil
	case refusal == nil || refusal.Kind != wire.TaskNotFound:
		return nil, err
	case !link.Started && refusal.Cause != task.Expired:
		return nil, nil
	}
	return lost(link, refusal.State), nil
}

// lost is the signal for a child that has expired, or that its server has forgotten.
func lost(link *task.Linked, state task.State) *task.Signal {
	if !state.Ended() {
		state = ""
	}
	return &task.Signal{TaskID: link.TaskID, State: state, Failure: &task.Failure{
		Code: agent.CodeChildLost, Message: fmt.Sprintf("the server of child %q no longer has it, so its result is not known", link.Name),
	}}
}

// signalOf returns nil for a child that is still at work.
func signalOf(reply wire.Reply) *task.Signal {
	if !reply.State.Ended() && !reply.State.Waiting() {
		return nil
	}
	s := &task.Signal{State: reply.State, TaskID: reply.TaskID, Seq: reply.Onceward.Seq}
	var said task.Message
	if reply.Message != nil {
		said = *reply.Message
	}
	s.Parts = said.Parts
	if s.Final() {
		s.Artifacts = reply.Artifacts
	} else {
		s.Mark = task.Derive("question", fmt.Sprint(s.Seq), reply.StatusAt, said.ID, fmt.Sprint(said.Digest())).String()
	}
	return s
}

// timeOut cancels the child first. One that turns out to have ended gives its result and no timeout:
// an agent told "timed out" of work that was done might do it again.
func (r *round) timeOut(ctx context.Context, link *task.Linked) (*task.Signal, error) {
	signal := &task.Signal{}
	if link.Kind != task.CallbackLink {
		var err error
		if signal, err = r.stop(ctx, link, link.Deadline); err != nil || (signal.State != task.Canceled && signal.State != "") {
			return signal, err
		}
	}
	signal.Parts, signal.Artifacts = nil, nil
	signal.Failure = &task.Failure{Code: task.TimeoutCode, Message: fmt.Sprintf("%q has not ended in time", link.Name)}
	return signal, nil
}

// stop cancels a child, which has been wanted since the given time, and returns its last signal.
// The signal has no state if the child's fate cannot be learned.
func (r *round) stop(ctx context.Context, link *task.Linked, since task.Time) (*task.Signal, error) {
	if link.Kind == task.LocalLink {
		return r.stopLocal(ctx, link)
	}
	unknown := &task.Signal{TaskID: link.TaskID}
	if link.TaskID == "" {
		return unknown, nil // if it may have been started, its intent is open and a person is called
	}
	signal, err := r.stopRemote(ctx, link)
	refusal := wire.RefusalOf(err)
	switch waited := r.now.Sub(since); {
	case err == nil:
		return signal, nil
	case refusal != nil && refusal.Kind == wire.TaskNotFound && refusal.State.Ended():
		return lost(link, refusal.State), nil
	// A stale run may yet start the child, until its send has timed out and settled.
	case refusal != nil && refusal.Kind == wire.TaskNotFound && (link.Started || waited > step.DefaultTimeout+r.Store.Policy.Lease*2):
		return unknown, nil
	case waited > task.GiveUpAfter || (!r.from.State.Ended() && waited > 5*time.Minute):
		r.Log.ErrorContext(ctx, "cancel given up", "caller", r.from.Key.Caller, "task", r.from.Key.ID, "fence", r.from.Fence, "step", link.Name, "error", reason(err))
		return unknown, nil
	}
	return nil, fmt.Errorf("cancel: %w", err)
}

func (r *round) stopRemote(ctx context.Context, link *task.Linked) (*task.Signal, error) {
	conn, err := r.dial(ctx, link.Peer)
	if err != nil {
		return nil, err
	}
	reply, err := conn.Cancel(ctx, link.TaskID)
	if refusal := wire.RefusalOf(err); refusal != nil && refusal.Kind != wire.TaskNotFound {
		reply, err = conn.Get(ctx, link.TaskID)
	}
	if err == nil && !reply.State.Ended() {
		err = fmt.Errorf("the child is still %s", wire.Quote(string(reply.State)))
	}
	return signalOf(reply), err
}

func (r *round) stopLocal(ctx context.Context, link *task.Linked) (*task.Signal, error) {
	key := task.Key{Caller: r.from.Key.Caller, ID: link.TaskID}
	child := store.Blank(key)
	if err := r.Store.Refresh(ctx, child); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	_, err := r.Store.Apply(ctx, child, task.CancelChild{Key: key, MessageID: link.MessageID, ContextID: r.from.ContextID, Parent: r.from.AsParent(link.Name)})
	if err == nil {
		err = r.Store.Fill(ctx, child)
	}
	if task.CauseOf(err) != "" {
		return &task.Signal{TaskID: key.ID}, nil
	}
	if err != nil {
		return nil, err
	}
	signal := child.Report()
	return &signal, nil
}
