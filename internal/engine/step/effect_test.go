package step

import (
	"testing"

	"github.com/onceward/onceward/internal/task"
)

func TestADownstreamKeyDependsOnEachOfItsParts(t *testing.T) {
	base := Key("live", task.Key{Caller: "ann", ID: "t-1"}, "pay")
	for part, key := range map[string]string{
		"namespace":       Key("staging", task.Key{Caller: "ann", ID: "t-1"}, "pay"),
		"caller":          Key("live", task.Key{Caller: "bob", ID: "t-1"}, "pay"),
		"task ID":         Key("live", task.Key{Caller: "ann", ID: "t-2"}, "pay"),
		"name":            Key("live", task.Key{Caller: "ann", ID: "t-1"}, "refund"),
		"border of parts": Key("live", task.Key{Caller: "annt", ID: "-1"}, "pay"),
	} {
		if key == base {
			t.Errorf("another %s gives the same key", part)
		}
	}
}
