package once

import (
	"context"
	"errors"
	"fmt"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
)

// maxFailureBytes keeps a failure recordable even if JSON escapes each of its bytes.
const maxFailureBytes = 64 << 10

// outcome is how a run ended.
type outcome struct {
	state  claims.State
	data   []byte // the result, the failure, or why the result is unrecorded
	err    error  // of a released run
	writes []Write
	// refusal is set if the run's request was turned down.
	refusal *Failure
	// doubt keeps a released key from running again until it is resolved.
	doubt bool
}

// after returns what o says about the key, given whether an earlier run has no known outcome.
func (o outcome) after(earlierUnknown bool) outcome {
	if o.refusal == nil || task.RefusalSettles(earlierUnknown, o.refusal.Stored) {
		return o
	}
	// The Failure is not wrapped: a caller that found one would take the work for not done.
	err := fmt.Errorf("once: a repeat was refused with %q, which says nothing about the run before it", o.refusal.Error())
	return outcome{state: claims.Released, err: err, doubt: true}
}

func outcomeOf[O any](out O, err error) outcome {
	if err != nil {
		return errorOutcome(err)
	}
	data, err := task.Encode(out)
	switch {
	case err != nil:
		return outcome{state: claims.Unrecorded, data: []byte("its result is not JSON: " + task.Clip(err.Error(), 1<<10))}
	case len(data) > task.MaxValueBytes:
		return outcome{state: claims.Unrecorded, data: fmt.Appendf(nil, "its result has %d bytes and the limit is %d", len(data), task.MaxValueBytes)}
	}
	return outcome{state: claims.Completed, data: data}
}

func errorOutcome(err error) outcome {
	o := outcome{state: claims.Released, err: err}
	if f, ok := errors.AsType[*Failure](err); ok && f != nil && !o.notDone() {
		kept := &Failure{task.Clip(f.Code, task.MaxKeyBytes), task.Clip(f.Message, maxFailureBytes), f.Stored}
		data, _ := task.Encode(kept) // strings always encode
		return outcome{state: claims.Failed, data: data, refusal: kept}
	}
	return o
}

func (o outcome) notDone() bool {
	_, ok := errors.AsType[notDone](o.err)
	return ok
}

func runJSON[O, I any](ctx context.Context, s *slot, in I, work func(context.Context) outcome) (out O, err error) {
	input, err := task.Encode(in)
	var digest task.Digest
	if err == nil {
		digest, err = task.DigestJSON(input)
	}
	if err != nil {
		return out, fmt.Errorf("once: the input is not usable as JSON: %w", err)
	}
	// A key that has a record keeps its outcome, whatever input made it.
	if lost := task.CheckLossless(in); lost != nil {
		if current, err := s.read(ctx); err != nil || current == nil || current.Digest != digest {
			return out, errors.Join(fmt.Errorf("once: the input is refused: %w", lost), err)
		}
	}
	data, err := s.once(ctx, digest, work)
	if err != nil {
		return out, err
	}
	if out, err = task.Decode[O](data); err != nil {
		var zero O
		return zero, fmt.Errorf("once: the recorded result does not fit the type %T: %w", zero, err)
	}
	return out, nil
}
