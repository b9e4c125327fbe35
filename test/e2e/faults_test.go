package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
)

const small = "refund 12.00 for order A-1"

func TestRacingDuplicatesMakeOneTaskAndOneRun(t *testing.T) {
	w := newWorld(t, nil)
	replicas := []*replica{w.replica(dev.Config{}), w.replica(dev.Config{})}
	var fresh, replayed atomic.Int64
	var racers sync.WaitGroup
	start := make(chan struct{})
	for i := range 200 {
		racers.Go(func() {
			<-start
			switch r := replicas[i%2].send("t-1", small); {
			case r.Result.ID != "t-1":
				t.Errorf("racer %d: %+v", i, r.Error)
			case r.Result.Metadata.Onceward.Replayed:
				replayed.Add(1)
			default:
				fresh.Add(1)
			}
		})
	}
	close(start)
	racers.Wait()
	head := w.reaches("t-1", task.Completed)
	if fresh.Load() != 1 || replayed.Load() != 199 || w.runsOf("t-1") != 1 || head.Fence != 1 || len(w.paid()) != 1 {
		t.Errorf("%d new, %d replayed, %d runs, fence %d, %d payments", fresh.Load(), replayed.Load(), w.runsOf("t-1"), head.Fence, len(w.paid()))
	}
}

// Each write of the story, in turn, meets each fault once.
func TestEachWriteSurvivesEachFault(t *testing.T) {
	// Register, claim, ask, the registration from whose failure the answer learns the task, answer, claim, pay, finish.
	const writes = 8
	faults := map[string]func(storetest.Request) storetest.Fault{
		"lost reply": func(storetest.Request) storetest.Fault { return storetest.LoseReply() },
		"throttle": func(storetest.Request) storetest.Fault {
			return storetest.Fail("ProvisionedThroughputExceededException")
		},
		"conflict": func(r storetest.Request) storetest.Fault {
			if len(r.Parts) > 0 {
				return storetest.Cancel("TransactionConflict", "None")
			}
			return storetest.Fail("TransactionConflictException")
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			r := w.idle(dev.Config{})
			worker := w.idle(dev.Config{})
			for victim := 1; victim <= writes; victim++ {
				id, seen := fmt.Sprint("t-", victim), 0
				w.tap.Reset()
				w.tap.Inject(func(req storetest.Request) storetest.Fault {
					if req.IsWrite() {
						if seen++; seen == victim {
							return fault(req)
						}
					}
					return nil
				})
				for _, text := range []string{"refund 250.00 for order A-1", "approve"} {
					r.send(id, text).wantTask(t, false)
					if err := worker.Wake(t.Context(), key(id)); err != nil {
						t.Fatal(err)
					}
				}
				got := r.get(id).Result
				if n := w.tap.Count("PutItem", "TransactWriteItems"); n != writes+1 {
					t.Errorf("write %d: %d write requests, want one more than without the fault", victim, n)
				}
				if meta := got.Metadata.Onceward; got.Status.State != task.Completed || meta.Seq != 6 || meta.Fence != 2 || w.runsOf(id) != 2 || len(w.paid()) != victim {
					t.Errorf("write %d: %+v after %d runs and %d payments", victim, got, w.runsOf(id), len(w.paid()))
				}
			}
		})
	}
}

func TestACancelThatLosesItsReplySucceeds(t *testing.T) {
	w := newWorld(t, nil)
	r := w.idle(dev.Config{})
	r.send("t-1", small)
	w.tap.Inject(storetest.Once(storetest.Request.IsWrite, storetest.LoseReply()))
	if got := r.call("tasks/cancel", `{"id":"t-1"}`).Result; got.Status.State != task.Canceled || got.Metadata.Onceward.Seq != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestAStoreFaultIsNeverAFalseSuccess(t *testing.T) {
	w := newWorld(t, nil)
	r := w.idle(dev.Config{})
	w.tap.Inject(func(storetest.Request) storetest.Fault { return storetest.Fail("AccessDeniedException") })
	got := r.send("t-1", small)
	got.wantRefusal(t, -32603, task.Unavailable, "")
	if got.HTTP != http.StatusServiceUnavailable || got.Header.Get("Retry-After") == "" || strings.Contains(got.Error.Message, "Exception") {
		t.Errorf("HTTP %d, Retry-After %q: %s", got.HTTP, got.Header.Get("Retry-After"), got.Error.Message)
	}
	w.tap.Inject(nil)
	r.send("t-1", small).wantTask(t, false)
}

// lossy is a queue that loses what it is sent while deaf is set.
type lossy struct {
	engine.Queue
	deaf *atomic.Bool
}

func (q lossy) Send(ctx context.Context, batch []engine.Wakeup) []engine.WakeupFailure {
	if q.deaf.Load() {
		return nil
	}
	return q.Queue.Send(ctx, batch)
}

func TestWithEveryRecordAndWakeupLostTheSweepFinishesTheWork(t *testing.T) {
	w := newWorld(t, nil)
	var deaf atomic.Bool
	r := w.idle(dev.Config{})
	r.Engine.Runs = lossy{r.Engine.Runs, &deaf}
	sweep := func() {
		if err := r.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	const tasks = 20
	for _, phase := range []struct {
		text string
		want task.State
	}{{"refund 250.00 for order A-1", task.InputRequired}, {"approve", task.Completed}} {
		for i := range tasks {
			r.send(fmt.Sprint("t-", i), phase.text).wantTask(t, false)
		}
		// Even the sweep's own first wake-ups are lost.
		deaf.Store(true)
		sweep()
		deaf.Store(false)
		w.pass(5 * time.Minute)
		sweep()
		for i := range tasks {
			w.reaches(fmt.Sprint("t-", i), phase.want)
		}
	}
	if len(w.paid()) != tasks {
		t.Errorf("%d payments for %d tasks", len(w.paid()), tasks)
	}
}

func TestAPoisonRecordHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, nil)
	r := w.idle(dev.Config{})
	worker := r.Worker
	r.Worker = func(ctx context.Context, event json.RawMessage) (lambda.BatchReply, error) {
		var e events.DynamoDBEvent
		if json.Unmarshal(event, &e) != nil || e.Records[0].EventSource != "aws:dynamodb" {
			return worker(ctx, event)
		}
		poison := events.DynamoDBEventRecord{EventName: "MODIFY", EventSource: "aws:dynamodb", Change: events.DynamoDBStreamRecord{
			SequenceNumber: "1", Keys: e.Records[0].Change.Keys,
			NewImage: map[string]events.DynamoDBAttributeValue{ddb.WakeRun: events.NewStringAttribute("soon")},
		}}
		poisoned, err := json.Marshal(events.DynamoDBEvent{Records: slices.Insert(e.Records, 0, poison)})
		if err != nil {
			t.Error(err)
		}
		return worker(ctx, poisoned)
	}
	r.follow()
	for i := range 3 {
		r.send(fmt.Sprint("t-", i), small)
		w.reaches(fmt.Sprint("t-", i), task.Completed)
	}
}

func TestASlowTaskDelaysNoOther(t *testing.T) {
	release := make(chan struct{})
	w := newWorld(t, func(ctx context.Context, t agent.Task) error {
		if t.ID == "slow" {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return nil
	})
	r := w.replica(dev.Config{})
	r.send("slow", "go")
	w.reaches("slow", task.Working)
	for i := range 5 {
		r.send(fmt.Sprint("quick-", i), "go")
		w.reaches(fmt.Sprint("quick-", i), task.Completed)
	}
	r.send("slow", "more").wantRefusal(t, -32004, task.Busy, task.Working)
	close(release)
	w.reaches("slow", task.Completed)
}
