//go:build linux

package emulated

import (
	"encoding/json"
	"testing"

	"github.com/aws/aws-lambda-go/events"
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
