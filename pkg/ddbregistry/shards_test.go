package ddbregistry

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func (f fixture) withShards(n int) store.Registry {
	return f.Registry.(store.Sharded).WithShards(n)
}

func TestNoNumberOfShardsHidesATask(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	// Raised, then lowered twice: each writer's tasks must stay in sight of a reader with the default.
	tasks, used := 0, map[int64]bool{}
	for _, writer := range []store.Registry{f, f.withShards(64), f.withShards(32), f} {
		for range 12 {
			h := storetest.Head(strconv.Itoa(tasks), 1)
			h.DueAt, h.Listing = 1, &store.Listing{Key: h.Key, StatusAt: 1}
			ok(t, writer.Create(ctx, store.Write{Head: h}))
			stored := reader{item: f.item(ddb.ItemKey(h.Key, ddb.HeadSK))}
			used[min(stored.number(ddb.DueShard), stored.number(ddb.ListShard))/16] = true
			tasks++
		}
	}
	if len(used) != 4 {
		t.Errorf("of four ranges of 16 shards, the tasks are in %v", used)
	}
	if n := f.tap.Count("PutItem"); n != tasks+2 {
		t.Errorf("%d writes, want one for each of %d tasks and one for each writer with more shards", n, tasks)
	}
	first, cursor, err := f.Due(ctx, 1, "", 40)
	ok(t, err)
	rest, _, err := f.Due(ctx, 1, cursor, 40)
	ok(t, err)
	listed, err := f.List(ctx, store.Query{Caller: theKey.Caller, Limit: 100})
	ok(t, err)
	if len(first)+len(rest) != tasks || len(listed.Listings) != tasks {
		t.Errorf("of %d tasks, %d+%d are due and %d listed", tasks, len(first), len(rest), len(listed.Listings))
	}
}

func TestNoShardIsUsedBeforeReadersKnowOfIt(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	wide := f.withShards(64)
	f.tap.Inject(storetest.Once(storetest.Request.IsWrite, storetest.Fail("AccessDeniedException")))
	if err := wide.Create(ctx, write(1, 0)); err == nil {
		t.Error("the task was written")
	}
	f.sent("PutItem")
	ok(t, wide.Create(ctx, write(1, 0)))
	f.sent("PutItem", "PutItem")

	_, err := f.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &f.table, Item: ddb.ShardsItem(ddb.MaxShards + 1)})
	ok(t, err)
	if _, _, err := f.Due(ctx, 1, "", 1); !errors.Is(err, store.ErrFormat) {
		t.Errorf("with too many shards: %v", err)
	}
}

func TestAListReadsLittleMoreThanItCounts(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for i := range 200 {
		h := storetest.Head(strconv.Itoa(i), 1)
		h.Listing = &store.Listing{Key: h.Key, StatusAt: task.Time(1 + i)}
		ok(t, f.Create(ctx, store.Write{Head: h}))
	}
	counter := &counting{api: f.client}
	listed, err := (&tasks{client: counter, table: f.table}).List(ctx, store.Query{Caller: theKey.Caller, Limit: 2, Count: 32})
	if read := counter.items.Load(); err != nil || listed.Total != 32 || read > 5*ddb.Shards {
		t.Errorf("counted %d and read %d, %v", listed.Total, read, err)
	}
}

type counting struct {
	api
	items atomic.Int32
}

func (c *counting) Query(ctx context.Context, in *dynamodb.QueryInput, options ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error) {
	out, err := c.api.Query(ctx, in, options...)
	if err == nil {
		c.items.Add(out.ScannedCount)
	}
	return out, err
}
