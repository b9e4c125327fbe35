package template_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

// deployedTable returns the request that CloudFormation would make of the template's table, less the
// protection that would keep a test from deleting it.
func deployedTable(t *testing.T, name string) *dynamodb.CreateTableInput {
	t.Helper()
	table := properties[dynamodb.CreateTableInput](t, load(t, nil), "Table")
	if table.StreamSpecification == nil {
		t.Fatal("the table has no stream")
	}
	table.TableName, table.StreamSpecification.StreamEnabled = &name, aws.Bool(true)
	table.DeletionProtectionEnabled = nil
	return &table
}

func TestTableIsTheSchema(t *testing.T) {
	indented := func(table *dynamodb.CreateTableInput) string {
		text, err := json.MarshalIndent(table, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	equal(t, "table", indented(deployedTable(t, "t")), indented(ddb.TaskTable("t")))

	template := load(t, nil)
	type ttl struct {
		AttributeName string
		Enabled       bool
	}
	table := properties[struct {
		TimeToLiveSpecification          ttl
		PointInTimeRecoverySpecification struct{ PointInTimeRecoveryEnabled bool }
	}](t, template, "Table")
	equal(t, "TTL", table.TimeToLiveSpecification, ttl{ddb.TTL, true})
	equal(t, "point-in-time recovery", table.PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled, true)
	equal(t, "on deletion", template.Resources["Table"].DeletionPolicy, "Retain")
	equal(t, "on replacement", template.Resources["Table"].UpdateReplacePolicy, "Retain")
}

func TestStreamFilterPassesOnlyNewWork(t *testing.T) {
	key := task.Key{Caller: "acme", ID: "t-1"}
	head := func(version int64, wake task.Due) ddb.Item {
		return ddb.HeadItem(store.HeadItem{Key: key, Version: version, Fence: 1, State: "working", DueAt: 9000, Wake: wake})
	}
	writes := []struct {
		name   string
		item   ddb.Item // nil removes the head
		passes bool
	}{
		{"registration", head(1, task.Due{Run: 1000}), true},
		{"heartbeat after a wake", head(2, task.Due{}), false},
		{"page", ddb.PageItem(key, store.Page{Data: []byte("journal")}), false},
		{"note", ddb.NoteItem(key, store.Note{ID: "late"}), false},
		{"delivery", head(3, task.Due{Deliver: 2000}), true},
		{"run and delivery", head(4, task.Due{Run: 3000, Deliver: 3000}), true},
		{"removal of a head that woke", nil, false},
	}

	client, name := storetest.Client(t), storetest.TableName(t)
	created, err := client.CreateTable(t.Context(), deployedTable(t, name))
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range writes {
		if w.item == nil {
			_, err = client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: &name, Key: ddb.ItemKey(key, ddb.HeadSK)})
		} else {
			_, err = client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &name, Item: w.item})
		}
		if err != nil {
			t.Fatalf("%s: %v", w.name, err)
		}
	}

	filters := functions(t, load(t, nil))["WorkerFunction"].Events["Stream"].Properties.FilterCriteria.Filters
	for i, record := range readStream(t, created.TableDescription.LatestStreamArn, len(writes)) {
		event, err := json.Marshal(record)
		if err != nil {
			t.Fatal(err)
		}
		passes := slices.ContainsFunc(filters, func(f struct{ Pattern string }) bool { return matches(t, []byte(f.Pattern), event) })
		equal(t, writes[i].name+" passes", passes, writes[i].passes)
		_, due, err := ddb.Wakeups(record)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, writes[i].name+" passes just if the worker has a use for it", passes, due != task.Due{})
	}
}

// readStream returns the first n records of a new table's only shard.
func readStream(t *testing.T, arn *string, n int) (records []events.DynamoDBEventRecord) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := dynamodbstreams.NewFromConfig(ddblocal.Config(storetest.Endpoint(t)))
	stream, err := client.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: arn})
	if err != nil {
		t.Fatal(err)
	}
	start, err := client.GetShardIterator(ctx, &dynamodbstreams.GetShardIteratorInput{
		StreamArn: arn, ShardId: stream.StreamDescription.Shards[0].ShardId, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
	})
	if err != nil {
		t.Fatal(err)
	}
	for iterator := start.ShardIterator; len(records) < n; {
		page, err := client.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: iterator})
		if err != nil {
			t.Fatalf("after %d of %d records: %v", len(records), n, err)
		}
		for _, r := range page.Records {
			records = append(records, ddblocal.StreamRecord(r))
		}
		iterator = page.NextShardIterator
	}
	return records
}

// matches applies a Lambda event filter. It knows nesting and "exists", and fails the test on the rest.
func matches(t *testing.T, pattern, value json.RawMessage) bool {
	t.Helper()
	var inner, fields map[string]json.RawMessage
	isObject := json.Unmarshal(value, &inner) == nil
	if json.Unmarshal(pattern, &fields) == nil {
		for name, p := range fields {
			if !matches(t, p, inner[name]) {
				return false
			}
		}
		return true
	}
	var rules []struct{ Exists *bool }
	if err := json.Unmarshal(pattern, &rules); err != nil || len(rules) != 1 || rules[0].Exists == nil {
		t.Fatalf("%s is not valid JSON, or not a rule that this test knows", pattern)
	}
	// Lambda sees only leaves as existing.
	return *rules[0].Exists == (value != nil && !isObject)
}
