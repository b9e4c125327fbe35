package ddbregistry

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store/ddb"
)

// CreateTable makes the table that a Registry needs, with its indexes, stream and time to live, and
// waits until it is active. Any number of processes may call it at once. A table that exists is kept,
// and is an error if it has another layout.
//
// A deployment has no need of it: the template makes the table.
func CreateTable(ctx context.Context, client *dynamodb.Client, name string) error {
	return ddb.CreateTable(ctx, client, ddb.TaskTable(name))
}
