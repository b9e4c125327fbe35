package engine

import (
	"context"
	"sync"

	"github.com/onceward/onceward/internal/task"
)

// Notice says when a task is next due for a run and for a webhook delivery.
type Notice struct {
	Key task.Key
	Due task.Due
}

// Announce sends the wake-ups for notices, without reading a task. It leaves to the sweep what is due later than a queue
// can wait. It returns the place of the first notice whose wake-ups may not have been sent, or -1.
func (e *Engine) Announce(ctx context.Context, notices []Notice) (firstFailed int) {
	horizon, near := e.Store.Time().Add(MaxWakeupDelay), make([]Notice, len(notices))
	for i, n := range notices {
		near[i] = Notice{n.Key, dueBy(n.Due, horizon)}
	}
	for i, sent := range e.enqueue(ctx, near) {
		if sent != near[i].Due {
			return i
		}
	}
	return -1
}

// dueBy drops the work that is due after horizon.
func dueBy(d task.Due, horizon task.Time) task.Due {
	if d.Run > horizon {
		d.Run = 0
	}
	if d.Deliver > horizon {
		d.Deliver = 0
	}
	return d
}

// enqueue returns, for each notice, the part whose wake-ups were sent. The two queues are sent to side by side,
// so that a fault of one does not use up the other's time.
func (e *Engine) enqueue(ctx context.Context, notices []Notice) []task.Due {
	sent := make([]task.Due, len(notices))
	for i, n := range notices {
		sent[i] = n.Due
	}
	now := e.Store.Time()
	sendTo := func(name string, queue Queue, field func(*task.Due) *task.Time) {
		var batch []Wakeup
		var places []int
		for i, n := range notices {
			if at := *field(&n.Due); at != 0 {
				batch = append(batch, Wakeup{Key: n.Key, Delay: max(at, now).Sub(now)})
				places = append(places, i)
			}
		}
		if len(batch) == 0 {
			return
		}
		failures := queue.Send(ctx, batch)
		for _, f := range failures {
			*field(&sent[places[f.Index]]) = 0
		}
		if len(failures) > 0 {
			e.Log.ErrorContext(ctx, "wake-ups not sent", "queue", name, "count", len(failures), "error", failures[0].Err)
		}
	}
	var both sync.WaitGroup
	both.Go(func() { sendTo("run", e.Runs, func(d *task.Due) *task.Time { return &d.Run }) })
	both.Go(func() { sendTo("delivery", e.Deliveries, func(d *task.Due) *task.Time { return &d.Deliver }) })
	both.Wait()
	return sent
}
