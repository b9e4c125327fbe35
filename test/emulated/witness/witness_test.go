package witness

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward/internal/webhook"
)

func TestPaymentsAbsorbOnlyAKnownKey(t *testing.T) {
	var p Payments
	for _, key := range []string{"a", "a", "b", "", ""} {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"order":"A-1"}`))
		r.Header.Set("Idempotency-Key", key)
		p.ServeHTTP(httptest.NewRecorder(), r)
	}
	if want := []Payment{{1, "a"}, {2, "b"}, {3, ""}, {4, ""}}; !slices.Equal(p.Paid("A-1"), want) || p.Absorbed() != 1 {
		t.Errorf("paid %v and absorbed %d", p.Paid("A-1"), p.Absorbed())
	}
}

func TestReceiverSeesGapsRepeatsAndWrongSignatures(t *testing.T) {
	secret := webhook.NewSecret()
	receiver, err := NewReceiver(secret)
	if err != nil {
		t.Fatal(err)
	}
	post := func(secret string, inBody, inHeader int) {
		signer, err := webhooks.NewWebhook(secret)
		if err != nil {
			t.Fatal(err)
		}
		body, now := fmt.Sprintf(`{"id":"t","status":{"state":"s%d"},"metadata":{"onceward":{"seq":%[1]d}}}`, inBody), time.Now()
		signature, err := signer.Sign("id", now, []byte(body))
		if err != nil {
			t.Fatal(err)
		}
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set(webhooks.HeaderWebhookID, "id")
		r.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		r.Header.Set(webhooks.HeaderWebhookSignature, signature)
		r.Header.Set("Onceward-Sequence", strconv.Itoa(inHeader))
		receiver.ServeHTTP(httptest.NewRecorder(), r)
	}
	for _, seq := range []int{1, 2, 4, 1} {
		post(secret, seq, seq)
	}
	post(webhook.NewSecret(), 5, 5)
	post(secret, 5, 6)
	if heard := receiver.Heard("t"); heard != (Heard{Seq: 4, State: "s4", Gaps: 1, Repeats: 1}) || receiver.Refused() != 2 {
		t.Errorf("heard %+v and refused %d", heard, receiver.Refused())
	}
}
