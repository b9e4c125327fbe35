package ddbregistry_test

import (
	"context"
	"crypto/rand"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func localDynamoDB() (db *dynamodb.Client, tasks, accounts string, remove func()) {
	db, tasks, accounts = dynamodb.NewFromConfig(ddblocal.Config(storetest.MustEndpoint())), "tasks-"+rand.Text(), "accounts-"+rand.Text()
	return db, tasks, accounts, func() {
		for _, table := range []string{tasks, accounts} {
			_, _ = db.DeleteTable(context.Background(), &dynamodb.DeleteTableInput{TableName: &table})
		}
	}
}
