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
func (w worker) stream(ctx context.Context, records []json.RawMessage) []BatchFailure {
	ctx, cancel := context.WithTimeout(ctx, streamLimit)
	defer cancel()

	var notices []engine.Notice
	var sequences []string
	for _, raw := range records {
		n, sequence, err := readRecord(raw)
		if err != nil {
			// It would be as malformed on every retry, and the sweep finds its task.
			w.Log.ErrorContext(ctx, "stream record skipped", "error", err)
			continue
		}
		notices, sequences = append(notices, n), append(sequences, sequence)
	}
	if i := w.Announce(ctx, notices); i >= 0 {
		// Lambda starts again from the lowest number that is reported, so one is enough.
		return []BatchFailure{{sequences[i]}}
	}
	return nil
}

func readRecord(raw json.RawMessage) (n engine.Notice, sequence string, err error) {
	// aws-lambda-go's decoder panics on some attribute values of the wrong type.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("decode stream record: %v", p)
		}
	}()
	var record events.DynamoDBEventRecord
	if err := json.Unmarshal(raw, &record); err != nil {
		return n, "", fmt.Errorf("decode stream record: %w", err)
	}
	if record.Change.SequenceNumber == "" {
		return n, "", errors.New("the stream record has no sequence number")
	}
	n.Key, n.Due, err = ddb.Wakeups(record)
	return n, record.Change.SequenceNumber, err
}
