package once

import (
	"context"
	"fmt"
	"strconv"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
)

func (s *slot) resolve(ctx context.Context, fence int64, o outcome) error {
	if o.state == claims.Unrecorded {
		return fmt.Errorf("once: key %q was not resolved, because %s", s.key.ID, o.data)
	}
	// The ID derives from what the resolution says, so a repeated one recognises its own success.
	id := task.Derive("resolve", strconv.FormatInt(fence, 10), strconv.Itoa(int(o.state)), string(o.data)).String()
	current, err := s.read(ctx)
	if current != nil && current.Owner != nil {
		s.inherit(current.Owner)
		if current.Owner.HTTP && o.state == claims.Completed {
			err = checkResponse(o.data)
		}
	}
	for err == nil {
		switch now := s.now(); {
		case current != nil && current.Run == id:
			return nil
		case current == nil || current.Fence != fence || !s.inDoubt(*current, now):
			return fmt.Errorf("%w: key %q has no open doubt with fence %d", ErrFenced, s.key.ID, fence)
		case o.notDone() && current.State == claims.Unrecorded:
			return s.doubt(*current)
		case o.notDone() && now < current.LeaseUntil.Add(s.Settle):
			return fmt.Errorf("%w: look again after %s", ErrTooSoon, current.LeaseUntil.Add(s.Settle))
		}
		next := *current
		next.Run, next.Fence = id, fence+1
		current, err = s.swap(ctx, current, s.ended(next, o, false))
	}
	return err
}
