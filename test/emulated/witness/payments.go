// Package witness is the world outside a stack: a caller, a payment service and a webhook receiver. They count
// what reaches them, so a verdict does not rest on the stack's own records.
package witness

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"

	"github.com/onceward/onceward/examples/refund"
)

// Payment is money that has moved, and the service's reply.
type Payment struct {
	Number int `json:"number"`
	// Key is the Idempotency-Key, or empty.
	Key string `json:"key"`
}

// Payments is a payment service. It answers a key that it knows with the same payment, and pays every other request.
type Payments struct {
	// Before, if set, is called ahead of each request, and drops it unpaid by returning false.
	Before func(order string) bool
	// After, if set, is called between paying and answering.
	After func(order string)

	mu       sync.Mutex
	paid     map[string][]Payment // by order
	byKey    map[string]Payment
	count    int
	absorbed int
}

// Start serves on loopback over HTTPS, which the template demands, and writes the certificate to a file.
func (p *Payments) Start(certificate string) (*httptest.Server, error) {
	server := httptest.NewUnstartedServer(p)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // A killed function breaks off its handshake.
	server.StartTLS()
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

func (p *Payments) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in refund.Refund
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil || p.Before != nil && !p.Before(in.Order) {
		panic(http.ErrAbortHandler)
	}
	payment := p.pay(in.Order, r.Header.Get("Idempotency-Key"))
	if p.After != nil {
		p.After(in.Order)
	}
	_ = json.NewEncoder(w).Encode(payment)
}

func (p *Payments) pay(order, key string) Payment {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paid == nil {
		p.paid, p.byKey = map[string][]Payment{}, map[string]Payment{}
	}
	if earlier, known := p.byKey[key]; known && key != "" {
		p.absorbed++
		return earlier
	}
	p.count++
	payment := Payment{Number: p.count, Key: key}
	p.paid[order], p.byKey[key] = append(p.paid[order], payment), payment
	return payment
}

// Paid returns an order's payments.
func (p *Payments) Paid(order string) []Payment {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.paid[order])
}

// Absorbed counts the requests that repeated a key, and so moved no money.
func (p *Payments) Absorbed() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.absorbed
}
