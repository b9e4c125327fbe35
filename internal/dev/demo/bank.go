package demo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/onceward/onceward/examples/refund"
)

// bank is a payment service. It pays for every request, except one whose Idempotency-Key it has seen.
type bank struct {
	seen *tally
	mu   sync.Mutex
	paid map[string]int // the payment's number, by key
	last string         // what it did with the latest request
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in refund.Refund
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, "The body is no refund.", http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if b.paid[key] == 0 || key == "" {
		b.seen.add(payments, in.Order)
		b.paid[key], b.last = b.seen.total(payments), "pays under the key "+key
	} else {
		b.last = "has seen the key " + key + ", and pays nothing"
	}
	b.seen.add(charges, in.Order)
	fmt.Fprintf(w, `{"id":"pay_%d"}`, b.paid[key])
}

func (b *bank) latest() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last
}
