//go:build linux

package emulated

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/uuid"

	"github.com/onceward/onceward/internal/lambda"
)

// queue stands in for an SQS queue and its event source.
type queue struct {
	arn                    string
	invoke                 lambda.WorkerFunc
	batchSize, maxReceives int
	visibility             time.Duration
	// slots holds a value for each invocation under way.
	slots chan struct{}

	mu   sync.Mutex
	held []message
}

type message struct {
	id, body  string
	visibleAt time.Time
	receives  int
}

func (q *queue) add(m message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held = append(q.held, m)
}

// visible counts the messages that wait for a slot.
func (q *queue) visible(now time.Time) (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.held {
		if !m.visibleAt.After(now) {
			n++
		}
	}
	return n
}

func (q *queue) receive(now time.Time) (batch []message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held = slices.DeleteFunc(q.held, func(m message) bool {
		if len(batch) == q.batchSize || m.visibleAt.After(now) {
			return false
		}
		m.visibleAt, m.receives = now.Add(q.visibility), m.receives+1
		batch = append(batch, m)
		return true
	})
	return batch
}

// dispatch starts an invocation for each batch that is visible, while there are slots. Only one goroutine calls it.
func (q *queue) dispatch(ctx context.Context, running *sync.WaitGroup, failed func(error)) {
	for len(q.slots) < cap(q.slots) {
		batch := q.receive(time.Now())
		if len(batch) == 0 {
			return
		}
		q.slots <- struct{}{}
		running.Go(func() {
			if err := q.deliver(ctx, batch); err != nil {
				failed(err)
			}
			<-q.slots
		})
	}
}

// deliver puts back the messages that failed, still hidden, unless they have become dead letters.
func (q *queue) deliver(ctx context.Context, batch []message) error {
	var e events.SQSEvent
	for _, m := range batch {
		e.Records = append(e.Records, events.SQSMessage{
			MessageId: m.id, ReceiptHandle: uuid.NewString(), Body: m.body, EventSource: "aws:sqs", EventSourceARN: q.arn, AWSRegion: region,
			Attributes: map[string]string{"ApproximateReceiveCount": strconv.Itoa(m.receives)},
		})
	}
	event, err := json.Marshal(e)
	if err != nil {
		return err
	}
	reply, err := q.invoke(ctx, event)
	for _, m := range batch {
		failed := err != nil || slices.Contains(reply.BatchItemFailures, lambda.BatchFailure{ItemIdentifier: m.id})
		if failed && m.receives < q.maxReceives {
			q.add(m)
		}
	}
	return err
}
