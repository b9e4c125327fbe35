// Package once makes a single call happen once per key, with no task server: a tool call, a Lambda
// handler, or an HTTP request with an Idempotency-Key header.
//
// The first call with a key claims it, does the work and records the outcome. A duplicate replays that
// outcome, and waits for it if need be. Work that may have happened runs again only if its service drops
// duplicates, and is otherwise in doubt until someone settles it.
package once

import (
	"context"
	"errors"

	"github.com/onceward/onceward/internal/task"
)

// Key is the idempotency key to hand to a service: 35 letters, digits and one underscore. It derives from
// the namespace, the call's name, the caller and the originator's key, so it is the same on every run.
type Key string

// UUID returns the key as a UUID, for services that take nothing else.
func (k Key) UUID() string { return task.DownstreamUUID(string(k)) }

// Call is work that must happen once per key. I and O must survive a trip through JSON, and O may take
// up to 2 MiB there. An input that JSON would lose part of, such as an unexported field, is refused.
type Call[I, O any] struct {
	Store *Store
	// Name separates this call's keys from those of other calls. Changing it makes every key new.
	Name string
	// Do does the work, and must give up when its context ends. A [*Failure] is recorded, unless it
	// leaves an earlier run's outcome open. Any other error, or a panic, passes to the caller and leaves the
	// key in doubt, unless it is [NotDone] or Options.KeyTTL lets the work run again.
	Do      func(ctx context.Context, key Key, in I) (O, error)
	Options Options

	caller string
}

// For returns the call with keys that belong to one caller or tenant, and collide with no other's.
func (c Call[I, O]) For(caller string) Call[I, O] {
	c.caller = caller
	return c
}

// Once returns the outcome of key, and runs Do if there is none yet. The key comes from whoever originated
// the request and is the same on each of their retries. The outcome passes through JSON on the first call
// too, so a replay looks the same.
func (c Call[I, O]) Once(ctx context.Context, key string, in I) (out O, err error) {
	if c.Do == nil {
		return out, errors.New("once: a Call needs a Do function")
	}
	s, err := c.slot(key)
	if err != nil {
		return out, err
	}
	return runJSON[O](ctx, s, in, func(ctx context.Context) outcome { return outcomeOf(c.Do(ctx, s.downstream, in)) })
}

func (c Call[I, O]) slot(key string) (*slot, error) {
	return newSlot(c.Store, c.Options, c.Name, c.caller, key)
}

// Resolve settles a doubt with the work's result. The fence is that of the [InDoubtError], so a repeated
// resolution cannot settle a later doubt.
func (c Call[I, O]) Resolve(ctx context.Context, key string, fence int64, out O) error {
	return c.resolve(ctx, key, fence, outcomeOf(out, nil))
}

// ResolveFailed settles a doubt with a failure, which duplicates then get.
func (c Call[I, O]) ResolveFailed(ctx context.Context, key string, fence int64, f Failure) error {
	return c.resolve(ctx, key, fence, errorOutcome(&f))
}

// ResolveNotDone settles a doubt by saying that the work never happened, so the next call runs it.
// It returns [ErrTooSoon] before the doubt's SettlesAt, and only a look taken after that time can tell.
func (c Call[I, O]) ResolveNotDone(ctx context.Context, key string, fence int64) error {
	return c.resolve(ctx, key, fence, errorOutcome(NotDone(nil)))
}

func (c Call[I, O]) resolve(ctx context.Context, key string, fence int64, o outcome) error {
	s, err := c.slot(key)
	if err != nil {
		return err
	}
	return s.resolve(ctx, fence, o)
}
