package lambda

import (
	"context"
	"sync"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/task"
)

// call is the wake-ups for one task: one for each debt that is set.
type call struct {
	key   task.Key
	debts task.Due
}

// within drops the debts that fall due after horizon.
func within(d task.Due, horizon task.Time) task.Due {
	if d.Run > horizon {
		d.Run = 0
	}
	if d.Deliver > horizon {
		d.Deliver = 0
	}
	return d
}

// send returns, for each call, the debts whose wake-ups were sent. The two queues are sent to side by side,
// so that a fault of one does not use up the other's time.
func (w *Events) send(ctx context.Context, calls []call) []task.Due {
	sent := make([]task.Due, len(calls))
	for i, c := range calls {
		sent[i] = c.debts
	}
	now := w.Store.Time()
	sendTo := func(name string, queue engine.Queue, debt func(*task.Due) *task.Time) {
		var batch []engine.Wakeup
		var places []int
		for i, c := range calls {
			if at := *debt(&c.debts); at != 0 {
				batch = append(batch, engine.Wakeup{Key: c.key, Delay: max(at, now).Sub(now)})
				places = append(places, i)
			}
		}
		if len(batch) == 0 {
			return
		}
		failures := queue.Send(ctx, batch)
		for _, f := range failures {
			*debt(&sent[places[f.Index]]) = 0
		}
		if len(failures) > 0 {
			w.Log.ErrorContext(ctx, "wake-ups not sent", "queue", name, "count", len(failures), "error", failures[0].Err)
		}
	}
	var both sync.WaitGroup
	both.Go(func() { sendTo("run", w.Runs, func(d *task.Due) *task.Time { return &d.Run }) })
	both.Go(func() { sendTo("delivery", w.Deliveries, func(d *task.Due) *task.Time { return &d.Deliver }) })
	both.Wait()
	return sent
}
