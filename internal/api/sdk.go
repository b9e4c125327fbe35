package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	a2alog "github.com/a2aproject/a2a-go/v2/log"
)

// transports are the official SDK's. They dispatch A2A 1.0's methods to handler10 and encode its results.
//
// Three things go round them. Parameters do, because the SDK reads every number as a float64, knows no
// proto field names, and splits a path after unescaping it: it gets empty ones, and handler10 parses the
// call's own. The JSON-RPC id does, because it would be rounded. Errors do, because the SDK has no 503,
// 413 or 401 to give them, and shows the text of any Go error.
type transports struct {
	rpc http.Handler
	// rest builds its routes on first use, which spares the cold start of a JSON-RPC call.
	rest func() http.Handler
}

func newTransports(log *slog.Logger) transports {
	h := &a2asrv.InterceptedHandler{Handler: handler10{}, Interceptors: []a2asrv.CallInterceptor{keepError{}}, Logger: log}
	return transports{rpc: a2asrv.NewJSONRPCHandler(h), rest: sync.OnceValue(func() http.Handler { return a2asrv.NewRESTHandler(h) })}
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// keepError takes a method's error before the SDK turns it into a response.
type keepError struct {
	a2asrv.PassthroughCallInterceptor
}

func (keepError) After(ctx context.Context, _ *a2asrv.CallContext, resp *a2asrv.Response) error {
	callOf(ctx).err = resp.Err
	return nil
}

// throughRPC returns the result of the call's method from the SDK's JSON-RPC transport.
func (c *call) throughRPC() ([]byte, error) {
	out, err := c.through(c.sdk.rpc, http.MethodPost, "/", `{"jsonrpc":"2.0","id":0,"method":"`+c.method+`","params":{}}`)
	if err != nil {
		return nil, err
	}
	// The SDK leaves out an empty result, which JSON-RPC demands.
	response := struct{ Result, Error json.RawMessage }{Result: json.RawMessage("{}")}
	if err := json.Unmarshal(out.body.Bytes(), &response); err != nil || response.Error != nil {
		return nil, fmt.Errorf("the SDK's JSON-RPC transport gave no result: %v %s", err, response.Error)
	}
	return response.Result, nil
}

// throughREST returns the result of the call's method from the SDK's HTTP+JSON transport.
func (c *call) throughREST(r *route) ([]byte, error) {
	out, err := c.through(c.sdk.rest(), r.verb, strings.NewReplacer("{taskId}", "-", "{id}", "-").Replace(r.path), "{}")
	switch {
	case err != nil:
		return nil, err
	case out.status == http.StatusOK && out.body.Len() > 0:
		return bytes.TrimSpace(out.body.Bytes()), nil
	case out.status == http.StatusOK && r.verb == http.MethodDelete:
		return []byte("{}"), nil
	}
	return nil, fmt.Errorf("the SDK's HTTP+JSON transport gave no result: status %d", out.status)
}

func (c *call) through(transport http.Handler, verb, path, body string) (*recorder, error) {
	out := &recorder{header: http.Header{}, status: http.StatusOK}
	ctx := a2alog.AttachLogger(context.WithValue(c.r.Context(), callKey{}, c), c.Log)
	r, err := http.NewRequestWithContext(ctx, verb, path, strings.NewReader(body))
	if err != nil {
		return out, err
	}
	r.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	transport.ServeHTTP(out, r)
	return out, c.err
}

// recorder holds a transport's response until it is known to be one that the caller should get.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header         { return r.header }
func (r *recorder) WriteHeader(status int)      { r.status = status }
func (r *recorder) Write(b []byte) (int, error) { return r.body.Write(b) }
