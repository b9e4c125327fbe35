package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/task"
)

// earlierAttempt returns the intent of an earlier attempt at the effect whose outcome is not known, or nil.
func (c *effectCall) earlierAttempt() *task.Intent {
	if in := c.claimed.Intent(c.id.Name); in != nil {
		return in
	}
	x, notDone := &c.claimed.Unrecorded, c.notDone[c.id.Name]
	// Unless a restore has lost its intent, an effect that is guarded now can only have started as a keyed one.
	guarded := c.KeyTTL == 0 && !x.Names(c.id.Name) && x.RestoredAt == 0
	if c.deduplicated() || !x.Covers(c.id.Name) || notDone >= x.Until || guarded {
		return nil
	}
	in := c.intent(x.Until.Add(c.Timeout))
	in.KeyedSince = max(x.Since, notDone)
	return in
}

// doubt says why the effect may not simply be sent, or is nil if it may.
func (c *effectCall) doubt() error {
	since := c.childSince
	switch in := c.unknown; {
	case in == nil && !c.deduplicated():
		return nil
	case in == nil:
		since = max(since, c.notDone[c.id.Name])
	case in.Happened:
		return errors.New("it has happened, but its result could not be recorded")
	case c.KeyTTL == 0 && c.claimed.Unrecorded.RestoredAt != 0 && c.claimed.Intent(c.id.Name) == nil:
		return fmt.Errorf("the table was restored, and may have forgotten that it happened between %s and %s", in.KeyedSince, c.claimed.Unrecorded.RestoredAt)
	case in.KeyedSince == 0 || c.KeyTTL == 0:
		return errors.New("an earlier run started it and recorded no outcome")
	case in.Input != c.about.Input:
		return errors.New("an earlier run started it with other input and recorded no outcome")
	default:
		since = in.KeyedSince
	}
	now := time.Now() // read first, so that a stall here makes sendBy earlier
	left := task.ResendUntil(since, c.remembered()).Sub(c.Store.Time())
	if left <= 0 {
		return fmt.Errorf("a run may have sent its key as early as %s, and the service remembers keys for only %s", since, c.remembered())
	}
	c.sendBy = now.Add(left)
	return nil
}

// remembered returns for how long the service is sure to remember the key.
func (c *effectCall) remembered() time.Duration {
	if c.unknown != nil && c.unknown.KeyTTL != 0 {
		return min(c.KeyTTL, c.unknown.KeyTTL)
	}
	return c.KeyTTL
}

// reconcile tries to settle a doubt. If it returns false, no earlier attempt at the effect has happened or still can.
func (c *effectCall) reconcile(ctx context.Context, doubt error) (result json.RawMessage, settled bool, err error) {
	reason, happened := task.ParkInDoubt, c.unknown != nil && c.unknown.Happened
	if happened {
		reason = task.ParkUnrecordable
	}
	if c.Reconcile == nil {
		return nil, true, c.park(reason, doubt)
	}
	// The time of asking counts, not that of the answer: the effect could land in between.
	asked := c.Store.Time()
	out := c.run(ctx, c.Timeout, c.bind(Reconciles, c.Reconcile))
	switch {
	case out.Err != nil:
		return nil, true, c.Stop(c.retrying(fmt.Errorf("reconcile: %w", out.Err)))
	case !out.NotDone:
		result, err = c.conclude(out)
		return result, true, err
	case happened:
		return nil, true, c.park(reason, fmt.Errorf("%w, and reconcile does not find it", doubt))
	case asked < c.about.SettlesAt:
		// This is a retry and no pause, so that an effect which always ends in doubt runs out of attempts.
		end := c.retrying(fmt.Errorf("reconcile does not find it, but it may still happen until %s", c.about.SettlesAt))
		end.At = c.about.SettlesAt
		return nil, true, c.Stop(end)
	}
	c.unknown = nil
	return nil, false, nil
}
