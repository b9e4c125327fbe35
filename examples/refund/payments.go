package refund

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenthttp"
)

const (
	// keyTTL is how long the payment service must remember an Idempotency-Key. A day is the usual promise.
	keyTTL     = 24 * time.Hour
	payTimeout = 10 * time.Second
)

// payments is the client of the payment service.
type payments struct {
	url    string
	client *http.Client
}

func newPayments(serviceURL string) (*payments, error) {
	client := &http.Client{}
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
	}
	reply := agenthttp.Send(p.client, req)
	if err := reply.Err("PAYMENT_REFUSED"); err != nil {
		return nil, err
	}
	return paymentOf(reply), nil
}
