//go:build linux

package emulated

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/testkit"
)

// route gives a request to the function that the template routes it to.
func (s *Stack) route(w http.ResponseWriter, r *http.Request) {
	route, found := testkit.MatchRoute(s.routes, r.Method, r.URL.EscapedPath())
	if !found {
		http.Error(w, "The template has no such route.", http.StatusUnauthorized)
		return
	}
	dev.Gateway(func(_ context.Context, e events.APIGatewayProxyRequest) (*events.APIGatewayProxyStreamingResponse, error) {
		e.Resource, e.RequestContext.ResourcePath = route.Path, route.Path
		event, err := json.Marshal(e)
		if err != nil {
			return nil, err
		}
		// As on Lambda, an invocation outlives a caller that hangs up.
		reply, err := s.pools[route.Function].invoke(s.ctx, event)
		if err != nil {
			s.complain("a request failed", err)
			return nil, err
		}
		return Response(reply)
	}).ServeHTTP(w, r)
}

// Response reads a function's reply to a streaming route: a prelude in JSON, eight zero bytes, and the body.
func Response(reply []byte) (*events.APIGatewayProxyStreamingResponse, error) {
	prelude, body, found := bytes.Cut(reply, make([]byte, 8))
	var head struct {
		StatusCode        int
		Headers           map[string]string
		MultiValueHeaders map[string][]string
		Cookies           []string
	}
	if !found || json.Unmarshal(prelude, &head) != nil {
		return nil, fmt.Errorf("the reply has no prelude: %.200q", reply)
	}
	return &events.APIGatewayProxyStreamingResponse{
		StatusCode: head.StatusCode, Headers: head.Headers, MultiValueHeaders: head.MultiValueHeaders, Cookies: head.Cookies,
		Body: bytes.NewReader(body),
	}, nil
}
