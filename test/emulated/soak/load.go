//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/test/emulated"
	"github.com/onceward/onceward/test/emulated/witness"
)

const (
	senders = 8
	// An order's first two sends race. Its third comes this many orders later, and meets it in any state.
	resendLag = 50
	// mostBacklog holds the senders back, so that faults meet tasks at work and not a long queue.
	mostBacklog = 100
	// patience is for how long nothing may move before the soak stops waiting. It outlasts a chain of a lease,
	// a sweep and an intent's settling.
	patience = 6 * time.Minute
)

const orderFormat = "order-%d"

// order is one intent. Its name is its task's ID.
type order struct {
	name    string
	guarded bool
	// acknowledged counts the sends that were answered with the task, and fresh those that were not called replays.
	acknowledged, fresh atomic.Int32
}

func newOrders(n int) []order {
	orders := make([]order, n)
	for i := range orders {
		orders[i].name, orders[i].guarded = fmt.Sprintf(orderFormat, i), i%2 == 1
	}
	return orders
}

// sendAll restarts the database halfway, while the sends go on.
func (s *soak) sendAll(ctx context.Context) error {
	sends, ctx := errgroup.WithContext(ctx)
	sends.SetLimit(senders)
	for i := 0; i < len(s.orders)+resendLag && ctx.Err() == nil; i++ {
		for since := time.Now(); s.stack.Backlog() > mostBacklog && time.Since(since) < patience && ctx.Err() == nil; {
			_ = store.Sleep(ctx, 20*time.Millisecond)
		}
		if i == len(s.orders)/2 {
			sends.Go(func() error { return s.restartDatabase(ctx) })
		}
		s.killAtRandom(ctx, i, emulated.Send, emulated.Worker, emulated.Webhook)
		for _, n := range []int{i, i, i - resendLag} {
			if 0 <= n && n < len(s.orders) {
				sends.Go(func() error { return s.send(ctx, &s.orders[n]) })
			}
		}
	}
	return sends.Wait()
}

func (s *soak) send(ctx context.Context, o *order) error {
	t, err := s.insist(ctx, func() (witness.Task, error) { return s.caller.Send(ctx, o.name, o.guarded) })
	if err != nil {
		return fmt.Errorf("send %s: %w", o.name, err)
	}
	if o.acknowledged.Add(1); !t.Metadata.Onceward.Replayed {
		o.fresh.Add(1)
	}
	return nil
}

// insist repeats a request for as long as its answer says that this is safe, or there is no answer.
func (s *soak) insist(ctx context.Context, request func() (witness.Task, error)) (witness.Task, error) {
	for since := time.Now(); ; {
		t, err := request()
		refusal, refused := errors.AsType[*witness.Refusal](err)
		if err == nil || refused && refusal.Status < http.StatusInternalServerError || time.Since(since) > patience {
			return t, err
		}
		if refused && refusal.Status == http.StatusServiceUnavailable {
			s.struck.unavailable.Add(1)
		}
		if err := store.Sleep(ctx, 100*time.Millisecond); err != nil {
			return t, err
		}
	}
}

func (s *soak) completed() (n int) {
	for i := range s.orders {
		if s.receiver.Heard(s.orders[i].name).State == "completed" {
			n++
		}
	}
	return n
}

// awaitEnds returns when the receiver has heard of every task's end, or has heard of none for too long.
func (s *soak) awaitEnds(ctx context.Context) {
	for done, since := 0, time.Now(); done < len(s.orders) && time.Since(since) < patience && store.Sleep(ctx, time.Second) == nil; {
		if now := s.completed(); now > done {
			done, since = now, time.Now()
		}
	}
}
