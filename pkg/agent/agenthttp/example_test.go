package agenthttp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenthttp"
)

func ExampleSend() {
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("card") == "expired" {
			w.WriteHeader(http.StatusPaymentRequired)
		}
		fmt.Fprint(w, "charge-1")
	}))
	defer bank.Close()

	charge := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do: func(ctx context.Context, key agent.Key, form string) (string, error) {
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, bank.URL, strings.NewReader(form))
			if err != nil {
				return "", agent.Retry(err, 0)
			}
			req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			req.Header.Set("Idempotency-Key", string(key))
			reply := agenthttp.Send(nil, req)
			return string(reply.Body), reply.Err("CHARGE_REFUSED")
		},
	}

	// An agent calls charge.Once, which calls Do with the task's key.
	fmt.Println(charge.Do(context.Background(), "key-1", "card=good"))
	_, err := charge.Do(context.Background(), "key-2", "card=expired")
	fmt.Println(err)
	// Output:
	// charge-1 <nil>
	// CHARGE_REFUSED: The service refused with HTTP 402.
}

// This service answers a decline with 400, which would otherwise be retried.
func ExampleReply_Err() {
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
	defer bank.Close()
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, bank.URL, nil)
	if err != nil {
		fmt.Println(err)
		return
	}

	reply := agenthttp.Send(nil, req)
	if reply.Status == http.StatusBadRequest {
		reply.Outcome = agenthttp.Refused
	}
	fmt.Println(agent.IsFailure(reply.Err("DECLINED"), "DECLINED"))
	// Output: true
}

func ExampleRetryAfter() {
	fmt.Println(agenthttp.RetryAfter(http.Header{"Retry-After": {"120"}}))
	// Output: 2m0s
}
