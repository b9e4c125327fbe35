package task

import "time"

// Policy holds a deployment's settings for the lifecycle.
type Policy struct {
	// Retention is how long an ended task's result can be read. Default 72 h. Too short, and a slow retry
	// gets "expired" instead of its result; too long, and content is stored for longer than needed.
	Retention time.Duration
	// Tombstone is how long an expired key is remembered. Default 365 days. After it, a key that holds no
	// time would run again. A tombstone costs about 300 bytes.
	Tombstone time.Duration
	// Lease is how long a silent run keeps its task. Default 60 s. Too short, and a stall of the store
	// fences healthy runs; too long, and a crashed run's task waits.
	Lease time.Duration
	// MaxAttempts is how many runs may pass without progress before the task parks. Default 20, which with
	// the default backoff takes about two hours. Too low parks on a blip; too high hides an outage.
	MaxAttempts int
	// RetryBase is the first backoff of runs and deliveries. Default 1 s. It doubles up to MaxBackoff.
	RetryBase time.Duration
	// Sweep is the time between sweeps. Default 1 minute. It bounds the delay after a lost wake-up.
	Sweep time.Duration

	// Shorter and RestoredAt come from the table's Settings.
	Shorter    Shorter
	RestoredAt Time
}

// MaxBackoff caps the time between attempts.
const MaxBackoff = 15 * time.Minute

// DefaultPolicy returns a deployment's defaults.
func DefaultPolicy() Policy {
	return Policy{
		Retention:   72 * time.Hour,
		Tombstone:   365 * 24 * time.Hour,
		Lease:       time.Minute,
		MaxAttempts: 20,
		RetryBase:   time.Second,
		Sweep:       time.Minute,
	}
}

// Backoff returns the wait after the given number of failures: between half and all of an exponential.
// The jitter comes from the nonce, which keeps decisions pure.
func (p Policy) Backoff(failures int, jitter Nonce) time.Duration {
	d := min(p.RetryBase, MaxBackoff)
	for i := 1; i < failures && d < MaxBackoff; i++ {
		d = min(2*d, MaxBackoff)
	}
	return d/2 + time.Duration(uint64(jitter)%uint64(d/2+1))
}

// Delay is Backoff for a service that has asked for a wait. It is never shorter than asked. Up to half as much again,
// or ten first backoffs if that is more, is added, so that all who were told the same do not return together.
func (p Policy) Delay(failures int, asked time.Duration, jitter Nonce) time.Duration {
	if asked > 0 {
		spread := min(max(asked/2, 10*min(p.RetryBase, MaxBackoff)), MaxBackoff)
		asked += time.Duration(uint64(jitter) % uint64(spread+1))
	}
	return max(asked, p.Backoff(failures, jitter))
}

// Forgotten reports whether a key's own time is so old that its tombstone, if it had one, may be gone.
// The margin covers a clock that runs behind the store's.
func (p Policy) Forgotten(keyTime, now Time) bool {
	tombstone := p.Tombstone
	if keyTime <= p.Shorter.Until {
		tombstone = min(tombstone, p.Shorter.Tombstone)
	}
	margin := min(tombstone/100, 5*time.Minute)
	return keyTime != 0 && keyTime.Add(tombstone-margin) <= now
}

// Retain returns the times at which a result made now expires, and at which its key may be forgotten.
func (p Policy) Retain(keyTime, now Time) (expiresAt, forgetAt Time) {
	expiresAt = now.Add(p.Retention)
	return expiresAt, max(max(now, keyTime).Add(p.Tombstone), expiresAt)
}
