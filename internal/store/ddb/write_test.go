package ddb_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store/ddb"
)

// stalled says that a transaction is in progress until a request arrives after until.
type stalled struct {
	ddb.Writer
	until  time.Time
	tokens map[string]bool
}

func (s stalled) TransactWriteItems(_ context.Context, in *dynamodb.TransactWriteItemsInput, _ ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error) {
	s.tokens[aws.ToString(in.ClientRequestToken)] = true
	if time.Now().After(s.until) {
		return &dynamodb.TransactWriteItemsOutput{}, nil
	}
	return nil, &types.TransactionInProgressException{}
}

func TestAStalledTransactionIsRetriedPastFiveSeconds(t *testing.T) {
	for name, c := range map[string]struct {
		stall, timeout, took time.Duration
		applied              bool
	}{
		"it recovers":       {5 * time.Second, time.Hour, 6 * time.Second, true},
		"it never does":     {time.Hour, time.Hour, 6 * time.Second, false},
		"the caller leaves": {time.Hour, time.Millisecond, time.Millisecond, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
				defer cancel()
				start := time.Now()
				client := stalled{until: start.Add(c.stall), tokens: map[string]bool{}}
				err := ddb.Write(ctx, client, make([]types.TransactWriteItem, 2))
				if (err == nil) != c.applied || time.Since(start) != c.took {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
				if _, running := errors.AsType[*types.TransactionInProgressException](err); err != nil && (!running || ddb.Classify(err).Kind != ddb.Ambiguous) {
					t.Errorf("%v does not say that the write may yet be applied", err)
				}
				for token := range client.tokens {
					if len(client.tokens) != 1 || token == "" || len(token) > 36 {
						t.Errorf("the tokens are %v, want one of 1 to 36 characters", client.tokens)
					}
				}
			})
		})
	}
}
