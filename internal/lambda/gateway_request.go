package lambda

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/api"
)

// request returns the request that an event describes. Its errors are fit for the caller.
func request(ctx context.Context, e *events.APIGatewayProxyRequest) (*http.Request, error) {
	var content io.Reader = strings.NewReader(e.Body)
	length := len(e.Body)
	if e.IsBase64Encoded {
		decoded, err := base64.StdEncoding.DecodeString(e.Body)
		if err != nil {
			return nil, errors.New("The body is marked as base64 but is not.")
		}
		// MultiReader lets go of a reader that has ended, so a large body can be collected once it is read.
		content, length = io.MultiReader(bytes.NewReader(decoded)), len(decoded)
	}
	mount, path := splitPath(e)
	u := &url.URL{RawPath: escapeRest(path), RawQuery: url.Values(merged(e.MultiValueQueryStringParameters, e.QueryStringParameters)).Encode()}
	var err error
	if u.Path, err = url.PathUnescape(u.RawPath); err != nil {
		return nil, errors.New("The path has a % that starts no escape. Write it as %25.")
	}
	header := http.Header{}
	given := merged(e.MultiValueHeaders, e.Headers)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		for _, value := range given[name] {
			header.Add(name, value)
		}
	}
	host := cmp.Or(e.RequestContext.DomainName, header.Get("Host"))
	header.Del("Host")

	if host != "" {
		ctx = api.WithBaseURL(ctx, baseURL(header, host, e.RequestContext.Stage, mount))
	}
	// Only API Gateway writes the request context, and it names a user only after checking the signature.
	if who := e.RequestContext.Identity; who.UserArn != "" {
		ctx = api.WithIAM(ctx, who.AccountID, who.UserArn)
	}
	r := &http.Request{
		Method: e.HTTPMethod, URL: u, RequestURI: u.RequestURI(), Host: host, Header: header,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Body: io.NopCloser(content), ContentLength: int64(length),
		RemoteAddr: net.JoinHostPort(e.RequestContext.Identity.SourceIP, "0"),
	}
	return r.WithContext(ctx), nil
}

// merged prefers the multi-value form, of which the other holds only the last values.
func merged(multi map[string][]string, single map[string]string) map[string][]string {
	if len(multi) > 0 {
		return multi
	}
	multi = make(map[string][]string, len(single))
	for name, value := range single {
		multi[name] = []string{value}
	}
	return multi
}

// splitPath separates a custom domain's base path, which an event's path includes, from the route's part.
func splitPath(e *events.APIGatewayProxyRequest) (mount, path string) {
	path = "/" + strings.TrimPrefix(e.Path, "/")
	if e.Resource == "/" {
		return strings.TrimSuffix(path, "/"), "/"
	}
	routed := strings.Replace(e.Resource, "{proxy+}", e.PathParameters["proxy"], 1)
	for i := range len(path) {
		if path[i] != '/' {
			continue
		}
		if decoded, _ := url.PathUnescape(path[i:]); routed != "" && (path[i:] == routed || decoded == routed) {
			return path[:i], path[i:]
		}
	}
	return "", path
}

// escapeRest escapes the bytes that a path may not hold, and leaves its escapes as they are. With one such
// byte net/url would encode the path afresh, and a %2F in a task's ID would become a separator.
func escapeRest(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		if c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>?\\^`{|}", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// baseURL returns where callers reach the API's root, with no final slash. API Gateway's own host names
// need the stage, and a custom domain does not.
func baseURL(header http.Header, host, stage, mount string) string {
	scheme := "https"
	if protos := header.Values("X-Forwarded-Proto"); len(protos) > 0 && protos[len(protos)-1] == "http" {
		scheme = "http"
	}
	if mount == "" && stage != "" && strings.Contains(host, ".execute-api.") {
		mount = "/" + stage
	}
	return scheme + "://" + host + mount
}
