package once

import (
	"cmp"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/task"
)

// Forever is the KeyTTL of work that is safe to repeat at any time.
const Forever = 100 * 365 * 24 * time.Hour

// Options tune a call. With the zero value, work that may have happened never runs again.
type Options struct {
	// Namespace separates deployments that share a table or a downstream account, such as staging and
	// production. Without it they send the same downstream key for the same name, caller and key, even from
	// separate stores. Changing it makes every key new.
	Namespace string

	// KeyTTL is how long the service promises to remember a downstream key. Work that may have happened runs
	// again only within nine tenths of it. Zero is never: after a crash, a panic or an error other than
	// [NotDone], the key is in doubt until it is resolved. Too long, and a late retry happens twice; too short,
	// and an outage leaves keys to resolve.
	KeyTTL time.Duration

	// Retention is how long an outcome replays, after which it is deleted. Default 72 h. Too short, and a slow retry gets "expired".
	Retention time.Duration
	// Tombstone is how long an expired key is remembered. Default 365 days. After it a key runs again,
	// unless it is a ULID or UUIDv7.
	Tombstone time.Duration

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
	defaults := task.DefaultPolicy()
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
