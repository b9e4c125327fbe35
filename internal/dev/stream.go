package dev

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
)

const streamBackoff = 20 * time.Millisecond

// takeRecords does the work of the stream's event source: it filters, batches and retries.
func (s *Stack) takeRecords(records []events.DynamoDBEventRecord) {
	records = slices.DeleteFunc(records, func(r events.DynamoDBEventRecord) bool { return !passesFilter(r) })
	StreamSource{Invoke: s.invokeWorker, BatchSize: streamBatch, Retries: streamRetries, Log: s.config.Log}.Take(s.ctx, records)
}

// passesFilter is the template's FilterCriteria.
func passesFilter(r events.DynamoDBEventRecord) bool {
	image := r.Change.NewImage
	return image[ddb.WakeRun].DataType() == events.DataTypeNumber || image[ddb.WakeDeliver].DataType() == events.DataTypeNumber
}

// StreamSource hands a stream's records to a function, as an event source that bisects and takes partial replies does.
type StreamSource struct {
	Invoke             lambda.WorkerFunc
	BatchSize, Retries int
	Log                *slog.Logger
}

// Take returns when each record has been handled or given up, or ctx has ended.
func (s StreamSource) Take(ctx context.Context, records []events.DynamoDBEventRecord) {
	for batch := range slices.Chunk(records, s.BatchSize) {
		s.deliverRecords(ctx, batch)
	}
}

// deliverRecords starts again from the first record that failed, and halves a batch that fails whole.
// A record that keeps failing is given up alone: the sweep finds the work that is due on its task.
func (s StreamSource) deliverRecords(ctx context.Context, batch []events.DynamoDBEventRecord) {
	for retries := 0; len(batch) > 0 && ctx.Err() == nil; {
		done, err := s.invokeWithRecords(ctx, batch)
		if err != nil && len(batch) > 1 {
			s.deliverRecords(ctx, batch[:len(batch)/2])
			s.deliverRecords(ctx, batch[len(batch)/2:])
			return
		}
		if done > 0 {
			batch, retries = batch[done:], 0
		}
		switch {
		case len(batch) == 0:
		case retries == s.Retries:
			s.Log.Error("stream record given up", "sequence", batch[0].Change.SequenceNumber, "error", err)
			batch, retries = batch[1:], 0
		default:
			_ = store.Sleep(ctx, streamBackoff<<retries)
			retries++
		}
	}
}

// invokeWithRecords returns how many records, from the first, need not be delivered again.
func (s StreamSource) invokeWithRecords(ctx context.Context, batch []events.DynamoDBEventRecord) (done int, err error) {
	event, err := json.Marshal(events.DynamoDBEvent{Records: batch})
	if err != nil {
		return 0, err
	}
	reply, err := s.Invoke(ctx, event)
	if err != nil {
		return 0, err
	}
	done = len(batch)
	for _, failure := range reply.BatchItemFailures {
		// A number that is not in the batch fails all of it.
		done = min(done, max(0, slices.IndexFunc(batch, func(r events.DynamoDBEventRecord) bool {
			return r.Change.SequenceNumber == failure.ItemIdentifier
		})))
	}
	return done, nil
}
