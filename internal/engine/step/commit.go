package step

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// flushDelay is how long progress, artifacts and the outcomes of keyed effects wait for a commit to ride with.
const flushDelay = 150 * time.Millisecond

// write is one commit. Whatever is pending goes in front of it.
type write struct {
	entry  *task.Entry
	atomic store.Atomic
	// last adds the run's ending.
	last bool
	// flush makes the commit needless if nothing is pending.
	flush bool
}

// queue adds an entry to the next commit, and sees to it that there is one. The caller holds mu.
func (r *Run) queue(e task.Entry) {
	r.pending = append(r.pending, e)
	r.flushSoon()
}

func (r *Run) flushSoon() {
	if r.flusher == nil && len(r.pending) > 0 && r.lost == nil && !r.Dry {
		r.flusher = time.AfterFunc(cmp.Or(r.FlushDelay, flushDelay), func() { _ = r.commit(write{flush: true}) }) // a failure is in r.lost
	}
}

// keep queues an entry about an effect, and with now waits until it is stored. If the run is lost first, an outcome is
// handed in. Goroutines that wait at the same time share a commit.
func (r *Run) keep(e task.Entry, now bool) error {
	r.mu.Lock()
	r.queue(e)
	now = now || r.lost != nil
	r.mu.Unlock()
	if !now {
		return nil
	}
	return r.commit(write{flush: true})
}

// storeOutcomes waits until the outcomes of the effects that have returned are stored.
func (r *Run) storeOutcomes() error {
	r.mu.Lock()
	waiting := slices.ContainsFunc(r.pending, func(e task.Entry) bool { return e.Step != nil && e.Effect() != "" })
	r.mu.Unlock()
	if !waiting {
		return nil
	}
	return r.commit(write{flush: true})
}

// commit stores w. Any error but a refusal of w.atomic loses the run.
func (r *Run) commit(w write) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	err := r.write(w)
	if err != nil && !refusesAtomic(err) {
		r.handIn()
	}
	return err
}

func (r *Run) write(w write) error {
	for {
		cmd, taken, whole, err := r.prepare(w)
		if err != nil || (w.flush && taken == 0) {
			return err
		}
		var atomic store.Atomic
		if whole {
			atomic = w.atomic
		}
		if r.Probe != nil {
			r.Probe.Committing(cmd)
		}
		err = r.persist(cmd, atomic, r.rec.Lease.Until)
		if r.settle(cmd, taken, err); err != nil || whole {
			return err
		}
	}
}

// prepare builds the next command. A transaction holds 4 MB, so if the pending entries and w together are
// more than one large value, the command takes only some of the pending ones and is not whole.
func (r *Run) prepare(w write) (cmd task.Advance, taken int, whole bool, err error) {
	const entryOverhead = 1 << 10
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost != nil {
		return cmd, 0, false, r.lost
	}
	r.serial++
	cmd = task.Advance{Run: r.claimed.Lease.Run, Fence: r.claimed.Fence, Serial: r.serial, After: r.after}
	size := 0
	for ; taken < len(r.pending); taken++ {
		if size += r.pending[taken].Size() + entryOverhead; size > task.MaxValueBytes && taken > 0 {
			break
		}
	}
	cmd.Entries = slices.Clone(r.pending[:taken])
	if w.entry != nil {
		size += w.entry.Size()
	}
	if w.last {
		size += said(r.ending.Parts).Size()
	}
	if taken > 0 && size > task.MaxValueBytes {
		return cmd, taken, false, nil
	}
	if w.entry != nil {
		cmd.Entries = append(cmd.Entries, *w.entry)
	}
	if w.last {
		end := *r.ending
		end.Poll = slices.Clone(r.poll)
		cmd.End = &end
	}
	return cmd, taken, true, nil
}

// persist tries harder than a caller's request would, until the given time: an outcome that is not stored may cost a
// person's time. The command recognises its own success, so repeating it is safe.
func (r *Run) persist(cmd task.Command, atomic store.Atomic, until task.Time) error {
	const firstPause, longestPause = 100 * time.Millisecond, time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.alive), max(until.Sub(r.Store.Time()), lateTime))
	defer cancel()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		_, err := r.Store.ApplyWith(ctx, r.rec, cmd, atomic)
		if task.CauseOf(err) == task.Expired {
			return task.ErrFenced
		}
		if err == nil || errors.Is(err, task.ErrFenced) || store.Final(err) || r.Store.Time() >= until || store.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func refusesAtomic(err error) bool {
	_, declined := errors.AsType[*store.Declined](err)
	return declined || errors.Is(err, store.ErrNoAtomic)
}

func (r *Run) settle(cmd task.Advance, taken int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case refusesAtomic(err):
		return
	case err != nil:
		r.lost = err
		r.cancel(err)
	default:
		r.after, r.leaseUntil = cmd.Serial, r.rec.Lease.Until
		r.pending = slices.Delete(r.pending, 0, taken)
		if cmd.End != nil {
			r.lost = errClosed
		}
	}
	if r.flusher != nil {
		r.flusher.Stop()
		r.flusher = nil
	}
	r.flushSoon()
}

// renew extends the lease if less than two thirds of it are left. Every commit extends it as well.
func (r *Run) renew() error {
	r.mu.Lock()
	left := r.leaseUntil.Sub(r.Store.Time())
	r.mu.Unlock()
	if left > r.Store.Policy.Lease*2/3 {
		return nil
	}
	return r.commit(write{})
}

// keepAlive is the heartbeat. A failed renewal cancels the run's context.
func (r *Run) keepAlive() {
	for store.Sleep(r.alive, r.Store.Policy.Lease/6) == nil {
		if r.renew() != nil {
			return
		}
	}
}
