package serverless

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// must keeps set-up short. A failure here is the test's own.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// function is one function of the template, and what its code has read and called.
type function struct {
	testkit.Function
	read map[string]bool

	mu     sync.Mutex
	called map[testkit.Grant]bool
	// touched holds the partitions of the table that each action has named.
	touched map[touch]bool
}

type touch struct{ action, pk string }

func loadFunction(id string, given testkit.Parameters) *function {
	template := must(testkit.LoadTemplate("../../template.yaml", given))
	return &function{Function: must(template.Function(id)), read: map[string]bool{}, called: map[testkit.Grant]bool{}, touched: map[touch]bool{}}
}

// enter gives the constructors f's environment and nothing else, and points the SDK at endpoint.
func (f *function) enter(t *testing.T, dynamoDB, sqs string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "local", "AWS_SECRET_ACCESS_KEY": "local", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ENDPOINT_URL_DYNAMODB": dynamoDB, "AWS_ENDPOINT_URL_SQS": sqs,
	} {
		t.Setenv(name, value)
	}
	getenv = func(name string) string {
		f.read[name] = true
		return f.Environment[name]
	}
	t.Cleanup(func() { getenv = os.Getenv })
}

// watch returns the URL of a proxy for target that records the grants which each request needs.
func (f *function) watch(t *testing.T, target string) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(target)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		f.mu.Lock()
		for _, g := range f.needs(operation, body) {
			f.called[g] = true
		}
		f.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (f *function) needs(operation string, body []byte) (grants []testkit.Grant) {
	var in struct {
		TableName, IndexName, QueueUrl       string
		TransactItems                        []map[string]json.RawMessage
		Key, Item, ExpressionAttributeValues map[string]struct{ S string }
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return []testkit.Grant{{Action: operation, Resource: err.Error()}}
	}
	switch {
	case operation == "SendMessageBatch":
		return []testkit.Grant{{Action: "sqs:SendMessage", Resource: testkit.QueueARN(in.QueueUrl)}}
	case operation == "TransactWriteItems":
		// A transaction needs the actions of its parts: PutItem for a Put, and so on.
		for _, item := range in.TransactItems {
			for kind, part := range item {
				grants = append(grants, f.needs(kind+"Item", part)...)
			}
		}
		return grants
	case in.TableName != f.Environment["ONCEWARD_TABLE"]:
		return []testkit.Grant{{Action: "dynamodb:" + operation, Resource: fmt.Sprintf("table %q", in.TableName)}}
	default:
		if in.IndexName == "" {
			f.touched[touch{"dynamodb:" + operation, cmp.Or(in.Key["pk"].S, in.Item["pk"].S, in.ExpressionAttributeValues[":pk"].S)}] = true
		}
		return []testkit.Grant{{Action: "dynamodb:" + operation, Resource: testkit.IndexARN(in.IndexName)}}
	}
}

// lambdaNeeds returns what Lambda itself does in the function's role: it writes logs and polls the triggers.
func (f *function) lambdaNeeds(g testkit.Grant) bool {
	for _, e := range f.Events {
		switch p := e.Properties; g.Resource {
		case p.Stream:
			return true
		case testkit.AnyResource:
			if p.Stream != "" {
				return g.Action == "dynamodb:ListStreams"
			}
		case p.Queue:
			return slices.Contains([]string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}, g.Action)
		case p.DestinationConfig.OnFailure.Destination:
			return g.Action == "sqs:SendMessage"
		}
	}
	return g.Action == "logs:CreateLogStream" || g.Action == "logs:PutLogEvents"
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
