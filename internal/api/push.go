package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// key returns the key of the caller's task with that ID.
func (c *call) key(taskID string) task.Key {
	c.about(taskID)
	return task.Key{Caller: c.caller, ID: taskID}
}

// setPush stores a push config. This and the other push methods leave the task's ID in c.taskID.
func (c *call) setPush(ctx context.Context) (*task.Subscription, error) {
	req, err := wire.ParsePushSet(c.dialect, c.params)
	key := c.key(cmp.Or(c.pathTaskID, req.TaskID))
	if err != nil {
		return nil, err
	}
	if req.TaskID != "" && req.TaskID != key.ID {
		return nil, task.Invalid("The body's taskId is not the one in the path. Give the same one, or leave it out of the body.").In("taskId")
	}
	if err := cmp.Or(wire.CheckTaskID("taskId", key.ID), c.checkWebhook(req.Subscription, "")); err != nil {
		return nil, err
	}
	return req.Subscription, c.Service.Subscribe(ctx, key, *req.Subscription)
}

// getPush returns the config that is named. Before A2A 1.0 a request may name none, and gets the one that
// 0.1 set or else the oldest.
func (c *call) getPush(ctx context.Context) (*task.Subscription, error) {
	q, err := wire.ParsePushQuery(c.dialect, c.params)
	if err != nil {
		return nil, err
	}
	key := c.key(q.TaskID)
	if q.ID == "" && c.dialect == task.V10 {
		return nil, task.Invalid(`The request names no push config. Give its "id".`).In("id")
	}
	subs, _, err := c.Service.Subscriptions(ctx, key, 0, "")
	if err != nil {
		return nil, err
	}
	switch i := slices.IndexFunc(subs, func(s task.Subscription) bool { return s.ID == cmp.Or(q.ID, wire.Subscription01) }); {
	case i >= 0:
		return &subs[i], nil
	case q.ID == "" && len(subs) > 0:
		return &subs[0], nil
	}
	return nil, &wire.Error{Kind: wire.TaskNotFound, Cause: wire.PushConfigUnknown, Text: "The task has no such push config. List its configs, or set one."}
}

func (c *call) listPush(ctx context.Context) (subs []task.Subscription, next string, err error) {
	q, err := wire.ParsePushQuery(c.dialect, c.params)
	if err != nil {
		return nil, "", err
	}
	return c.Service.Subscriptions(ctx, c.key(q.TaskID), q.Size, q.Token)
}

func (c *call) deletePush(ctx context.Context) error {
	q, err := wire.ParsePushQuery(c.dialect, c.params)
	if err != nil {
		return err
	}
	return c.Service.Unsubscribe(ctx, c.key(q.TaskID), q.ID)
}
