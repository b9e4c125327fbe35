package once

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/claims"
)

// The bounds on writes that go on after the caller's context has ended.
const (
	recordTimeout  = 30 * time.Second
	abandonTimeout = 2 * time.Second
)

var (
	errPanicked = errors.New("panicked")
	errLapsed   = fmt.Errorf("%w: its lease could not be renewed", ErrUnavailable)
)

// run is one holder of a key.
type run struct {
	*slot
	record  claims.Record
	rerun   bool      // an earlier run may have had an effect
	renewed time.Time // when the stored lease began, by the timers' clock
}

func (r *run) owns(current *claims.Record) bool { return current != nil && current.Run == r.record.Run }

func (r *run) claim(ctx context.Context, prev *claims.Record) (*claims.Record, error) {
	w := claims.Write{Record: r.record, Now: r.now()}
	r.list(&w, r.mayDoubt(r.record))
	r.record = w.Record
	current, err := r.swap(ctx, prev, w)
	if err != nil {
		// The claim may be stored. Left there it would hold up a retry, or put the key in doubt.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		_ = r.store.Commit(ctx, r.record, r.ended(r.record, errorOutcome(err), r.rerun))
	}
	return current, err
}

func (r *run) do(ctx context.Context, work func(context.Context) outcome) (data []byte, err error) {
	workCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if r.rerun {
		var stop func()
		workCtx, stop = context.WithTimeout(workCtx, r.record.RerunUntil.Sub(r.now()))
		defer stop()
	}
	if time.Since(r.renewed) >= r.Lease || r.now() >= r.record.LeaseUntil {
		cancel(errLapsed)
	}
	if workCtx.Err() != nil {
		return r.finish(ctx, errorOutcome(NotDone(context.Cause(workCtx))))
	}
	stop := r.heartbeat(ctx, cancel)
	o := errorOutcome(errPanicked)
	// Deferred, so that a panic frees the key and still unwinds with its own stack.
	defer func() {
		stop()
		if o.state == claims.Released && errors.Is(context.Cause(workCtx), errLapsed) {
			o.err = errors.Join(errLapsed, o.err)
		}
		data, err = r.finish(ctx, o)
	}()
	o = work(workCtx).after(r.rerun)
	return nil, nil
}

// heartbeat renews the lease until stop, and cancels the work no later than the lease's end. It outlives
// the caller's context, because work that is slow to give up still holds the key.
func (r *run) heartbeat(ctx context.Context, lose context.CancelCauseFunc) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	lapse := time.AfterFunc(r.Lease-time.Since(r.renewed), func() { lose(errLapsed) })
	done := make(chan struct{})
	// Most work ends before the first renewal, and so needs no goroutine.
	first := time.AfterFunc(r.Lease/3-time.Since(r.renewed), func() {
		defer close(done)
		for began := r.renewed; store.Sleep(ctx, r.Lease/3-time.Since(began)) == nil; {
			began = time.Now()
			next := r.record
			next.Version, next.LeaseUntil = next.Version+1, r.now().Add(r.Lease)
			attempt, end := context.WithTimeout(ctx, r.Lease/3)
			current, err := r.swap(attempt, &r.record, claims.Write{Record: next})
			end()
			if err != nil {
				continue
			}
			if !r.owns(current) {
				lose(ErrFenced)
				return
			}
			// What is stored can be an earlier renewal whose reply was lost, with an earlier end.
			r.record = *current
			lapse.Reset(r.Lease - next.LeaseUntil.Sub(current.LeaseUntil) - time.Since(began))
		}
	})
	return func() {
		cancel()
		if !first.Stop() {
			<-done
		}
		lapse.Stop()
	}
}

// finish records o even if the caller has gone, and answers by what is stored: a key has one outcome.
func (r *run) finish(ctx context.Context, o outcome) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	for {
		w := r.ended(r.record, o, r.rerun || (!r.atomic && !o.notDone()))
		current, err := r.swap(ctx, &r.record, w)
		d, isDeclined := errors.AsType[*claims.Declined](err)
		switch {
		case isDeclined:
			o = declined(o.writes, d)
		case errors.Is(err, claims.ErrNoAtomic):
			o = errorOutcome(fmt.Errorf("once: %w", err))
		case err != nil:
			return nil, errors.Join(o.err, err)
		case r.owns(current) && current.State == claims.InProgress:
			r.record = *current // a renewal landed unseen
		case r.owns(current) && finished(*current) && current.State == o.state:
			return answer(o.state, o.data)
		case current != nil && finished(*current) && current.Digest == r.record.Digest:
			return r.replay(ctx, *current)
		case !r.owns(current):
			return nil, errors.Join(o.err, ErrFenced)
		case r.inDoubt(*current, r.now()):
			return nil, errors.Join(o.err, r.doubt(*current))
		default:
			return nil, o.err
		}
	}
}
