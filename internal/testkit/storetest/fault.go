package storetest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Fault answers a request in DynamoDB's place. It applies the request only if it passes it to next.
type Fault func(req *http.Request, next dynamodb.HTTPClient) (*http.Response, error)

// Fail answers with the DynamoDB error of this name, such as "TransactionConflictException",
// "ProvisionedThroughputExceededException" or "InternalServerError", and applies nothing.
func Fail(code string) Fault {
	status := http.StatusBadRequest
	switch code {
	case "InternalServerError":
		status = http.StatusInternalServerError
	case "ServiceUnavailable":
		status = http.StatusServiceUnavailable
	}
	return answer(status, code, nil)
}

// Cancel answers a transaction with a TransactionCanceledException, and applies nothing.
// It takes one reason per part: "None", "TransactionConflict", "ThrottlingError" and so on.
func Cancel(reasons ...string) Fault {
	return answer(http.StatusBadRequest, "TransactionCanceledException", reasons)
}

func answer(status int, code string, reasons []string) Fault {
	type reason struct{ Code string }
	reply := struct {
		Type                string `json:"__type"`
		Message             string
		CancellationReasons []reason `json:",omitempty"`
	}{Type: "com.amazonaws.dynamodb.v20120810#" + code, Message: "injected by the tap"}
	for _, r := range reasons {
		reply.CancellationReasons = append(reply.CancellationReasons, reason{r})
	}
	return func(req *http.Request, _ dynamodb.HTTPClient) (*http.Response, error) {
		body, err := json.Marshal(reply)
		if err != nil {
			return nil, err
		}
		return &http.Response{
			StatusCode:    status,
			Header:        http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
			Body:          io.NopCloser(bytes.NewReader(body)),
			ContentLength: int64(len(body)),
			Request:       req,
		}, nil
	}
}

// LoseReply applies the request and then breaks the connection. The SDK retries, as it would on AWS.
func LoseReply() Fault {
	return func(req *http.Request, next dynamodb.HTTPClient) (*http.Response, error) {
		resp, err := next.Do(req)
		if err != nil {
			return nil, err
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
}

// Gate holds requests until it is released. Make one with NewGate.
type Gate struct {
	arrived, released chan struct{}
	arrive, release   func()
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	g := &Gate{arrived: make(chan struct{}), released: make(chan struct{})}
	g.arrive = sync.OnceFunc(func() { close(g.arrived) })
	g.release = sync.OnceFunc(func() { close(g.released) })
	return g
}

// Arrived is closed once a request waits at the gate.
func (g *Gate) Arrived() <-chan struct{} { return g.arrived }

// Release lets held and later requests through. It may be called more than once.
func (g *Gate) Release() { g.release() }

// Hold keeps a request until Release and then applies it. A request whose context ends first is dropped.
func (g *Gate) Hold() Fault {
	return func(req *http.Request, next dynamodb.HTTPClient) (*http.Response, error) {
		g.arrive()
		select {
		case <-g.released:
			return next.Do(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

// Stall is Hold for a frozen process, or a packet under way: the request is applied on Release even
// if its context has ended meanwhile.
func (g *Gate) Stall() Fault {
	hold := g.Hold()
	return func(req *http.Request, next dynamodb.HTTPClient) (*http.Response, error) {
		return hold(req.WithContext(context.WithoutCancel(req.Context())), next)
	}
}
