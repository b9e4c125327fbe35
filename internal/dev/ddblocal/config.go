package ddblocal

import (
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// The SDK keeps 10 idle connections a host, so a burst of requests would open and drop a socket for each.
const connections = 256

// Below the 30 s after which DynamoDB Local hangs up, so that no request meets a closing connection.
const idleTimeout = 20 * time.Second

// Config returns the SDK configuration for a DynamoDB Local at endpoint. It reads nothing from the
// environment, so no real credentials, profile or proxy come into play.
func Config(endpoint string) aws.Config {
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: aws.String(endpoint),
		Credentials:  credentials.NewStaticCredentialsProvider("local", "local", ""),
		HTTPClient: awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.Proxy = nil
			t.MaxIdleConns, t.MaxIdleConnsPerHost, t.MaxConnsPerHost = connections, connections, connections
			t.IdleConnTimeout = idleTimeout
		}).Freeze(),
	}
}
