package ddbregistry

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

func (s *tasks) Load(ctx context.Context, key task.Key) (store.HeadItem, error) {
	if err := ddb.CheckKey(key); err != nil {
		return store.HeadItem{}, err
	}
	item, err := s.get(ctx, key, ddb.HeadSK)
	if err != nil {
		return store.HeadItem{}, err
	}
	return readHead(item)
}

func (s *tasks) get(ctx context.Context, key task.Key, sk string) (ddb.Item, error) {
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName:      &s.table,
		Key:            ddb.ItemKey(key, sk),
		ConsistentRead: aws.Bool(true),
	}, ddb.InOneWrite)
	if err != nil {
		return nil, s.failed("read a task", err)
	}
	return out.Item, nil
}

func readHead(item ddb.Item) (store.HeadItem, error) {
	if len(item) == 0 {
		return store.HeadItem{}, store.ErrNotFound
	}
	r := formatted(item)
	head := store.HeadItem{
		Key:     r.key(),
		Version: r.number(ddb.Version),
		Fence:   r.number(ddb.Fence),
		State:   task.State(r.text(ddb.State)),
		Body:    r.body(),
	}
	if r.err != nil {
		return store.HeadItem{}, r.err
	}
	return head, nil
}
