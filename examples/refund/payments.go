package refund

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/onceward/onceward/pkg/agent"
)

const (
	// keyTTL is how long the payment service must remember an Idempotency-Key. A day is the usual promise.
	keyTTL     = 24 * time.Hour
	payTimeout = 10 * time.Second
	// maxReply keeps a reply, with the rest of the receipt, within what a step and an artifact may hold.
	maxReply = 256 << 10
)

// payments is the client of the payment service.
type payments struct {
	url    string
	client *http.Client
}

func newPayments(serviceURL string) (*payments, error) {
	// A redirect would turn the POST into a GET, whose 200 would pass for a payment.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if serviceURL == "" {
		client.Transport = ledger{}
		return &payments{url: "http://ledger.invalid/", client: client}, nil
	}
	if u, err := url.Parse(serviceURL); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, errors.New("the payment service's URL must start with http:// or https:// and name a host")
	}
	return &payments{url: serviceURL, client: client}, nil
}

func (p *payments) keyed() agent.Effect[Refund, json.RawMessage] {
	return agent.Effect[Refund, json.RawMessage]{Do: p.post, KeyTTL: keyTTL, Timeout: payTimeout}
}

func (p *payments) guarded() agent.Effect[Refund, json.RawMessage] {
	return agent.Effect[Refund, json.RawMessage]{
		Do:      func(ctx context.Context, _ agent.Key, r Refund) (json.RawMessage, error) { return p.post(ctx, "", r) },
		Timeout: payTimeout,
	}
}

func (p *payments) post(ctx context.Context, key agent.Key, r Refund) (json.RawMessage, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, agent.Retry(err, 0)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return nil, agent.Retry(err, 0)
	}
	req.Header.Set("Content-Type", "application/json")
	if key != "" {
		req.Header.Set("Idempotency-Key", string(key))
		// net/http would resend a keyed request by itself, and a refused connection would then no longer
		// prove that nothing was sent.
		req.GetBody = nil
	}
	resp, err := p.client.Do(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return nil, agent.Retry(err, 0)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()

	switch status := resp.StatusCode; {
	case status >= 200 && status < 300:
		return readPayment(resp.Body)
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		// The service has not taken the request up, so even a guarded payment may go again.
		return nil, agent.Retry(fmt.Errorf("the payment service answered %d", status), retryAfter(resp.Header))
	case status >= 400 && status < 500 && status != http.StatusConflict:
		return nil, &agent.Failure{
			Code: "PAYMENT_REFUSED", Message: fmt.Sprintf("The payment service refused the refund with HTTP %d.", status),
			// A decline is the service's answer for the key. Any other refusal says nothing about an earlier attempt.
			Stored: status == http.StatusPaymentRequired,
		}
	default:
		return nil, fmt.Errorf("the payment service answered %d", status)
	}
}

// readPayment returns a 2xx reply as JSON. The money has moved, so a reply that is not JSON is no reason to
// fail or to pay again: it is kept as a string.
func readPayment(body io.Reader) (json.RawMessage, error) {
	const mostNesting = 90
	reply, err := io.ReadAll(io.LimitReader(body, maxReply))
	if err != nil {
		return nil, err
	}
	reply = bytes.TrimSpace(bytes.TrimPrefix(reply, []byte("\uFEFF")))
	if len(reply) == 0 {
		return json.RawMessage("null"), nil
	}
	if jsontext.Value(reply).IsValid() && depth(reply) <= mostNesting {
		return reply, nil
	}
	return json.Marshal(string(reply))
}

func depth(value []byte) (deepest int) {
	dec := jsontext.NewDecoder(bytes.NewReader(value))
	for _, err := dec.ReadToken(); err == nil; _, err = dec.ReadToken() {
		deepest = max(deepest, dec.StackDepth())
	}
	return deepest
}

func retryAfter(h http.Header) time.Duration {
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}
