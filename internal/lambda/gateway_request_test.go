package lambda

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/api"
)

func TestRequest(t *testing.T) {
	r, err := request(t.Context(), &events.APIGatewayProxyRequest{
		HTTPMethod: "POST", Path: "/tasks/a%2Fb%3Ac é:cancel", Body: "/wA=", IsBase64Encoded: true,
		Headers:                         map[string]string{"a2a-extensions": "c"},
		MultiValueHeaders:               map[string][]string{"A2A-EXTENSIONS": {"a"}, "a2a-extensions": {"b", "c"}},
		MultiValueQueryStringParameters: map[string][]string{"q": {"x&y=+", "z"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := r.URL.EscapedPath(); got != "/tasks/a%2Fb%3Ac%20%C3%A9:cancel" {
		t.Errorf("path %s", got)
	}
	if got := r.Header.Values("A2A-Extensions"); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("header %q", got)
	}
	if got := r.URL.Query()["q"]; !slices.Equal(got, []string{"x&y=+", "z"}) {
		t.Errorf("query %q", got)
	}
	if got, _ := io.ReadAll(r.Body); string(got) != "\xff\x00" || r.ContentLength != 2 {
		t.Errorf("body %q of length %d", got, r.ContentLength)
	}
}

func TestBaseURL(t *testing.T) {
	const own = "abc.execute-api.eu-west-1.amazonaws.com"
	for _, c := range []struct{ host, path, resource, proxy, wantBase, wantPath string }{
		{own, "/", "/", "", "https://" + own + "/a2a", "/"},
		{own, "/tasks/tasks", "/{proxy+}", "tasks/tasks", "https://" + own + "/a2a", "/tasks/tasks"},
		{"agent.example", "/a2a/x", "/{proxy+}", "a2a/x", "https://agent.example", "/a2a/x"},
		{"agent.example", "/v1", "/", "", "https://agent.example/v1", "/"},
		{"agent.example", "/v1/tasks/a%2Fb", "/{proxy+}", "tasks/a/b", "https://agent.example/v1", "/tasks/a%2Fb"},
		{"agent.example", "/v1/.well-known/agent.json", "/.well-known/agent.json", "", "https://agent.example/v1", "/.well-known/agent.json"},
	} {
		mount, path := splitPath(&events.APIGatewayProxyRequest{Path: c.path, Resource: c.resource, PathParameters: map[string]string{"proxy": c.proxy}})
		if base := baseURL(http.Header{}, c.host, "a2a", mount); base != c.wantBase || path != c.wantPath {
			t.Errorf("%s%s: got %s and %s", c.host, c.path, base, path)
		}
	}
}

func TestIAMIdentityComesOnlyFromTheRequestContext(t *testing.T) {
	const arn = "arn:aws:sts::123456789012:assumed-role/billing/session"
	e := events.APIGatewayProxyRequest{Headers: map[string]string{"userArn": arn, "Authorization": "AWS4-HMAC-SHA256 x"}}
	caller := func() (string, error) {
		r, err := request(t.Context(), &e)
		if err != nil {
			t.Fatal(err)
		}
		return api.IAM{}.Caller(r)
	}
	if name, err := caller(); !errors.Is(err, api.ErrUnauthenticated) {
		t.Errorf("headers alone gave %q, %v", name, err)
	}
	e.RequestContext.Identity = events.APIGatewayRequestIdentity{AccountID: "123456789012", UserArn: arn}
	if name, err := caller(); name != "iam:123456789012:role/billing" {
		t.Errorf("got %q, %v", name, err)
	}
}
