package ddbregistry

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

// The table itself says how many shards the due and list indexes have: the most that any writer has used.
// A writer raises that number before it uses a new shard, and readers go by it alone. So no setting, rollback
// or mix of versions can hide a task from the sweep.

// WithShards implements store.Sharded.
func (s *tasks) WithShards(n int) store.Registry {
	return &tasks{client: s.client, table: s.table, shards: min(n, ddb.MaxShards)}
}

// spread moves a write's index entries to this store's shards.
func (s *tasks) spread(ctx context.Context, key task.Key, items []types.TransactWriteItem) error {
	if s.shards <= ddb.Shards {
		return nil
	}
	if !s.announced.Load() {
		err := ddb.Write(ctx, s.client, []types.TransactWriteItem{{Put: &types.Put{
			TableName: &s.table, Item: ddb.ShardsItem(s.shards),
			ConditionExpression:       aws.String("attribute_not_exists(#shards) OR #shards < :shards"),
			ExpressionAttributeNames:  map[string]string{"#shards": ddb.ShardCount},
			ExpressionAttributeValues: ddb.Item{":shards": ddb.N(s.shards)},
		}}})
		if err != nil && ddb.Classify(err).Kind != ddb.Unmet {
			return s.failed("raise the number of index shards", err)
		}
		s.announced.Store(true)
	}
	for _, item := range items {
		ddb.Reshard(item.Put.Item, key, s.shards)
	}
	return nil
}

// shardsInUse returns how many shards of the due and list indexes a reader must query.
func (s *tasks) shardsInUse(ctx context.Context) (int, error) {
	item, err := s.get(ctx, task.Key{}, ddb.ShardsSK)
	if err != nil || len(item) == 0 {
		return ddb.Shards, err
	}
	r := formatted(item)
	n := r.number(ddb.ShardCount)
	if n < ddb.Shards || n > ddb.MaxShards {
		r.malformed(ddb.ShardCount)
	}
	return int(n), r.err
}
