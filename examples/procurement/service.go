package procurement

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/pkg/agent"
)

const (
	serviceTimeout = 10 * time.Second
	maxReply       = 256 << 10
)

// service is a JSON API. Its errors say what a step needs to know: refused for good, certainly not done, or unknown.
type service struct {
	name, root string
	client     *http.Client
}

func newService(name, root string) (*service, error) {
	if u, err := url.Parse(root); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, fmt.Errorf("the %s's URL must start with http:// or https:// and name a host", name)
	}
	return &service{name: name, root: strings.TrimSuffix(root, "/"), client: &http.Client{
		Timeout: serviceTimeout,
		// A redirect would turn a POST into a GET, whose 200 would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func get[O any](ctx context.Context, s *service, path string) (out O, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.root+path, nil)
	if err != nil {
		return out, err
	}
	return send[O](s, req)
}

func post[O, I any](ctx context.Context, s *service, path string, header http.Header, in I) (out O, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, agent.Retry(err, 0)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.root+path, bytes.NewReader(body))
	if err != nil {
		return out, agent.Retry(err, 0)
	}
	maps.Copy(req.Header, header)
	req.Header.Set("Content-Type", "application/json")
	// net/http would resend a keyed request by itself, and a refused connection would then prove nothing.
	req.GetBody = nil
	return send[O](s, req)
}

func send[O any](s *service, req *http.Request) (out O, err error) {
	resp, err := s.client.Do(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return out, agent.Retry(err, 0)
	}
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()

	answered := fmt.Errorf("the %s answered %d", s.name, resp.StatusCode)
	switch resp.StatusCode {
	case http.StatusOK, http.StatusCreated, http.StatusAccepted:
		if err := json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&out); err != nil {
			return out, fmt.Errorf("%w, but not with the JSON expected: %w", answered, err)
		}
		return out, nil
	case http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusForbidden:
		return out, agent.Retry(answered, retryAfter(resp.Header))
	case http.StatusNotFound:
		return out, &agent.Failure{Code: "NOT_FOUND", Message: fmt.Sprintf("The %s does not know this item.", s.name)}
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusUnprocessableEntity:
		return out, &agent.Failure{
			Code: "REFUSED", Message: fmt.Sprintf("The %s refused with HTTP %d.", s.name, resp.StatusCode),
			// A decline is the service's answer for the key. Any other refusal says nothing about an earlier attempt.
			Stored: resp.StatusCode == http.StatusPaymentRequired,
		}
	default:
		return out, answered
	}
}

func retryAfter(h http.Header) time.Duration {
	seconds, _ := strconv.ParseInt(h.Get("Retry-After"), 10, 32) // without one, the backoff decides
	return time.Duration(seconds) * time.Second
}
