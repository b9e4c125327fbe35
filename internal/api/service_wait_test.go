package api_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

func TestAWaitEndsAtASignalOrElseAtAPoll(t *testing.T) {
	for _, signalled := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r, changed, stopped := testkit.NewRig(t, nil), make(chan struct{}, 1), false
			r.Service.Watch = func(task.Key) (<-chan struct{}, func()) { return changed, func() { stopped = true } }
			r.Send(agent.Text("go"))
			time.AfterFunc(time.Minute, func() {
				if _, err := r.Service.Cancel(t.Context(), testkit.Key); err != nil {
					t.Error(err)
				}
				if signalled {
					changed <- struct{}{}
				}
			})
			rec, start := r.Task(), time.Now()
			r.Service.Wait(t.Context(), rec)
			if late := time.Since(start) - time.Minute; rec.State != task.Canceled || (late == 0) != signalled || late > time.Second || !stopped {
				t.Errorf("signalled %t: the task is %s, %v late; the watch has stopped: %t", signalled, rec.State, late, stopped)
			}
		})
	}
}
