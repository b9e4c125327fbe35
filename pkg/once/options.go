package once

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/task"
)

// Options tune a call. The zero value suits a service that honours idempotency keys for a day.
type Options struct {
	// Namespace separates deployments that share a table or a downstream account, such as staging and
	// production. Changing it makes every key new.
	Namespace string

	// Guarded is for a service with no key support. Work that may have happened never runs again: after a
	// crash, a panic or an error other than [NotDone], the key is in doubt until it is resolved.
	Guarded bool
	// KeyTTL is how long the service promises to remember a key. Default 24 h. After nine tenths of it,
	// unrecorded work is in doubt. Too long, and a late retry happens twice; too short, and an outage leaves
	// keys to resolve.
	KeyTTL time.Duration

	// Retention is how long an outcome replays. Default 72 h. Too short, and a slow retry gets "expired".
	Retention time.Duration
	// Tombstone is how long an expired key is remembered. Default 365 days. After it a key runs again,
	// unless it is a ULID or UUIDv7.
	Tombstone time.Duration
	// Erase has even a small outcome deleted at the end of retention, and not with the tombstone. That
	// makes the second write a transaction, and costs a duplicate a second request.
	Erase bool

	// Lease is how long a silent run keeps its key. Default 60 s, renewed every third of that. Too short, and
	// a stall of the store cancels healthy runs; too long, and the retry of a crashed run waits.
	Lease time.Duration
	// Settle is how long after a run's end its request can still take effect, plus the skew of clocks.
	// Default half the lease. "Not done" is believed only after it. Too short, and work can happen twice.
	Settle time.Duration
	// Wait bounds a duplicate's wait for a run in progress. Zero is until the context ends, or 10 s in
	// [Middleware]. A negative one does not wait.
	Wait time.Duration

	// Now is the clock for leases and expiry. Default [time.Now]. Heartbeats and waits use timers.
	Now func() time.Time
}

func (o Options) withDefaults() (Options, error) {
	for _, d := range []time.Duration{o.KeyTTL, o.Retention, o.Tombstone, o.Lease, o.Settle} {
		if d != 0 && d < time.Millisecond {
			return o, fmt.Errorf("once: Options has a duration of %v: give zero for the default, or at least 1ms", d)
		}
	}
	if o.Guarded && o.KeyTTL != 0 {
		return o, errors.New("once: Options has both Guarded and KeyTTL: a service either remembers keys or does not")
	}
	defaults := task.DefaultPolicy()
	o.KeyTTL = cmp.Or(o.KeyTTL, 24*time.Hour)
	o.Retention, o.Tombstone = cmp.Or(o.Retention, defaults.Retention), cmp.Or(o.Tombstone, defaults.Tombstone)
	o.Lease = cmp.Or(o.Lease, defaults.Lease)
	o.Settle = cmp.Or(o.Settle, o.Lease/2)
	if o.Now == nil {
		o.Now = time.Now
	}
	return o, nil
}

func (o Options) now() task.Time { return task.At(o.Now()) }

func (o Options) policy() task.Policy {
	return task.Policy{Retention: o.Retention, Tombstone: o.Tombstone}
}
