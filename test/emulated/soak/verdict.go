//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/test/emulated"
	"github.com/onceward/onceward/test/emulated/witness"
)

const mostExamples = 10

// evidence is what the witnesses know of one acknowledged order.
type evidence struct {
	Order   string
	Guarded bool
	// Fresh counts the sends that were not called replays.
	Fresh int32
	// Task is zero if the read was refused.
	Task  witness.Task
	Paid  []witness.Payment
	Heard witness.Heard
}

// verdict counts the orders for which each guarantee broke.
type verdict struct {
	lost, madeTwice, twoKeys, repeated, wrongReceipt, gaps int64
	// events and repeats count what the receiver took.
	events, repeats int64
	examples        []error
}

func (v *verdict) add(e evidence) {
	broken := false
	count := func(n *int64, broke bool) {
		if broke {
			*n, broken = *n+1, true
		}
	}
	completed := e.Task.Status.State == "TASK_STATE_COMPLETED"
	count(&v.lost, !completed || len(e.Paid) == 0)
	count(&v.madeTwice, e.Fresh > 1)
	count(&v.twoKeys, !e.Guarded && (len(e.Paid) > 1 || len(e.Paid) == 1 && e.Paid[0].Key == ""))
	count(&v.repeated, e.Guarded && len(e.Paid) > 1)
	count(&v.wrongReceipt, completed && len(e.Paid) == 1 && !slices.Equal(e.Task.Receipts(), e.Paid))
	count(&v.gaps, e.Heard.Gaps > 0 || e.Heard.Seq != e.Task.Metadata.Onceward.Seq)
	v.events, v.repeats = v.events+e.Heard.Seq, v.repeats+int64(e.Heard.Repeats)
	if broken && len(v.examples) < mostExamples {
		v.examples = append(v.examples, fmt.Errorf("for example: %+v", e))
	}
}

// audit reads every task through the API, and holds it against the payment service and the receiver.
func (s *soak) audit(ctx context.Context, v *verdict) error {
	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(senders)
	for i := range s.orders {
		o := &s.orders[i]
		s.killAtRandom(ctx, i, emulated.Get)
		reads.Go(func() error {
			t, err := s.insist(ctx, func() (witness.Task, error) { return s.caller.Get(ctx, o.name) })
			if _, refused := errors.AsType[*witness.Refusal](err); err != nil && !refused {
				return fmt.Errorf("read %s: %w", o.name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			v.add(evidence{o.name, o.guarded, o.fresh.Load(), t, s.payments.Paid(o.name), s.receiver.Heard(o.name)})
			return nil
		})
	}
	return reads.Wait()
}

type figure struct {
	name  string
	count int64
}

func (v *verdict) figures(refusedWebhooks int) []figure {
	return []figure{
		{"acknowledged tasks lost, unfinished or unpaid", v.lost},
		{"tasks made twice", v.madeTwice},
		{"effects under two keys, or none", v.twoKeys},
		{"guarded effects repeated", v.repeated},
		{"receipts that are not the payment's", v.wrongReceipt},
		{"tasks with a gap in their webhooks", v.gaps},
		{"webhooks wrongly signed or numbered", int64(refusedWebhooks)},
	}
}

func (s *soak) faultFigures(v *verdict) (figures []figure) {
	for n, id := range functions {
		figures = append(figures, figure{"kills of " + id, s.struck.kills[n].Load()})
	}
	return append(figures, []figure{
		{"runs frozen past the lease", s.struck.frozenRuns.Load()},
		{"deliveries frozen past the lease", s.struck.frozenDeliveries.Load()},
		{"runs fenced", s.struck.fenced.Load()},
		{"restarts of the database", s.struck.restarts.Load()},
		{"requests answered 503", s.struck.unavailable.Load()},
		{"parked tasks resolved as paid", s.struck.resolvedAsDone.Load()},
		{"parked tasks resolved as not paid", s.struck.resolvedAsUndone.Load()},
		{"payments asked for again under the same key", int64(s.payments.Absorbed())},
		{"events delivered", v.events},
		{"events delivered again", v.repeats},
	}...)
}

// judge prints the figures. Each breach must be zero, and no fault may be.
func judge(w io.Writer, breaches, faults []figure) (err error) {
	fmt.Fprintln(w, "Must be 0:")
	for _, f := range breaches {
		if fmt.Fprintf(w, "%8d  %s\n", f.count, f.name); f.count != 0 {
			err = errors.Join(err, fmt.Errorf("a guarantee broke: %d %s", f.count, f.name))
		}
	}
	fmt.Fprintln(w, "Must not be 0:")
	for _, f := range faults {
		if fmt.Fprintf(w, "%8d  %s\n", f.count, f.name); f.count == 0 {
			err = errors.Join(err, fmt.Errorf("the soak shows too little: no %s", f.name))
		}
	}
	return err
}
