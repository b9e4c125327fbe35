package ddb

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

var someKey = task.Key{Caller: "a#%", ID: "t#1"}

// Stored items depend on these values, so changing one needs a new format.
func TestKeysAreStable(t *testing.T) {
	got := fmt.Sprintln(TaskPK(someKey), PageSK(12), NoteSK("n"), ListKey(someKey.Caller, 255), Shard(someKey), Seconds(1000), Seconds(1001))
	if want := "task#a%23%25#t#1 page#0000000012 note#n a%23%25#80000000000000ff 1 1 2\n"; got != want {
		t.Fatalf("got %swant %s", got, want)
	}
}

func TestWakeups(t *testing.T) {
	owed := task.Due{Run: 5, Deliver: 7}
	wire, err := json.Marshal(StreamRecord(store.HeadItem{Key: someKey, Wake: owed}, false, "1"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		old, new string
		want     task.Due
		fault    string
	}{
		{want: owed},
		{old: "MODIFY", new: "INSERT", want: owed},
		{old: "wakeRun", new: "other", want: task.Due{Deliver: 7}},
		{old: "MODIFY", new: "REMOVE"},
		{old: `"head"`, new: `"page#0000000000"`},
		{old: "task#", new: "once#"},
		{old: "MODIFY", new: "", fault: "unknown event"},
		{old: `"Keys"`, new: `"Other"`, fault: "attribute pk"},
		{old: `{"S":"head"}`, new: `{"NULL":true}`, fault: "attribute sk"},
		{old: `"NewImage"`, new: `"OldImage"`, fault: "attribute format"},
		{old: `"format":{"N":"1"}`, new: `"format":{"N":"2"}`, fault: store.ErrFormat.Error()},
		{old: `{"N":"5"}`, new: `{"S":"5"}`, fault: "attribute wakeRun"},
		{old: `{"N":"7"}`, new: `{"N":"7.5"}`, fault: "attribute wakeDeliver"},
		{old: "%25", new: "%", fault: "not the partition key"},
		{old: "#t#1", new: "", fault: "not the partition key"},
	} {
		var record events.DynamoDBEventRecord
		if err := json.Unmarshal([]byte(strings.ReplaceAll(string(wire), c.old, c.new)), &record); err != nil {
			t.Fatal(err)
		}
		key, due, err := Wakeups(record)
		if due != c.want || (key == someKey) != (c.want != task.Due{}) || (err == nil) != (c.fault == "") || !strings.Contains(fmt.Sprint(err), c.fault) {
			t.Errorf("%+v: got %v, %v, %v", c, key, due, err)
		}
	}
}
