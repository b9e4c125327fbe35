package api

import (
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// method0 is a JSON-RPC method of A2A 0.1 or 0.3. One that both have counts as 0.3's.
type method0 struct {
	dialect task.Dialect
	// run returns the result. It is nil for a method that streams.
	run func(*call) ([]byte, error)
}

var methods0 = map[string]method0{
	"tasks/send":                 {task.V01, send0},
	"tasks/sendSubscribe":        {task.V01, nil},
	"tasks/pushNotification/set": {task.V01, setPush0},
	"tasks/pushNotification/get": {task.V01, getPush0},

	"tasks/get":         {task.V03, func(c *call) ([]byte, error) { return task0(c.get(c.r.Context())) }},
	"tasks/cancel":      {task.V03, func(c *call) ([]byte, error) { return task0(c.cancel(c.r.Context())) }},
	"tasks/resubscribe": {task.V03, nil},

	"message/send":                        {task.V03, send0},
	"message/stream":                      {task.V03, nil},
	"tasks/pushNotificationConfig/set":    {task.V03, setPush0},
	"tasks/pushNotificationConfig/get":    {task.V03, getPush0},
	"tasks/pushNotificationConfig/list":   {task.V03, listPush0},
	"tasks/pushNotificationConfig/delete": {task.V03, func(c *call) ([]byte, error) { return []byte("null"), c.deletePush(c.r.Context()) }},
	"agent/getAuthenticatedExtendedCard":  {task.V03, extendedCard0},
}

// send0 answers in the dialect of the request, whichever made the task.
func send0(c *call) ([]byte, error) {
	req, err := c.parseSend()
	if err != nil {
		return nil, err
	}
	rec, view, err := c.send(c.r.Context(), req)
	if err != nil {
		return nil, err
	}
	return wire.Marshal(wire.NewTask0(c.dialect, &rec.Task, view))
}

// task0 answers in the dialect that made the task.
func task0(rec *store.Record, view wire.View, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return wire.Marshal(wire.NewTask0(wire.DialectOf(&rec.Head), &rec.Task, view))
}

func setPush0(c *call) ([]byte, error) { return c.push0(c.setPush(c.r.Context())) }

func getPush0(c *call) ([]byte, error) { return c.push0(c.getPush(c.r.Context())) }

func (c *call) push0(s *task.Subscription, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return wire.Marshal(wire.NewPush0(c.dialect, c.taskID, s))
}

func listPush0(c *call) ([]byte, error) {
	subs, _, err := c.listPush(c.r.Context())
	if err != nil {
		return nil, err
	}
	configs := make([]wire.TaskPush0, len(subs))
	for i := range subs {
		configs[i] = wire.NewPush0(c.dialect, c.taskID, &subs[i])
	}
	return wire.Marshal(configs)
}

func extendedCard0(c *call) ([]byte, error) {
	card, err := c.extendedCard()
	if err != nil {
		return nil, err
	}
	return wire.Marshal(wire.NewCard(*card, c.baseURL(c.r)+"/"))
}
