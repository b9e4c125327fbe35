package ddbregistry

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

func (s *tasks) List(ctx context.Context, q store.Query) (store.Listed, error) {
	if err := errors.Join(ddb.CheckLimit(q.Limit), ddb.CheckKey(task.Key{Caller: q.Caller})); err != nil {
		return store.Listed{}, err
	}
	if from, to := ddb.ListRange(q); from > to {
		return store.Listed{}, nil
	}
	shards, err := s.shardsInUse(ctx)
	if err != nil {
		return store.Listed{}, err
	}
	// Any shard may hold the whole page. Of the count each is asked for a little over its share, and for
	// the rest only if the shares do not add up.
	share := q
	share.Count = q.Count/shards*5/4 + 1
	found, cut := make([][]store.Listing, shards), slices.Repeat([]bool{true}, shards)
	for n := ddb.Enough(share); ; n = ddb.Enough(q) {
		_, err := eachShard(ctx, shards, func(ctx context.Context, shard int) (_ struct{}, err error) {
			if cut[shard] {
				found[shard], cut[shard], err = ddb.Gather(q, n, s.listings(ctx, q, shard, n))
			}
			return struct{}{}, err
		})
		if err != nil {
			return store.Listed{}, err
		}
		if page := ddb.Merge(q, slices.Concat(found...)); page.Total == q.Count || n == ddb.Enough(q) {
			return page, nil
		}
	}
}

// listings yields a shard's entries in q's range, of which the reader expects to want n.
func (s *tasks) listings(ctx context.Context, q store.Query, shard, n int) iter.Seq2[store.Listing, error] {
	from, to := ddb.ListRange(q)
	in := ofListShard(shard, "#order BETWEEN :from AND :to", ddb.Item{
		":from": ddb.S(ddb.ListKey(q.Caller, from)),
		":to":   ddb.S(ddb.ListKey(q.Caller, to)),
	})
	in.ScanIndexForward = aws.Bool(false)
	// The entry at q.After comes again, and one more ends a tie.
	in.Limit = pageSize(min(n, math.MaxInt16) + 2)
	return func(yield func(store.Listing, error) bool) {
		for item, err := range s.query(ctx, in) {
			if err != nil {
				yield(store.Listing{}, err)
				return
			}
			if !yield(readListing(item)) {
				return
			}
		}
	}
}

// ofListShard selects those entries of a shard of the list index whose sort key, #order, meets a condition.
func ofListShard(shard int, condition string, values ddb.Item) dynamodb.QueryInput {
	values[":shard"] = ddb.N(shard)
	return dynamodb.QueryInput{
		IndexName:                 aws.String(ddb.ListIndex),
		KeyConditionExpression:    aws.String("#shard = :shard AND " + condition),
		ExpressionAttributeNames:  map[string]string{"#shard": ddb.ListShard, "#order": ddb.ListOrder},
		ExpressionAttributeValues: values,
	}
}

func readListing(item ddb.Item) (store.Listing, error) {
	r := formatted(item)
	l := store.Listing{Key: r.key(), State: task.State(r.text(ddb.ListState)), ContextID: r.text(ddb.ListContext)}
	_, l.StatusAt = r.listKey()
	if item[ddb.ListExpiresAt] != nil {
		l.ExpiresAt = task.Time(r.number(ddb.ListExpiresAt))
	}
	return l, r.err
}
