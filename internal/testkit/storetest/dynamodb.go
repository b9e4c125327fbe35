package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/dev/ddblocal"
)

// Env names the variable that holds the URL of a running DynamoDB Local for tests to use.
const Env = "ONCEWARD_TEST_DYNAMODB"

var (
	started *ddblocal.Server

	endpoint = sync.OnceValues(func() (string, error) {
		ctx := context.Background()
		if url := os.Getenv(Env); url != "" {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err := newClient(url).ListTables(ctx, &dynamodb.ListTablesInput{})
			return url, err
		}
		var err error
		if started, err = ddblocal.Start(ctx, ddblocal.Options{}); err != nil {
			return "", err
		}
		return started.URL, nil
	})
)

// Main is the body of a TestMain. It runs the tests, stops the DynamoDB Local that they started, and exits.
func Main(m interface{ Run() int }) {
	code := m.Run()
	if started != nil {
		_ = started.Close()
	}
	os.Exit(code)
}

// MustEndpoint is Endpoint for an example, which has no testing.TB.
func MustEndpoint() string {
	url, err := endpoint()
	if err != nil {
		panic(fmt.Sprintf("This example needs DynamoDB Local. Set %s to the URL of a running one, or unset it: %v", Env, err))
	}
	return url
}

// Endpoint returns the URL in Env, or else that of a DynamoDB Local started on first use.
// Without a working one the test fails: a skipped test would look like a kept guarantee.
func Endpoint(t testing.TB) string {
	t.Helper()
	url, err := endpoint()
	if err != nil {
		t.Fatalf("This test needs DynamoDB Local. Set %s (now %q) to the URL of a running one, or unset it to have one started.\n%v",
			Env, os.Getenv(Env), err)
	}
	return url
}

// Client returns a client for Endpoint. It retries as often as the SDK's default, but without the waits.
func Client(t testing.TB, options ...func(*dynamodb.Options)) *dynamodb.Client {
	t.Helper()
	return newClient(Endpoint(t), options...)
}

func newClient(url string, options ...func(*dynamodb.Options)) *dynamodb.Client {
	quick := func(o *dynamodb.Options) {
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts = sdkAttempts
			o.RateLimiter = ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
		})
	}
	return dynamodb.NewFromConfig(ddblocal.Config(url), append([]func(*dynamodb.Options){quick}, options...)...)
}

// sdkAttempts is what the SDK gives a DynamoDB client by default.
const sdkAttempts = 4

var notInTableName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// TableName returns a name that no other test uses. If the test creates that table, it is deleted afterwards.
func TableName(t testing.TB) string {
	t.Helper()
	client := Client(t)
	label := notInTableName.ReplaceAllString(t.Name(), "-")
	name := label[:min(len(label), 60)] + "-" + rand.Text()[:12]
	t.Cleanup(func() {
		_, err := client.DeleteTable(context.Background(), &dynamodb.DeleteTableInput{TableName: &name})
		if _, missing := errors.AsType[*types.ResourceNotFoundException](err); err != nil && !missing {
			t.Errorf("delete table %s: %v", name, err)
		}
	})
	return name
}
