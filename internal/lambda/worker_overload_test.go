package lambda_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/store/embedded"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

// flood is a load of ten times what workers can take. Every wake-up uses a whole turn of a worker, although
// a repeated one costs only a read, so repeats hold up real work as much as they ever could.
type flood struct {
	// turns is how many wake-ups the workers take in a minute. Ten times as many tasks come in each of minutes.
	turns, minutes int
	noStream       bool
	// forgetful drops the sweep's writes, and with them its backoff.
	forgetful bool
}

func (load flood) tasks() int { return 10 * load.turns * load.minutes }

type queued struct{ task, readyAt int32 }

// flooded is a deployment under a flood, and its run queue. What it keeps for each task is allocated at
// the start, so the heap's growth is the product's.
type flooded struct {
	flood
	*testkit.Rig

	minute  int32
	records []events.DynamoDBEventRecord
	queue   []queued
	paid    []int
	woken   []int

	wakeups, largestBatch int
	sweeping              bool
	baseline, heap        int64
}

func (f *flooded) Send(_ context.Context, batch []engine.Wakeup) []engine.WakeupFailure {
	for _, w := range batch {
		n, _ := strconv.Atoi(w.Key.ID)
		f.queue = append(f.queue, queued{int32(n), f.minute + int32(math.Ceil(w.Delay.Minutes()))})
		f.woken[n]++
	}
	f.wakeups, f.largestBatch = f.wakeups+len(batch), max(f.largestBatch, len(batch))
	if f.sweeping && f.minute == 1 {
		f.weigh() // in the middle of a sweep that meets the whole backlog
	}
	return nil
}

func (f *flooded) weigh() { f.heap = max(f.heap, liveHeap()-f.baseline) }

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools give up their content at the second
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func handle[R any](f *flooded, records ...R) {
	event, err := json.Marshal(struct{ Records []R }{records})
	if err != nil {
		f.T.Fatal(err)
	}
	if reply, err := lambda.Worker(f.Engine, nil)(f.T.Context(), event); err != nil || len(reply.BatchItemFailures) > 0 {
		f.T.Fatalf("handle: %+v, %v", reply, err)
	}
}

// stream hands the worker the table's records, once there are at least that many.
func (f *flooded) stream(least int) {
	if len(f.records) >= least {
		handle(f, f.records...)
		f.records = nil
	}
}

func (f *flooded) sweep() {
	if f.forgetful {
		f.OnWrite(func(store.Write, func() error) error { return nil })
		defer f.OnWrite(nil)
	}
	f.sweeping = true
	if swept, err := f.Engine.Sweep(f.T.Context()); err != nil || swept.Failed > 0 || swept.Unfinished {
		f.T.Fatalf("sweep: %+v, %v", swept, err)
	}
	f.sweeping = false
}

func floodKey(n int) task.Key { return task.Key{Caller: "acme", ID: strconv.Itoa(n)} }

func (f *flooded) arrive() {
	for i := range 10 * f.turns {
		key := floodKey(int(f.minute)*10*f.turns + i)
		m := task.Message{Role: task.User, Parts: []task.Part{{Kind: task.TextPart, Text: strings.Repeat("x", 1<<10)}}}
		if _, err := f.Service.Send(f.T.Context(), api.Send{Caller: key.Caller, TaskID: key.ID, Dialect: task.V01, Message: m}); err != nil {
			f.T.Fatal(err)
		}
		f.stream(100)
	}
}

func (f *flooded) work() {
	for range f.turns {
		i := slices.IndexFunc(f.queue, func(q queued) bool { return q.readyAt <= f.minute })
		if i < 0 {
			return
		}
		body := engine.WakeupBody(floodKey(int(f.queue[i].task)))
		f.queue = slices.Delete(f.queue, i, i+1)
		handle(f, events.SQSMessage{EventSource: "aws:sqs", MessageId: "m", Body: body})
		f.stream(100)
	}
}

// drain plays the flood a minute at a time, until the queue and the due index are empty.
func (load flood) drain(t *testing.T) *flooded {
	n := load.tasks()
	f := &flooded{flood: load, queue: make([]queued, 0, 20*n), paid: make([]int, n), woken: make([]int, n)}
	file, err := embedded.Open(filepath.Join(t.TempDir(), "tasks"), embedded.Options{NoSync: true, OnWrite: func(head store.HeadItem, inserted bool) {
		if !f.noStream && !f.sweeping { // the sweep writes side by side, and its marks wake nobody
			f.records = append(f.records, ddb.StreamRecord(head, inserted, fmt.Sprint(head.Version)))
		} else if f.sweeping && head.Wake.Next() != 0 {
			t.Errorf("the sweep's mark on task %s causes a wake-up", head.Key.ID)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	pay := agent.Effect[int, int]{KeyTTL: 24 * time.Hour, Do: func(_ context.Context, _ agent.Key, n int) (int, error) {
		f.paid[n]++
		return n, nil
	}}
	f.Rig = testkit.NewRigOn(t, file, func(ctx context.Context, t agent.Task) error {
		n, _ := strconv.Atoi(t.ID)
		_, err := pay.Once(ctx, "pay", n)
		return err
	})
	f.Engine.Runs, f.Engine.Deliveries = f, f

	f.baseline = liveHeap()
	for owed := true; owed || len(f.queue) > 0; f.minute++ {
		if int(f.minute) > 200*f.minutes {
			t.Fatalf("after %d minutes work is still owed, with %d wake-ups queued", f.minute, len(f.queue))
		}
		f.sweep()
		if int(f.minute) < f.minutes {
			f.arrive()
		}
		f.stream(1)
		f.work()
		f.stream(1)
		f.Pass(time.Minute)
		due, _, err := file.Due(t.Context(), math.MaxInt64, "", 1)
		if err != nil {
			t.Fatal(err)
		}
		owed = len(due) > 0
	}
	f.weigh()
	for i := range n {
		if rec, err := f.Store.Head(t.Context(), floodKey(i)); err != nil || rec.State != task.Completed || f.paid[i] != 1 {
			t.Fatalf("task %d paid %d times and is %+v, %v", i, f.paid[i], rec, err)
		}
	}
	t.Logf("%+v: %d tasks, %.2f wake-ups each and %d at most, drained in %d minutes, live heap +%d KiB",
		load, n, f.each(), slices.Max(f.woken), f.minute, f.heap>>10)
	return f
}

func (f *flooded) each() float64 { return float64(f.wakeups) / float64(f.tasks()) }

// A task that waits for ten minutes is woken by the stream, and by the sweep in minutes 1, 2 and 5.
const mostInTenMinutes = 4

func TestOverloadGrowsNeitherWakeupsPerTaskNorMemory(t *testing.T) {
	flood{turns: 1, minutes: 1}.drain(t) // fills the encoders' caches
	small, large := flood{turns: 20, minutes: 1}.drain(t), flood{turns: 80, minutes: 1}.drain(t)
	if large.each() > small.each() || slices.Max(large.woken) > mostInTenMinutes {
		t.Errorf("wake-ups per task went from %.2f to %.2f, and one task had %d", small.each(), large.each(), slices.Max(large.woken))
	}
	if large.largestBatch > small.largestBatch {
		t.Errorf("the largest batch of wake-ups grew from %d to %d", small.largestBatch, large.largestBatch)
	}
	// A task holds over 1 KiB, so keeping one in five would show.
	if grown := (large.heap - small.heap) / int64(large.tasks()-small.tasks()); grown > 200 {
		t.Errorf("the live heap grew by %d bytes for each further task", grown)
	}
}

func TestOverloadDrainsWithoutTheStream(t *testing.T) {
	if f := (flood{turns: 15, minutes: 1, noStream: true}).drain(t); slices.Max(f.woken) > mostInTenMinutes {
		t.Errorf("a task had %d wake-ups", slices.Max(f.woken))
	}
}

// The sweep cannot tell a queued wake-up from a lost one, so it sends another each time a wait has doubled.
// Its backoff stops at 128 sweeps, so a longer wait adds one for each of those.
func TestLastingOverloadAddsAWakeupPerDoubling(t *testing.T) {
	short, long := flood{turns: 1, minutes: 4}.drain(t), flood{turns: 1, minutes: 16}.drain(t)
	if more := long.each() - short.each(); more > 3 {
		t.Errorf("four times the backlog took %.2f more wake-ups per task", more)
	}
}

func TestOverloadBoundNeedsTheSweepsBackoff(t *testing.T) {
	if f := (flood{turns: 2, minutes: 1, forgetful: true}).drain(t); f.each() <= mostInTenMinutes {
		t.Errorf("with no backoff there were only %.2f wake-ups per task, so the bound shows nothing", f.each())
	}
}
