//go:build linux

package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// operate does what the runbook tells a person to do about an effect in doubt: ask the payment service, and resolve.
// What fails is tried again in the next round. A task that parks for another reason stays parked, and fails the soak.
func (s *soak) operate(ctx context.Context) {
	for cursor := ""; store.Sleep(ctx, 2*time.Second) == nil; {
		page, _ := s.admin.List(ctx, operator.Filter{Parked: true, Limit: operator.MaxPage, Cursor: cursor})
		cursor = page.Next
		for _, t := range page.Tasks {
			if t.Parked != nil && t.Parked.Reason == task.ParkInDoubt {
				s.resolve(ctx, t)
			}
		}
	}
}

func (s *soak) resolve(ctx context.Context, t operator.Summary) {
	action := operator.Action{Ref: operator.Ref{Caller: t.Caller, ID: t.ID}, Verb: operator.Resolve, Who: "soak", Fence: t.Fence, Step: t.Parked.Step}
	// The time is read first: "not paid" counts only if it was seen after the intent had settled.
	settled, count := time.Now().After(t.Parked.SettlesAt), &s.struck.resolvedAsDone
	switch paid := s.payments.Paid(t.ID); {
	case len(paid) > 0:
		action.Result, _ = json.Marshal(paid[0])
	case settled:
		action.NotDone, count = true, &s.struck.resolvedAsUndone
	default:
		return
	}
	if _, err := s.admin.Act(ctx, action); err == nil {
		count.Add(1)
	}
}
