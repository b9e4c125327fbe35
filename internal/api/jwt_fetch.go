package api

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"
)

const (
	// refetchEvery is also how long a signing key that the issuer has only just published may be refused.
	refetchEvery     = 10 * time.Second
	maxDocumentBytes = 1 << 20
)

// paced asks the issuer for each document at most once in refetchEvery, and repeats the answer in between,
// a failure included. go-oidc fetches the keys anew for every token that they do not verify, so without
// this any unauthenticated client could have the issuer throttle the deployment.
type paced struct {
	next http.RoundTripper
	now  func() time.Time

	mu      sync.Mutex
	answers map[string]answer
}

type answer struct {
	head  http.Response
	body  []byte
	err   error
	until time.Time
}

func (p *paced) RoundTrip(r *http.Request) (*http.Response, error) {
	address := r.URL.String()
	if !secure(address) {
		return nil, errors.New("the issuer redirects to an address that is not https")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	maps.DeleteFunc(p.answers, func(_ string, a answer) bool { return !now.Before(a.until) })
	a, held := p.answers[address]
	if !held {
		a = p.fetch(r)
		a.until = p.now().Add(refetchEvery)
		p.answers[address] = a
	}
	if a.err != nil {
		return nil, a.err
	}
	a.head.Request, a.head.Body = r, io.NopCloser(bytes.NewReader(a.body))
	return &a.head, nil
}

func (p *paced) fetch(r *http.Request) answer {
	// Fetches are rare, and a connection kept between them can die unnoticed while Lambda has the process frozen.
	r = r.Clone(r.Context())
	r.Close = true
	resp, err := p.next.RoundTrip(r)
	if err != nil {
		return answer{err: err}
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes+1))
	if len(body) > maxDocumentBytes {
		return answer{err: errors.New("the issuer's document is larger than 1 MiB")}
	}
	return answer{head: *resp, body: body, err: err}
}
