package dev

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/uuid"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/lambda"
)

// maxHeld bounds a queue's memory. What it refuses stays due, for the sweep.
const maxHeld = 50_000

var errFull = errors.New("the queue is full")

// QueueSource holds the settings of an SQS queue and of its event source.
type QueueSource struct {
	Name                                string
	Invoke                              lambda.WorkerFunc
	BatchSize, Concurrency, MaxReceives int
	// Visibility is how long after its receipt a message that has failed comes again.
	Visibility time.Duration
	Log        *slog.Logger
}

// Queue stands in for an SQS queue and its event source. It is safe for concurrent use.
type Queue struct {
	QueueSource
	// visible has room for all that the queue holds, and slots has a value for each invocation under way.
	visible chan message
	slots   chan struct{}
	held    atomic.Int64
}

type message struct {
	id, body string
	receives int
}

// NewQueue returns a queue that keeps its messages until Run is called.
func NewQueue(s QueueSource) *Queue {
	return &Queue{QueueSource: s, visible: make(chan message, maxHeld), slots: make(chan struct{}, s.Concurrency)}
}

// Send implements engine.Queue.
func (q *Queue) Send(_ context.Context, batch []engine.Wakeup) (failures []engine.WakeupFailure) {
	for i, w := range batch {
		if err := q.Add(engine.WakeupBody(w.Key), w.Delay); err != nil {
			failures = append(failures, engine.WakeupFailure{Index: i, Err: err})
		}
	}
	return failures
}

// Add takes a message, unless the queue is full.
func (q *Queue) Add(body string, delay time.Duration) error {
	if q.held.Add(1) > maxHeld {
		q.held.Add(-1)
		return errFull
	}
	q.hide(message{id: uuid.NewString(), body: body}, delay)
	return nil
}

func (q *Queue) hide(m message, d time.Duration) { time.AfterFunc(d, func() { q.visible <- m }) }

// Backlog counts the messages that wait for an invocation.
func (q *Queue) Backlog() int { return len(q.visible) }

// Run starts an invocation for each batch of visible messages. It returns when ctx and all the invocations have ended.
func (q *Queue) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		var batch []message
		select {
		case m := <-q.visible:
			batch = append(batch, m)
		case <-ctx.Done():
			return
		}
		select {
		case q.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		for len(batch) < q.BatchSize && len(q.visible) > 0 {
			batch = append(batch, <-q.visible)
		}
		running.Go(func() {
			q.deliver(ctx, batch)
			<-q.slots
		})
	}
}

// deliver puts back the messages that fail, unless they have failed too often.
func (q *Queue) deliver(ctx context.Context, batch []message) {
	again := time.Now().Add(q.Visibility)
	reply, err := q.invoke(ctx, batch)
	for _, m := range batch {
		failed := ctx.Err() == nil && (err != nil || slices.Contains(reply.BatchItemFailures, lambda.BatchFailure{ItemIdentifier: m.id}))
		if m.receives++; failed && m.receives < q.MaxReceives {
			q.hide(m, time.Until(again))
			continue
		}
		if q.held.Add(-1); failed {
			key, _ := engine.ParseWakeup(m.body) // it is only for the log
			q.Log.Error("wake-up given up; the sweep will find its task", "queue", q.Name, "caller", key.Caller, "task", key.ID, "error", err)
		}
	}
}

func (q *Queue) invoke(ctx context.Context, batch []message) (lambda.BatchReply, error) {
	var e events.SQSEvent
	for _, m := range batch {
		e.Records = append(e.Records, events.SQSMessage{
			MessageId: m.id, ReceiptHandle: uuid.NewString(), Body: m.body,
			Attributes:  map[string]string{"ApproximateReceiveCount": strconv.Itoa(m.receives + 1)},
			EventSource: "aws:sqs", EventSourceARN: localARN("sqs", q.Name), AWSRegion: region,
		})
	}
	event, err := json.Marshal(e)
	if err != nil {
		return lambda.BatchReply{}, err
	}
	return q.Invoke(ctx, event)
}
