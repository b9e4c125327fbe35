package ddbregistry

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

const (
	outlives = "(attribute_not_exists(#ttl) OR #ttl > :ttl)"
	// expireWriters is small because all of a task's items share one partition key's throughput.
	expireWriters = 4
)

func (s *tasks) Expire(ctx context.Context, key task.Key, ttl task.Time) error {
	if err := ddb.CheckKey(key); err != nil || ttl == 0 {
		return err
	}
	seconds := ddb.N(ddb.Seconds(ttl))
	in := ofTask(key, "#sk > :head", ddb.Item{":head": ddb.S(ddb.HeadSK), ":ttl": seconds})
	in.FilterExpression, in.ProjectionExpression = aws.String(outlives), aws.String("#sk, #format")
	in.ExpressionAttributeNames["#ttl"], in.ExpressionAttributeNames["#format"] = ddb.TTL, ddb.Format

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + expireWriters)
	group.Go(func() error {
		for item, err := range s.query(ctx, in) {
			if err != nil {
				return err
			}
			r := formatted(item)
			sk := r.text(ddb.SK)
			if r.err != nil {
				return r.err
			}
			group.Go(func() error { return s.shorten(ctx, ddb.ItemKey(key, sk), seconds) })
		}
		return nil
	})
	return group.Wait()
}

// shorten needs its condition: without one, an update would bring back an item that TTL has just deleted.
func (s *tasks) shorten(ctx context.Context, key ddb.Item, seconds types.AttributeValue) error {
	err := ddb.Persist(ctx, func() error {
		_, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName:                 &s.table,
			Key:                       key,
			UpdateExpression:          aws.String("SET #ttl = :ttl"),
			ConditionExpression:       aws.String("attribute_exists(#pk) AND " + outlives),
			ExpressionAttributeNames:  map[string]string{"#pk": ddb.PK, "#ttl": ddb.TTL},
			ExpressionAttributeValues: ddb.Item{":ttl": seconds},
		})
		return err
	})
	if err != nil && ddb.Classify(err).Kind != ddb.Unmet {
		return s.failed("set a time to live", err)
	}
	return nil
}
