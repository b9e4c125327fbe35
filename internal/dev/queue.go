package dev

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/uuid"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/store"
)

const (
	// concurrency is the most that the template allows.
	concurrency = 1000
	// maxHeld bounds a queue's memory. What it refuses stays due, for the sweep.
	maxHeld = 50_000
)

var (
	errFull     = errors.New("the queue is full")
	errReported = errors.New("the function reported the wake-up as failed")
)

// queue stands in for an SQS queue and its event source. Each wake-up has a goroutine and an invocation
// of its own, so a slow task delays no other.
type queue struct {
	stack *Stack
	name  QueueName
	// consumer is set before the first Send. With none, wake-ups are dropped and their tasks stay due.
	consumer lambda.WorkerFunc
	slots    chan struct{}
	held     atomic.Int64
}

func newQueue(s *Stack, name QueueName) *queue {
	return &queue{stack: s, name: name, slots: make(chan struct{}, concurrency)}
}

// Send implements engine.Queue. Once the stack is closing it loses wake-ups, as it does those that it holds.
func (q *queue) Send(_ context.Context, batch []engine.Wakeup) (failures []engine.WakeupFailure) {
	if q.held.Load() >= maxHeld {
		for i := range batch {
			failures = append(failures, engine.WakeupFailure{Index: i, Err: errFull})
		}
		return failures
	}
	if hook := q.stack.config.Wakeups; hook != nil {
		batch = hook(q.name, batch)
	}
	if q.consumer == nil {
		return nil
	}
	for _, w := range batch {
		q.held.Add(1)
		q.stack.spawn(func() {
			defer q.held.Add(-1)
			q.hold(w)
		})
	}
	return nil
}

// hold keeps a wake-up until it has been handled, or has failed as often as the template allows.
func (q *queue) hold(w engine.Wakeup) {
	ctx, message := q.stack.ctx, newMessage(q.name, engine.WakeupBody(w.Key))
	delay := min(w.Delay, engine.MaxWakeupDelay)
	for receives := 1; store.Sleep(ctx, delay) == nil; receives++ {
		select {
		case q.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		err := q.receive(ctx, q.consumer, message, receives)
		<-q.slots
		if err == nil || ctx.Err() != nil {
			return
		}
		if receives == maxReceives {
			q.stack.config.Log.Error("wake-up given up; the sweep will find its task",
				"queue", q.name, "caller", w.Key.Caller, "task", w.Key.ID, "error", err)
			return
		}
		delay = q.stack.config.Redelivery
	}
}

func newMessage(queue QueueName, body string) events.SQSMessage {
	return events.SQSMessage{
		MessageId: uuid.NewString(), Body: body,
		Attributes:  map[string]string{"SentTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10)},
		EventSource: "aws:sqs", EventSourceARN: localARN("sqs", string(queue)), AWSRegion: region,
	}
}

func (q *queue) receive(ctx context.Context, f lambda.WorkerFunc, m events.SQSMessage, count int) error {
	m.ReceiptHandle, m.Attributes["ApproximateReceiveCount"] = uuid.NewString(), strconv.Itoa(count)
	event, err := json.Marshal(events.SQSEvent{Records: []events.SQSMessage{m}})
	if err != nil {
		return err
	}
	function := "worker"
	if q.name == DeliveryQueue {
		function = "webhook"
	}
	reply, err := q.stack.invoke(ctx, function, f, event)
	if err == nil && len(reply.BatchItemFailures) > 0 {
		return errReported
	}
	return err
}
