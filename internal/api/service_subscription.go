package api

import (
	"context"
	"slices"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// Subscribe adds a subscription to a task, or replaces the one with its ID.
func (s *Service) Subscribe(ctx context.Context, key task.Key, sub task.Subscription) error {
	_, err := s.change(ctx, key, task.Subscribe{Subscription: sub})
	return err
}

// Unsubscribe deletes a subscription. Deleting one that is not there succeeds.
func (s *Service) Unsubscribe(ctx context.Context, key task.Key, id string) error {
	if err := task.CheckKey("The push config's ID", id); err != nil {
		return task.InField("id", err)
	}
	_, err := s.change(ctx, key, task.Unsubscribe{ID: id})
	return err
}

// Subscriptions returns a page of a task's subscriptions, oldest first, and the token of the next page.
// A size of zero asks for all of them.
func (s *Service) Subscriptions(ctx context.Context, key task.Key, size int, token string) (subs []task.Subscription, next string, err error) {
	rec, err := s.Get(ctx, key)
	if err != nil {
		return nil, "", err
	}
	pages := pager{key.Caller, "subscriptions", key.ID}
	from, err := pages.bookmark(token)
	if err != nil {
		return nil, "", err
	}
	// A subscription's number stands for its time: it only grows, and a deletion does not move it.
	subs = slices.DeleteFunc(rec.Subscriptions(), func(sub task.Subscription) bool {
		return from.after != nil && task.Time(sub.Number) <= from.after.StatusAt
	})
	if size == 0 || len(subs) <= size {
		return subs, "", nil
	}
	last := &subs[size-1]
	return subs[:size], pages.token(bookmark{after: &store.Position{StatusAt: task.Time(last.Number), ID: last.ID}}), nil
}
