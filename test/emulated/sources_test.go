//go:build linux

package emulated

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/lambda"
)

func TestFilterPassesOnlyTheLeafThatItNames(t *testing.T) {
	for pattern, want := range map[string]bool{
		`{"dynamodb": {"NewImage": {"wakeRun": {"N": [{"exists": true}]}}}}`:                                 true,
		`{"dynamodb": {"NewImage": {"wakeRun": {"S": [{"exists": true}]}}}}`:                                 false,
		`{"dynamodb": {"NewImage": {"wakeRun": [{"exists": true}]}}}`:                                        false,
		`{"dynamodb": {"NewImage": {"wakeRun": {"N": [{"exists": true}]}, "x": {"N": [{"exists": true}]}}}}`: false,
	} {
		var r events.DynamoDBEventRecord
		r.Change.NewImage = map[string]events.DynamoDBAttributeValue{"wakeRun": events.NewNumberAttribute("1")}
		if got := passes([]filter{must(parseFilter(json.RawMessage(pattern)))}, r); got != want {
			t.Errorf("%s gave %t", pattern, got)
		}
	}
	if _, err := parseFilter(json.RawMessage(`{"eventName": ["INSERT"]}`)); err == nil {
		t.Error("an unknown rule was taken")
	}
}

func TestQueueHidesAFailedMessageAndGivesItUp(t *testing.T) {
	q := &queue{batchSize: 2, maxReceives: 2, visibility: time.Hour, invoke: func(context.Context, json.RawMessage) (lambda.BatchReply, error) {
		return lambda.BatchReply{BatchItemFailures: []lambda.BatchFailure{{ItemIdentifier: "bad"}}}, nil
	}}
	start := time.Now()
	for _, m := range []message{{id: "delayed", visibleAt: start.Add(time.Minute)}, {id: "bad"}, {id: "good"}, {id: "third"}} {
		q.add(m)
	}
	for _, step := range []struct {
		after time.Duration
		want  string
	}{{0, "bad good "}, {0, "third "}, {0, ""}, {time.Minute, "delayed "}, {time.Hour, "bad "}, {3 * time.Hour, ""}} {
		batch, got := q.receive(start.Add(step.after)), ""
		for _, m := range batch {
			got += m.id + " "
		}
		if err := q.deliver(t.Context(), batch); err != nil || got != step.want {
			t.Errorf("after %s the batch was %q, not %q (%v)", step.after, got, step.want, err)
		}
	}
}
