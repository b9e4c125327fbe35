package once

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/store/embedded"
)

// Store keeps the records of keys. Make one with [DynamoDB] or [Open]. Any number of calls and goroutines
// may share it.
type Store claims.Handle

// DynamoDB returns the store in a table: that of an Onceward stack, or any with the string keys pk and sk
// and time to live on ttl. It sends no request. The client should keep the SDK's retries.
func DynamoDB(client *dynamodb.Client, table string) *Store {
	return (*Store)(claims.NewHandle(ddb.NewClaims(client, table)))
}

// CreateTable makes an on-demand table for [DynamoDB] and waits until it is active. A table that exists is
// kept, and is an error if it has other keys.
func CreateTable(ctx context.Context, client *dynamodb.Client, name string) error {
	return ddb.CreateTable(ctx, client, ddb.BareTable(name))
}

// Open returns the store in a local file, which it makes if need be. One process at a time can hold it.
func Open(path string) (*Store, error) {
	s, err := embedded.OpenClaims(path)
	if err != nil {
		return nil, err
	}
	return (*Store)(claims.NewHandle(s)), nil
}

// Close releases the file of a store from [Open]. For DynamoDB it does nothing.
func (s *Store) Close() error {
	if s.claims() == nil {
		return nil
	}
	return s.claims().Close()
}

func (s *Store) claims() claims.Store { return (*claims.Handle)(s).Store() }
