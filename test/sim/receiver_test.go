package sim

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/webhook"
)

// inbox is what one subscription's receiver has taken.
type inbox struct {
	// taken is the seq up to which it has every event that it is owed.
	taken int64
	// excused is set for a subscription that may end up short: deleted, or made after retention had started.
	excused bool
}

const postTimeout = 10*time.Second + 271*time.Microsecond

func (p *process) post(ctx context.Context, d *webhook.Delivery) *webhook.Failure {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	label := "posts an event of " + short(d.Task.Key) + " to " + d.Subscription.ID
	if err := p.tell(ctx, outside, label, func() error { return p.w.receive(d) }); err != nil {
		return &webhook.Failure{Reason: "no 2xx"}
	}
	return nil
}

// receive holds G7: an event arrives as it is stored, and never before the one in front of it was taken.
func (w *world) receive(d *webhook.Delivery) error {
	f, event := w.files[d.Task.Key], d.Event()
	in := f.inboxes[d.Subscription.Number]
	switch {
	case event.Seq > in.taken+1:
		w.fail("G7", "%s of %s got event %d, and had taken only %d", d.Subscription.ID, f.path, event.Seq, in.taken)
	case !reflect.DeepEqual(*event, f.Journal[len(d.Task.Journal)-1]):
		w.fail("G7", "%s of %s got an event %d that is not the stored one", d.Subscription.ID, f.path, event.Seq)
	}
	if time.Now().Before(w.receiversBackAt) || (time.Now().Before(w.calmAt) && w.chance(w.busyRate)) {
		return errors.New("503")
	}
	if event.Seq <= in.taken {
		w.count("event repeated")
	}
	w.count("event taken")
	in.taken = max(in.taken, event.Seq)
	return nil
}

// judgeDelivered holds the rest of G7: no subscription is left short, unless it was given up after three days.
func (w *world) judgeDelivered(f *file) {
	for number, in := range f.inboxes {
		c := f.Cursor(number)
		givenUp := c != nil && c.Stopped == task.GivenUp && task.At(time.Now()).Sub(f.CreatedAt) >= task.GiveUpAfter-2*mostSkew
		if in.taken < f.Seq && !in.excused && !givenUp {
			w.fail("G7", "subscription %d of %s has taken %d of %d events", number, f.path, in.taken, f.Seq)
		}
		if givenUp {
			w.count("delivery given up")
		}
	}
}
