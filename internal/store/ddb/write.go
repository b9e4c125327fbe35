package ddb

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Writer is the part of *dynamodb.Client that Write uses.
type Writer interface {
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error)
}

// Write applies all items or none, and tries again while they are contended. The first must be a put.
func Write(ctx context.Context, client Writer, items []types.TransactWriteItem) error {
	return Persist(ctx, func() error { return send(ctx, client, items) })
}

// send writes a lone put without a transaction, which would cost double.
func send(ctx context.Context, client Writer, items []types.TransactWriteItem) error {
	if len(items) > 1 {
		return transact(ctx, client, items)
	}
	put := items[0].Put
	_, err := client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                           put.TableName,
		Item:                                put.Item,
		ConditionExpression:                 put.ConditionExpression,
		ExpressionAttributeNames:            put.ExpressionAttributeNames,
		ExpressionAttributeValues:           put.ExpressionAttributeValues,
		ReturnValuesOnConditionCheckFailure: put.ReturnValuesOnConditionCheckFailure,
	}, InOneWrite)
	return err
}

// DynamoDB finishes a stalled transaction when a retry reaches it 5 s after the first attempt. The SDK's
// retries can end sooner, and would leave the outcome unknown.
const (
	recoveryAfter = 5 * time.Second
	recoveryPause = time.Second
)

// transact keeps one token through all its requests, which makes a lost reply harmless. A cancelled
// transaction is over, so the next call has a new token.
func transact(ctx context.Context, client Writer, items []types.TransactWriteItem) error {
	token := rand.Text()
	var stalledAt time.Time
	for {
		last := !stalledAt.IsZero() && time.Since(stalledAt) > recoveryAfter
		_, err := client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: items, ClientRequestToken: aws.String(token)}, InOneWrite)
		if _, running := errors.AsType[*types.TransactionInProgressException](err); !running || last {
			return err
		}
		if stalledAt.IsZero() {
			stalledAt = time.Now()
		}
		select {
		case <-time.After(recoveryPause):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}
