package storetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Request is one HTTP request to DynamoDB. Each retry by the SDK is a request of its own.
type Request struct {
	Operation string // as in the API: "PutItem"
	Table     string // of a transaction, its first part's
	Index     string
	Parts     []Part // of a transaction
	Body      []byte
}

// Part is one action of a transaction.
type Part struct {
	Kind  string // "Put", "Update", "Delete", "ConditionCheck" or "Get"
	Table string
}

// IsWrite reports whether the request can change an item.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}, r.Operation)
}

// Tap records a client's requests and injects faults into them, beneath the SDK's retries.
// The zero value is ready, and one Tap can serve several clients: Client(t, tap.Install).
type Tap struct {
	mu       sync.Mutex
	requests []Request
	rule     func(Request) Fault
}

// Install is a client option.
func (t *Tap) Install(o *dynamodb.Options) {
	o.HTTPClient = tapped{t, o.HTTPClient}
}

// Requests returns the requests so far, faulted ones included, in the order in which they began.
func (t *Tap) Requests() []Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.requests)
}

// Count returns the number of requests with one of these operations, or of all if none is given.
func (t *Tap) Count(operations ...string) int {
	n := 0
	for _, r := range t.Requests() {
		if len(operations) == 0 || slices.Contains(operations, r.Operation) {
			n++
		}
	}
	return n
}

// Reset forgets the requests so far. It leaves the rule in place.
func (t *Tap) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = nil
}

// Inject replaces the rule that picks each request's fault; a nil rule or fault lets requests through.
// The rule sees one request at a time, so it may keep plain counters, but must not block or call the Tap.
func (t *Tap) Inject(rule func(Request) Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rule = rule
}

// Once is a rule that gives fault to the first request that matches.
func Once(match func(Request) bool, fault Fault) func(Request) Fault {
	done := false
	return func(r Request) Fault {
		if done || !match(r) {
			return nil
		}
		done = true
		return fault
	}
}

func (t *Tap) record(r Request) Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, r)
	if t.rule == nil {
		return nil
	}
	return t.rule(r)
}

type tapped struct {
	tap  *Tap
	next dynamodb.HTTPClient
}

func (c tapped) Do(req *http.Request) (*http.Response, error) {
	r, err := readRequest(req)
	if err != nil {
		return nil, fmt.Errorf("tap: %w", err)
	}
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(bytes.NewReader(r.Body))
	if fault := c.tap.record(r); fault != nil {
		return fault(req, c.next)
	}
	return c.next.Do(req)
}

func readRequest(req *http.Request) (Request, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return Request{}, err
	}
	var fields struct {
		TableName, IndexName string
		TransactItems        []map[string]struct{ TableName string }
	}
	if err := json.Unmarshal(body, &fields); err != nil {
		return Request{}, err
	}
	_, operation, _ := strings.Cut(req.Header.Get("X-Amz-Target"), ".")
	r := Request{Operation: operation, Table: fields.TableName, Index: fields.IndexName, Body: body}
	for _, item := range fields.TransactItems {
		for kind, part := range item {
			r.Parts = append(r.Parts, Part{kind, part.TableName})
		}
	}
	if len(r.Parts) > 0 {
		r.Table = r.Parts[0].Table
	}
	return r, nil
}
