package webhook

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
)

// lookEvery is how often a shift that waits for one receiver looks for new events for the others.
const lookEvery = 200 * time.Millisecond

// shift is one deliverer's time with the lease. It works the subscriptions side by side, each with at most
// one event under way, so none is overtaken and none waits for another.
type shift struct {
	*Deliverer
	rec     *store.Record
	run     task.Nonce
	serial  int64
	lanes   map[int]*lane
	results chan result
	busy    int
	// failed is set while a failure has not been stored.
	failed bool
}

// lane is one subscription within a shift.
type lane struct {
	subscription task.Subscription
	receipt      task.Receipt
	// next is where in the journal to look for the next event.
	next int
	busy bool
}

type result struct {
	lane    *lane
	event   *task.Entry
	failure *Failure
}

func (s *shift) work(ctx context.Context) error {
	// Attempts end early enough for the last write, and those that are cut off are nobody's failure.
	posts, stop := context.WithCancel(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		defer time.AfterFunc(time.Until(deadline)*4/5, stop).Stop()
	}
	defer func() {
		for stop(); s.busy > 0; s.busy-- {
			<-s.results
		}
	}()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(posts, func() { time.AfterFunc(10*time.Second, cancel) })()

	look := time.NewTicker(lookEvery)
	defer look.Stop()
	for s.start(posts); s.busy > 0; s.start(posts) {
		look.Reset(lookEvery) // the head has just been read
		select {
		case r := <-s.results:
			s.take(posts, r)
		case <-look.C:
		}
		// Either way the head is read anew before the next attempt, so a deleted subscription gets no more.
		var err error
		if s.failed || s.rec.Deliverer.Until.Sub(s.Store.Time()) < s.Store.Policy.Lease*2/3 {
			err = s.save(ctx, false)
		} else if err = s.Store.Refresh(ctx, s.rec); err == nil && !s.rec.DeliveredBy(s.run) {
			err = task.ErrFenced
		}
		if err != nil {
			return err
		}
	}
	return s.save(ctx, true)
}

// start sends its next event to each subscription that is due one and has none under way.
func (s *shift) start(ctx context.Context) {
	for _, c := range s.rec.Cursors {
		if ctx.Err() != nil || c.DueAt == 0 || (c.Failures > 0 && c.DueAt > s.Store.Time() && s.lane(c).receipt.Delivered == c.Delivered) {
			continue
		}
		l, journal := s.lane(c), s.rec.Journal
		for l.next < len(journal) && journal[l.next].Seq <= l.receipt.Delivered {
			l.next++
		}
		if l.busy || l.next == len(journal) {
			continue
		}
		l.busy = true
		s.busy++
		d := &Delivery{Task: task.Task{Head: s.rec.Head, Journal: slices.Clip(journal[:l.next+1])}, Subscription: l.subscription}
		go func() { s.results <- result{l, d.Event(), s.Post(ctx, d)} }()
	}
}

func (s *shift) lane(c task.Cursor) *lane {
	if s.lanes[c.Number] == nil {
		subscriptions := s.rec.Subscriptions()
		i := slices.IndexFunc(subscriptions, func(sub task.Subscription) bool { return sub.Number == c.Number })
		s.lanes[c.Number] = &lane{subscription: subscriptions[i], receipt: task.Receipt{Number: c.Number, Delivered: c.Delivered}}
	}
	return s.lanes[c.Number]
}

func (s *shift) take(ctx context.Context, r result) {
	r.lane.busy = false
	s.busy--
	log := func(level slog.Level, message string, detail, sample slog.Attr) {
		s.Log.Log(ctx, level, message, "caller", s.rec.Key.Caller, "task", s.rec.Key.ID, "fence", r.event.Fence,
			"seq", r.event.Seq, "subscription", r.lane.subscription.ID, detail, sample)
	}
	switch receipt := &r.lane.receipt; {
	case r.failure == nil:
		receipt.Delivered = r.event.Seq
		lag := s.Store.Time().Sub(r.event.At)
		log(slog.LevelInfo, LogDelivered, slog.Duration("lag", lag), telemetry.DeliveryLag.Time(lag))
	case ctx.Err() == nil:
		receipt.Error, receipt.Gone, receipt.RetryAfter, s.failed = r.failure.Reason, r.failure.Gone, r.failure.RetryAfter, true
		log(slog.LevelWarn, LogFailed, slog.String("error", r.failure.Reason), telemetry.DeliveriesFailed.Count(1))
	}
}

// save stores the receipts. Successes wait for it, since each write competes with the task's run, and
// the worst that losing one does is repeat an event.
func (s *shift) save(ctx context.Context, release bool) error {
	s.serial++
	cmd := task.Delivered{Run: s.run, Serial: s.serial, Release: release}
	for _, c := range s.rec.Cursors {
		if l := s.lanes[c.Number]; l != nil {
			cmd.Receipts = append(cmd.Receipts, l.receipt)
		}
	}
	if _, err := s.Store.Apply(ctx, s.rec, cmd); err != nil {
		return err
	}
	for number, l := range s.lanes {
		if c := s.rec.Cursor(number); c != nil && c.Stopped == task.GivenUp && l.receipt.Error != "" {
			s.Log.ErrorContext(ctx, LogGivenUp, "caller", s.rec.Key.Caller, "task", s.rec.Key.ID, "fence", s.rec.Fence,
				"subscription", l.subscription.ID, "error", c.Error, telemetry.DeliveriesGivenUp.Count(1))
		}
		l.receipt = task.Receipt{Number: number, Delivered: l.receipt.Delivered}
	}
	s.failed = false
	return nil
}
