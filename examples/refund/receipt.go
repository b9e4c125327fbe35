package refund

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenthttp"
)

// Receipt is the content of the artifact "receipt".
type Receipt struct {
	Refund
	// Payment is the payment service's reply. One that does not fit is given as {"cut": true, "start": "…"}.
	Payment json.RawMessage `json:"payment"`
}

const (
	// maxValue is what a step's result or an artifact may hold.
	maxValue = agenthttp.MaxBody
	// receiptRoom is enough for all of a receipt but its payment, even if every byte of the order needs an escape.
	receiptRoom = 2 << 10
	mostNesting = 90
)

// paymentOf returns a 2xx reply as JSON. The money has moved, so a reply that is not JSON, or is too long, is no reason to
// fail or to pay again.
func paymentOf(reply agenthttp.Reply) json.RawMessage {
	body := bytes.TrimSpace(bytes.TrimPrefix(reply.Body, []byte("\uFEFF")))
	payment := body
	if len(body) == 0 {
		payment = []byte("null")
	} else if !jsontext.Value(body).IsValid() || depth(body) > mostNesting {
		payment = quote(body)
	}
	if reply.Cut || len(payment) > maxValue-receiptRoom {
		return cut(body, maxValue-receiptRoom)
	}
	return payment
}

// cut returns the mark of a reply that does not fit, with as much of its start as surely fits in size bytes.
func cut(reply []byte, size int) json.RawMessage {
	const longestEscape = len(`\u0000`)
	start := reply[:min(len(reply), max(size, 0)/(longestEscape+1))]
	return slices.Concat([]byte(`{"cut":true,"start":`), quote(bytes.ToValidUTF8(start, nil)), []byte("}"))
}

func quote(text []byte) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces the invalid UTF-8 that it reports
	return quoted
}

func depth(value []byte) (deepest int) {
	dec := jsontext.NewDecoder(bytes.NewReader(value))
	for _, err := dec.ReadToken(); err == nil; _, err = dec.ReadToken() {
		deepest = max(deepest, dec.StackDepth())
	}
	return deepest
}

// fit cuts those payments of a list's receipts for which one artifact has no room. Each child keeps its own receipt.
func fit(receipts []agent.Part) []agent.Part {
	const framing = 64
	marked, room := slices.Clone(receipts), maxValue-receiptRoom
	for i, part := range receipts {
		if r, err := agent.Decode[Receipt]([]agent.Part{part}); err == nil {
			if r.Payment = cut(r.Payment, 0); len(agent.Data(r).Data) < len(part.Data) {
				marked[i] = agent.Data(r)
			}
		}
		room -= framing + len(marked[i].Data) + len(part.Text)
	}
	for i, part := range receipts {
		if more := len(part.Data) - len(marked[i].Data); more <= room {
			marked[i], room = part, room-more
		}
	}
	return marked
}
