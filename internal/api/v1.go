package api

import (
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// handler10 is A2A 1.0's methods. Each takes its parameters from the call, for the reasons given at transports.
type handler10 struct{}

func (handler10) SendMessage(ctx context.Context, _ *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	c := callOf(ctx)
	req, err := c.parseSend()
	if err != nil {
		return nil, err
	}
	return task10(c.send(ctx, req))
}

func (handler10) GetTask(ctx context.Context, _ *a2a.GetTaskRequest) (*a2a.Task, error) {
	return task10(callOf(ctx).get(ctx))
}

func (handler10) CancelTask(ctx context.Context, _ *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return task10(callOf(ctx).cancel(ctx))
}

func task10(rec *store.Record, view wire.View, err error) (*a2a.Task, error) {
	if err != nil {
		return nil, err
	}
	return wire.NewTask10(&rec.Task, view), nil
}

func (handler10) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return callOf(ctx).extendedCard()
}

func (handler10) CreateTaskPushConfig(ctx context.Context, _ *a2a.PushConfig) (*a2a.PushConfig, error) {
	c := callOf(ctx)
	return c.push10(c.setPush(ctx))
}

func (handler10) GetTaskPushConfig(ctx context.Context, _ *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	c := callOf(ctx)
	return c.push10(c.getPush(ctx))
}

func (c *call) push10(s *task.Subscription, err error) (*a2a.PushConfig, error) {
	if err != nil {
		return nil, err
	}
	return wire.NewPush10(c.taskID, s), nil
}

func (handler10) ListTaskPushConfigs(ctx context.Context, _ *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	c := callOf(ctx)
	subs, next, err := c.listPush(ctx)
	if err != nil {
		return nil, err
	}
	out := &a2a.ListTaskPushConfigResponse{Configs: make([]*a2a.PushConfig, len(subs)), NextPageToken: next}
	for i := range subs {
		out.Configs[i] = wire.NewPush10(c.taskID, &subs[i])
	}
	return out, nil
}

func (handler10) DeleteTaskPushConfig(ctx context.Context, _ *a2a.DeleteTaskPushConfigRequest) error {
	return callOf(ctx).deletePush(ctx)
}

// The SDK's interface demands these methods, but their calls are routed past it: see list, and its streams
// carry no event IDs.

var errMisrouted = errors.New("a method that goes round the SDK's transport reached it")

func (handler10) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, errMisrouted
}

func (handler10) SendStreamingMessage(context.Context, *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return misrouted
}

func (handler10) SubscribeToTask(context.Context, *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return misrouted
}

func misrouted(yield func(a2a.Event, error) bool) {
	yield(nil, errMisrouted)
}
