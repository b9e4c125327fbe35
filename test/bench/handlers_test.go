package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/examples/refund/card"
	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/ddbregistry"
	"github.com/onceward/onceward/pkg/serverless"
)

const inProcessCaller = "checkout-service"

// inProcess is a deployment whose handlers are called directly, with the template's settings.
type inProcess struct {
	testing.TB
	table, secret string
	// endpoint is where the handlers find DynamoDB.
	endpoint string
	log      *os.File
}

func newInProcess(t testing.TB, endpoint, table string) *inProcess {
	p := &inProcess{TB: t, table: table, endpoint: endpoint}
	client := dynamodb.NewFromConfig(ddblocal.Config(endpoint))
	p.check(ddbregistry.CreateTable(t.Context(), client, p.table))
	var err error
	_, p.secret, err = api.Keyring{Client: client, Table: p.table}.Create(t.Context(), inProcessCaller)
	p.check(err)
	p.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	p.check(err)
	t.Cleanup(func() { _ = p.log.Close() })
	return p
}

func (p *inProcess) check(err error) {
	if err != nil {
		p.Helper()
		p.Fatal(err)
	}
}

// construct calls a handler's constructor in a function's environment, with the log file as standard output.
func (p *inProcess) construct(id string, constructor func() error) {
	template, err := testkit.LoadTemplate("../../template.yaml", nil)
	p.check(err)
	f, err := template.Function(id)
	p.check(err)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			p.Setenv(name, "")
		}
	}
	for _, settings := range []map[string]string{f.Environment, {
		"ONCEWARD_TABLE": p.table, "AWS_ENDPOINT_URL": p.endpoint, "AWS_ENDPOINT_URL_DYNAMODB": p.endpoint,
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "local", "AWS_SECRET_ACCESS_KEY": "local",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	}} {
		for name, value := range settings {
			p.Setenv(name, value)
		}
	}
	stdout := os.Stdout
	os.Stdout = p.log
	err = constructor()
	os.Stdout = stdout
	p.check(err)
}

func (p *inProcess) sendHandler() (h lambda.GatewayFunc) {
	p.construct("SendFunction", func() (err error) {
		h, err = serverless.Send(p.Context(), serverless.APIConfig{Card: card.Refund()})
		return err
	})
	return h
}

// rpc returns the event for a JSON-RPC request. Its headers are those of a usual client behind API Gateway.
func (p *inProcess) rpc(method, params string) events.APIGatewayProxyRequest {
	r := httptest.NewRequest(http.MethodPost, "https://a1b2c3d4e5.execute-api.us-east-1.amazonaws.com/", nil)
	for name, value := range map[string]string{
		"Authorization": "Bearer " + p.secret, "Content-Type": "application/json", "Accept": "application/json",
		"Accept-Encoding": "gzip", "User-Agent": "Go-http-client/2.0", "X-Forwarded-For": "192.0.2.1", "X-Forwarded-Port": "443",
		"X-Amzn-Trace-Id": "Root=1-6762a1b0-0123456789abcdef01234567",
	} {
		r.Header.Set(name, value)
	}
	if !strings.Contains(method, "/") {
		r.Header.Set("A2A-Version", "1.0")
	}
	return dev.GatewayEvent(r, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
}

// order is the message of every measured send: 200 bytes of JSON.
const order = `{"order":"ORD-2026-0481937","customer":"cus_Qx7TfLm29ZpKdA","amountCents":12950,"currency":"EUR",` +
	`"reason":"The parcel arrived damaged, and the customer sent photos.","requestedBy":"support-agent-417"}`

// sendEvent is a send of A2A 1.0 that does not wait for its task.
func (p *inProcess) sendEvent(messageID string) events.APIGatewayProxyRequest {
	return p.rpc("SendMessage", `{"message":{"messageId":"`+messageID+`","role":"ROLE_USER","parts":[{"data":`+order+`}]},`+
		`"configuration":{"returnImmediately":true}}`)
}

// invoke returns how long a handler took from the event to the end of its reply, which must hold want.
func (p *inProcess) invoke(h lambda.GatewayFunc, event *events.APIGatewayProxyRequest, want string) time.Duration {
	ctx, cancel := context.WithTimeout(p.Context(), 5*time.Minute)
	defer cancel()
	ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: event.RequestContext.RequestID})
	body := bytes.NewBuffer(make([]byte, 0, 4<<10))

	start := time.Now()
	reply, err := h(ctx, *event)
	p.check(err)
	_, err = io.Copy(body, reply.Body)
	p.check(err)
	p.check(reply.Close())
	took := time.Since(start)

	if reply.StatusCode != http.StatusOK || !strings.Contains(body.String(), want) {
		p.Fatalf("got %d %s, want %s", reply.StatusCode, body, want)
	}
	return took
}
