package serverless_test

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// deployed makes a table in DynamoDB Local, and sets the variables that the template would. A handler logs to
// standard output, with times, so that goes nowhere until undo, and out takes its place.
func deployed() (out io.Writer, undo func()) {
	ctx, endpoint, table := context.Background(), storetest.MustEndpoint(), "example-"+rand.Text()
	db := dynamodb.NewFromConfig(ddblocal.Config(endpoint))
	if err := ddbregistry.CreateTable(ctx, db, table); err != nil {
		log.Fatal(err)
	}
	before := os.Environ()
	os.Clearenv()
	for name, value := range map[string]string{
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "local", "AWS_SECRET_ACCESS_KEY": "local", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_ENDPOINT_URL_DYNAMODB": endpoint,
		"ONCEWARD_TABLE": table, "ONCEWARD_RETENTION_HOURS": "72", "ONCEWARD_TOMBSTONE_DAYS": "365", "ONCEWARD_AUTH": "iam",
		// No example sends a wake-up, so the queues need not exist.
		"ONCEWARD_STACK": "example", "AWS_ENDPOINT_URL_SQS": endpoint, "ONCEWARD_RUN_QUEUE": endpoint + "/runs", "ONCEWARD_DELIVERY_QUEUE": endpoint + "/deliveries",
	} {
		os.Setenv(name, value)
	}
	nowhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = nowhere
	return stdout, func() {
		os.Stdout = stdout
		nowhere.Close()
		os.Clearenv()
		for _, variable := range before {
			name, value, _ := strings.Cut(variable, "=")
			os.Setenv(name, value)
		}
		_, _ = db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &table})
	}
}
