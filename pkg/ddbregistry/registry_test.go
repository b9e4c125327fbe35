package ddbregistry

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"testing"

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

func TestMain(m *testing.M) { storetest.Main(m) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a registry whose requests pass a tap, and a client for its table whose requests do not.
type fixture struct {
	store.Registry
	t      *testing.T
	tap    *storetest.Tap
	client *dynamodb.Client
	table  string
}

func newFixture(t *testing.T) fixture {
	f := fixture{t: t, tap: &storetest.Tap{}, client: storetest.Client(t), table: storetest.TableName(t)}
	ok(t, CreateTable(t.Context(), f.client, f.table))
	f.Registry = store.RegistryOf(New(storetest.Client(t, f.tap.Install), f.table))
	return f
}

// sent checks the operations since it was last called.
func (f fixture) sent(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.tap.Requests() {
		got = append(got, r.Operation)
	}
	if f.tap.Reset(); !slices.Equal(got, want) {
		f.t.Fatalf("sent %v, want %v", got, want)
	}
}

func (f fixture) item(key ddb.Item) ddb.Item {
	out, err := f.client.GetItem(f.t.Context(), &dynamodb.GetItemInput{TableName: &f.table, Key: key, ConsistentRead: aws.Bool(true)})
	ok(f.t, err)
	return out.Item
}

// write returns a version of the task "t", with n pages.
func write(version int64, n int) store.Write {
	w := store.Write{Head: storetest.Head("t", version)}
	for i := range n {
		w.Pages = append(w.Pages, store.Page{Number: i, Data: []byte{byte(i)}})
	}
	return w
}

var theKey = write(1, 0).Head.Key

func TestContract(t *testing.T) {
	storetest.RunContract(t, func(t *testing.T) store.Registry { return newFixture(t).Registry })
}

func TestRequestCounts(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	ok(t, f.Create(ctx, write(1, 0)))
	f.sent("PutItem")
	wantConflict(t, f.Create(ctx, write(1, 0)), 1)
	f.sent("PutItem")
	ok(t, f.Commit(ctx, write(2, 0), store.Condition{Version: 1, Fence: 1}))
	f.sent("PutItem")
	ok(t, f.Commit(ctx, write(3, 3), store.Condition{Version: 2}))
	f.sent("TransactWriteItems")
	wantConflict(t, f.Commit(ctx, write(3, 3), store.Condition{Version: 2}), 3)
	f.sent("TransactWriteItems")

	_, err := f.Load(ctx, theKey)
	ok(t, err)
	_, err = f.Pages(ctx, theKey, 0, 3)
	ok(t, err)
	for _, r := range f.tap.Requests() {
		// DynamoDB Local is consistent whether asked or not.
		if !bytes.Contains(r.Body, []byte(`"ConsistentRead":true`)) {
			t.Errorf("%s is not strongly consistent", r.Operation)
		}
	}
	f.sent("GetItem", "Query")
	_, err = f.Pages(ctx, theKey, 3, 3)
	ok(t, err)
	f.sent()

	perShard := append([]string{"GetItem"}, slices.Repeat([]string{"Query"}, ddb.Shards)...)
	_, _, err = f.Due(ctx, storetest.Future, "", 100)
	ok(t, err)
	f.sent(perShard...)
	_, err = f.List(ctx, store.Query{Caller: "alice", Limit: 50})
	ok(t, err)
	f.sent(perShard...)
}

func TestExpireResumesAndRevivesNothing(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	ok(t, f.Create(ctx, write(1, 3)))
	page := func(n int) ddb.Item { return ddb.ItemKey(theKey, ddb.PageSK(n)) }
	ok(t, f.Registry.(*tasks).shorten(ctx, page(0), ddb.N(ddb.Seconds(storetest.Future))))
	f.tap.Reset()

	// TTL takes page 1 between the query and the update.
	f.tap.Inject(storetest.Once(func(r storetest.Request) bool { return r.IsWrite() && bytes.Contains(r.Body, []byte(ddb.PageSK(1))) },
		func(req *http.Request, next dynamodb.HTTPClient) (*http.Response, error) {
			if _, err := f.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &f.table, Key: page(1)}); err != nil {
				return nil, err
			}
			return next.Do(req)
		}))
	ok(t, f.Expire(ctx, theKey, storetest.Future))
	f.sent("Query", "UpdateItem", "UpdateItem")
	if got := f.item(page(1)); got != nil {
		t.Errorf("a deleted page came back: %v", got)
	}
	if got := f.item(page(2))[ddb.TTL]; !reflect.DeepEqual(got, ddb.N(storetest.Future/1000)) {
		t.Errorf("the page's TTL is %v", got)
	}
	if got := f.item(ddb.ItemKey(theKey, ddb.HeadSK))[ddb.TTL]; got != nil {
		t.Errorf("the head got the TTL %v", got)
	}
}

func TestUnknownFormatIsAnError(t *testing.T) {
	f, ctx, w := newFixture(t), t.Context(), write(1, 1)
	w.Head.Listing = &store.Listing{Key: theKey, StatusAt: 1}
	for _, item := range []ddb.Item{ddb.HeadItem(w.Head), ddb.PageItem(theKey, w.Pages[0]), ddb.NoteItem(theKey, store.Note{})} {
		item[ddb.Format] = ddb.N(store.Format + 1)
		_, err := f.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &f.table, Item: item})
		ok(t, err)
	}
	_, load := f.Load(ctx, theKey)
	_, pages := f.Pages(ctx, theKey, 0, 1)
	_, notes := f.Notes(ctx, theKey)
	_, list := f.List(ctx, store.Query{Caller: "alice", Limit: 1})
	for i, err := range []error{load, pages, notes, list, f.Create(ctx, w), f.Commit(ctx, write(2, 0), store.Condition{Version: 1}), f.Expire(ctx, theKey, 1)} {
		if !errors.Is(err, store.ErrFormat) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestStreamRecordIsWhatTheStreamHolds(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	full, bare := write(1, 0).Head, write(2, 0).Head
	full.Wake, full.DueAt, full.ParkedAt, full.TTL = task.Due{Run: 1, Deliver: 2}, 3, 4, storetest.Future
	full.Listing = &store.Listing{Key: theKey, State: full.State, ContextID: "c", StatusAt: 5, ExpiresAt: 6}
	ok(t, f.Create(ctx, store.Write{Head: full}))
	ok(t, f.Commit(ctx, store.Write{Head: bare}, store.Condition{Version: 1}))

	table, err := f.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &f.table})
	ok(t, err)
	o, arn := f.client.Options(), table.Table.LatestStreamArn
	streams := dynamodbstreams.New(dynamodbstreams.Options{Region: o.Region, Credentials: o.Credentials, BaseEndpoint: aws.String(storetest.Endpoint(t))})
	stream, err := streams.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: arn})
	ok(t, err)
	start, err := streams.GetShardIterator(ctx, &dynamodbstreams.GetShardIteratorInput{
		StreamArn: arn, ShardId: stream.StreamDescription.Shards[0].ShardId, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
	})
	ok(t, err)
	out, err := streams.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: start.ShardIterator})
	ok(t, err)
	if len(out.Records) != 2 {
		t.Fatalf("%d records, want 2", len(out.Records))
	}
	for i, head := range []store.HeadItem{full, bare} {
		got := ddblocal.StreamRecord(out.Records[i])
		want := ddb.StreamRecord(head, i == 0, got.Change.SequenceNumber)
		want.AWSRegion, want.EventID = got.AWSRegion, got.EventID
		want.Change.ApproximateCreationDateTime, want.Change.SizeBytes = got.Change.ApproximateCreationDateTime, got.Change.SizeBytes
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the stream holds\n%+v\nwant\n%+v", got, want)
		}
		if key, due, err := ddb.Wakeups(got); err != nil || key != theKey || due != head.Wake {
			t.Errorf("wake-ups: %v, %v, %v", key, due, err)
		}
	}
}
