package task

import (
	"slices"
	"time"
)

// Cursor is how far a subscription's deliveries have come.
type Cursor struct {
	Number int `cbor:"1,keyasint" json:"number"`
	// Delivered is the seq of the last event that the receiver is known to have taken.
	Delivered int64 `cbor:"2,keyasint,omitempty" json:"delivered"`
	// DueAt is when the next event is due. It is zero if there is none, or the subscription has stopped.
	DueAt Time `cbor:"3,keyasint,omitempty" json:"dueAt,omitempty"`
	// Failures counts the attempts in a row that failed, the first of them at FailingSince.
	Failures     int  `cbor:"4,keyasint,omitempty" json:"failures,omitempty"`
	FailingSince Time `cbor:"5,keyasint,omitempty" json:"failingSince,omitempty"`
	// Error says how the latest attempt failed. It outlives retention, so it holds no URL or reply.
	Error   string  `cbor:"6,keyasint,omitempty" json:"error,omitempty"`
	Stopped Stopped `cbor:"7,keyasint,omitempty" json:"stopped,omitempty"`
}

// Stopped says why a subscription gets no more events until it is redelivered or set again.
type Stopped string

// The reasons.
const (
	// Gone: the receiver answered 410.
	Gone Stopped = "gone"
	// GivenUp: it failed for GiveUpAfter.
	GivenUp Stopped = "given-up"
)

// Cursor returns the cursor of the subscription with that number, or nil if it was deleted or replaced.
func (h *Head) Cursor(number int) *Cursor {
	if i := slices.IndexFunc(h.Cursors, func(c Cursor) bool { return c.Number == number }); i >= 0 {
		return &h.Cursors[i]
	}
	return nil
}

func (d *decision) oweEvent() {
	for i := range d.Head.Cursors {
		if c := &d.Head.Cursors[i]; c.DueAt == 0 && c.Stopped == "" {
			c.DueAt = d.now
		}
	}
}

// deliveryDue returns zero while a deliverer's lease holds at now.
func (h *Head) deliveryDue(now Time) (at Time) {
	if until := h.Deliverer.Until; until > now {
		return 0
	} else if until != 0 {
		return until
	}
	for _, c := range h.Cursors {
		at = Earliest(at, c.DueAt)
	}
	return at
}

// DeliveredBy reports whether run holds the lease on deliveries.
func (h *Head) DeliveredBy(run Nonce) bool { return h.Deliverer.Until != 0 && h.Deliverer.Run == run }

// ClaimDeliveries makes a run the task's one deliverer. Head.DeliveredBy tells whether it has become so.
type ClaimDeliveries struct{ Run Nonce }

func (c ClaimDeliveries) decide(d *decision) error {
	h := &d.Head
	if h.DeliveredBy(c.Run) {
		return nil
	}
	if at := h.deliveryDue(d.now); at == 0 || at > d.now {
		return ErrNotDue
	}
	d.Write, h.Deliverer = true, Lease{Run: c.Run, Until: d.now.Add(d.policy.Lease)}
	if h.CheckLive(d.now) != nil {
		h.Cursors, h.Deliverer = nil, Lease{} // the events have expired
	}
	return nil
}

// Receipt is what a deliverer has to say of one subscription.
type Receipt struct {
	Number    int
	Delivered int64
	// Error is set if the attempt at the event after Delivered failed.
	Error      string
	Gone       bool
	RetryAfter time.Duration
}

// Delivered is every write of a deliverer after its claim. It renews the lease, or gives it up.
type Delivered struct {
	Run      Nonce
	Serial   int64
	Receipts []Receipt
	Release  bool
}

func (c Delivered) decide(d *decision) error {
	h := &d.Head
	if h.Deliverer.Run == c.Run && h.Deliverer.Serial >= c.Serial {
		return nil
	}
	if !h.DeliveredBy(c.Run) {
		return ErrFenced
	}
	d.Write, h.Deliverer.Serial, h.Deliverer.Until = true, c.Serial, d.now.Add(d.policy.Lease)
	if c.Release {
		h.Deliverer.Until = 0
	}
	for _, r := range c.Receipts {
		if cursor := h.Cursor(r.Number); cursor != nil {
			d.receive(cursor, r, c.Run+Nonce(c.Serial)*1_000_003)
		}
	}
	return nil
}

func (d *decision) receive(c *Cursor, r Receipt, jitter Nonce) {
	if r.Delivered > c.Delivered {
		*c = Cursor{Number: c.Number, Delivered: r.Delivered}
		if c.Delivered < d.Head.Seq {
			c.DueAt = d.now
		}
	}
	if r.Error == "" {
		return
	}
	c.Failures, c.FailingSince, c.Error = c.Failures+1, Earliest(c.FailingSince, d.now), r.Error
	giveUpAt := c.FailingSince.Add(GiveUpAfter)
	switch {
	case r.Gone:
		c.Stopped, c.DueAt = Gone, 0
	case d.now >= giveUpAt:
		c.Stopped, c.DueAt = GivenUp, 0
	default:
		c.DueAt = min(d.now.Add(d.policy.Delay(c.Failures, r.RetryAfter, jitter)), giveUpAt)
	}
}

// Redeliver makes a task's events due for its subscriptions again. It works until the task expires.
type Redeliver struct {
	By Actor
	// ID names one subscription. Empty means all.
	ID string
	// From is the seq to start at. Zero means the first that the receiver has not taken.
	From int64
}

func (Redeliver) readsJournal() {}

func (c Redeliver) decide(d *decision) error {
	h := &d.Head
	if err := h.CheckLive(d.now); err != nil || d.before.acted(c.By) {
		return err
	}
	if c.From < 0 || c.From > h.Seq {
		return h.refuse(InvalidInput, "The task has events 1 to %d, and no event %d.", h.Seq, c.From)
	}
	owed := false
	for _, s := range d.before.Subscriptions() {
		cursor := h.Cursor(s.Number)
		if c.ID != "" && c.ID != s.ID {
			continue
		}
		if c.From > 0 {
			cursor.Delivered = min(cursor.Delivered, c.From-1)
		}
		if cursor.Delivered < h.Seq {
			*cursor, owed = Cursor{Number: s.Number, Delivered: cursor.Delivered, DueAt: d.now}, true
		}
	}
	if !owed {
		return h.refuse(InvalidInput, "The task has no such subscription that lacks an event. To send events again, name the first of them.")
	}
	h.Deliverer = Lease{} // its holder's receipts would undo this
	d.add(Entry{Action: &Action{Verb: "redeliver", By: c.By, Step: c.ID}})
	return nil
}
