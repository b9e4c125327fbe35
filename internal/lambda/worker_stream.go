package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store/ddb"
)

// streamLimit bounds how long a batch blocks its shard.
const streamLimit = 30 * time.Second

// stream turns records into wake-ups. It reads no task and runs none.
func (w *Events) stream(ctx context.Context, records []json.RawMessage) []BatchFailure {
	ctx, cancel := context.WithTimeout(ctx, streamLimit)
	defer cancel()

	var calls []call
	var sequences []string
	horizon := w.Store.Time().Add(engine.MaxWakeupDelay)
	for _, raw := range records {
		c, sequence, err := readRecord(raw)
		if err != nil {
			// It would be as malformed on every retry, and the sweep finds what its task is owed.
			w.Log.ErrorContext(ctx, "stream record skipped", "error", err)
			continue
		}
		c.debts = within(c.debts, horizon)
		calls, sequences = append(calls, c), append(sequences, sequence)
	}
	for i, sent := range w.send(ctx, calls) {
		if sent != calls[i].debts {
			// Lambda starts again from the lowest number that is reported, so one is enough.
			return []BatchFailure{{sequences[i]}}
		}
	}
	return nil
}

func readRecord(raw json.RawMessage) (c call, sequence string, err error) {
	// aws-lambda-go's decoder panics on some attribute values of the wrong type.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("decode stream record: %v", p)
		}
	}()
	var record events.DynamoDBEventRecord
	if err := json.Unmarshal(raw, &record); err != nil {
		return c, "", fmt.Errorf("decode stream record: %w", err)
	}
	if record.Change.SequenceNumber == "" {
		return c, "", errors.New("the stream record has no sequence number")
	}
	c.key, c.debts, err = ddb.Wakeups(record)
	return c, record.Change.SequenceNumber, err
}
