package compat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/client"
	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

// charge acts out what its key names.
func (d *deployment) charge(id string) once.Call[string, string] {
	options := once.Options{Namespace: "test", KeyTTL: 24 * time.Hour}
	if id == "in-doubt" {
		options.KeyTTL = 0
	}
	return once.Call[string, string]{
		Store: d.claims, Name: "charge", Options: options,
		Do: func(_ context.Context, k once.Key, _ string) (string, error) {
			d.called("once %s: %s %s", id, k, k.UUID())
			switch d.age + " " + id {
			case "old failed":
				return "", &once.Failure{Code: "DECLINED", Message: "old"}
			case "old not-done":
				return "", once.NotDone(errDown)
			case "old unsure", "old in-doubt":
				return "", errDown
			}
			return d.age, nil
		},
	}.For(caller)
}

func (d *deployment) wantOnce(id, want string, wantErr error) {
	d.t.Helper()
	if got, err := d.charge(id).Once(d.t.Context(), id, "input"); got != want || !errors.Is(err, wantErr) {
		d.t.Errorf("once %s: %q, %v; want %q, %v", id, got, err, want, wantErr)
	}
}

func (d *deployment) wantFailure() {
	_, err := d.charge("failed").Once(d.t.Context(), "failed", "input")
	failure, _ := errors.AsType[*once.Failure](err)
	equal(d.t, "the recorded failure", failure, &once.Failure{Code: "DECLINED", Message: "old"})
}

func (d *deployment) wantResponse() {
	h, err := once.Middleware{Store: d.claims, Name: "orders", Logger: quiet, Caller: func(*http.Request) string { return caller }}.Wrap(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/"+d.age)
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, d.age)
		}))
	must(d.t, err)
	req, reply := httptest.NewRequest(http.MethodPost, "/orders?n=1", strings.NewReader(`{"cents":1200}`)), httptest.NewRecorder()
	req.Header.Set("Idempotency-Key", "response")
	req.Header.Set("Content-Type", "application/json")
	h.ServeHTTP(reply, req)
	equal(d.t, "the recorded response", fmt.Sprint(reply.Code, " ", reply.Header().Get("Location"), " ", reply.Body), "201 /old old")
}

// writeOnce calls crash from within the last call's work, where a crash would leave its key held.
func (d *deployment) writeOnce(crash func()) {
	d.wantOnce("completed", "old", nil)
	d.wantOnce("payload", "old", nil)
	for _, id := range []string{"not-done", "unsure", "in-doubt"} {
		d.wantOnce(id, "", errDown)
	}
	d.wantFailure()
	d.wantResponse()
	call := d.charge("crashed")
	call.Do = func(context.Context, once.Key, string) (string, error) { crash(); return "", nil }
	_, err := call.Once(d.t.Context(), "crashed", "input")
	must(d.t, err)
}

func (d *deployment) finishOnce() {
	t, ctx := d.t, d.t.Context()
	d.wantOnce("expired", "", once.ErrExpired)
	d.wantOnce("completed", "old", nil)
	d.wantOnce("payload", "old", nil)
	for _, id := range []string{"not-done", "unsure", "crashed"} {
		d.wantOnce(id, "new", nil)
	}
	d.wantFailure()
	d.wantResponse()
	if _, err := d.charge("completed").Once(ctx, "completed", "other input"); !errors.Is(err, once.ErrConflict) {
		t.Errorf("other input: %v", err)
	}
	_, err := d.charge("in-doubt").Once(ctx, "in-doubt", "input")
	doubt, ok := errors.AsType[*once.InDoubtError](err)
	if !ok {
		t.Fatalf("a guarded call that may have happened: %v", err)
	}
	var listed []once.Doubt
	for found, err := range d.claims.Doubts(ctx) {
		must(t, err)
		listed = append(listed, found)
	}
	equal(t, "the doubts", listed, []once.Doubt{{InDoubtError: *doubt}})
	equal(t, "the doubt's call", []string{doubt.Namespace, doubt.Name, doubt.Caller}, []string{"test", "charge", caller})
	must(t, d.charge("in-doubt").Resolve(ctx, "in-doubt", doubt.Fence, "resolved"))
	d.wantOnce("in-doubt", "resolved", nil)
}

// receive hands the inbox a signed event, and returns its answer. The writer fails to handle event 2.
func (d *deployment) receive(seq int) int {
	const secret = "whsec_Zml4dHVyZQ=="
	in, err := inbox.New(inbox.Config{
		Store: d.claims, Name: "test", Logger: quiet, Senders: []inbox.Sender{{Name: caller, Secrets: []string{secret}}},
		Handle: func(_ context.Context, e inbox.Event) error {
			if d.called("inbox event %d: %s", e.Seq, e.Key); d.age == "old" && e.Seq == 2 {
				return errDown
			}
			return nil
		},
	})
	must(d.t, err)
	body := fmt.Sprintf(`{"id":"t-1","status":{"state":"working"},"final":false,"metadata":{"onceward":{"seq":%d}}}`, seq)
	signer, err := webhooks.NewWebhook(secret)
	must(d.t, err)
	signature, err := signer.Sign("id", time.Now(), []byte(body))
	must(d.t, err)
	req, reply := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set(webhooks.HeaderWebhookID, "id")
	req.Header.Set(webhooks.HeaderWebhookTimestamp, fmt.Sprint(time.Now().Unix()))
	req.Header.Set(webhooks.HeaderWebhookSignature, signature)
	in.ServeHTTP(reply, req)
	return reply.Code
}

func (d *deployment) writeInbox() {
	equal(d.t, "the inbox's answers", []int{d.receive(1), d.receive(2)}, []int{http.StatusNoContent, http.StatusInternalServerError})
}

func (d *deployment) finishInbox() {
	equal(d.t, "the inbox's answers", []int{d.receive(1), d.receive(2)}, []int{http.StatusOK, http.StatusNoContent})
}

// serverURL is never dialled: a client's transport calls the handler.
const serverURL = "https://agent.test"

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type billing struct{ api.Static }

func (billing) Caller(*http.Request) (string, error) { return "billing", nil }

// client returns one whose process dies, by the end of ctx, at the point that crash names.
func (d *deployment) client(crash string) (*client.Client, context.Context) {
	ctx, die := context.WithCancel(d.t.Context())
	server := api.NewHandler(api.Config{Service: d.Service, Auth: billing{}, Log: quiet, PublicURL: serverURL})
	c, err := client.New(client.Config{URL: serverURL, Caller: "billing", Outbox: d.claims, HTTPClient: &http.Client{
		Transport: transport(func(r *http.Request) (*http.Response, error) {
			reply, posts := httptest.NewRecorder(), r.Method == http.MethodPost
			if !posts || crash != "request-lost" {
				server.ServeHTTP(reply, r)
			}
			if crash == "saved" || (posts && strings.HasSuffix(crash, "-lost")) {
				die()
				return nil, errDown
			}
			return reply.Result(), nil
		}),
	}})
	must(d.t, err)
	d.t.Cleanup(die)
	return c, ctx
}

func intent(key string) client.Message {
	return client.Message{Key: key, ContextID: "orders", Parts: []agent.Part{agent.Text("refund " + key)}}
}

func (d *deployment) writeOutbox() {
	for _, key := range []string{"accepted", "saved", "request-lost", "reply-lost"} {
		c, ctx := d.client(key)
		_, err := c.Send(ctx, intent(key))
		_, pending := errors.AsType[*client.PendingError](err)
		equal(d.t, fmt.Sprint(key, " is pending after ", err), pending, key != "accepted")
	}
}

func (d *deployment) finishOutbox() {
	c, ctx := d.client("")
	var got []string
	for in, err := range c.Pending(ctx) {
		must(d.t, err)
		got = append(got, fmt.Sprintf("%s, attempted %t", in.Parts[0].Text, in.Attempted))
	}
	equal(d.t, "pending", got, []string{"refund reply-lost, attempted true", "refund request-lost, attempted true", "refund saved, attempted false"})
	for task, err := range c.Recover(ctx) {
		must(d.t, err)
		d.called("outbox %s: task %s in %s, replayed %t", task.Key, task.ID, task.ContextID, task.Replayed)
	}
	for in, err := range c.Pending(ctx) {
		d.t.Errorf("%s is still pending: %v", in.Key, err)
	}
	task, err := c.Send(ctx, intent("accepted"))
	must(d.t, err)
	d.called("outbox accepted: task %s in %s, replayed %t", task.ID, task.ContextID, task.Replayed)

	// With no server to ask, only the outbox can know that the key is taken.
	c, ctx = d.client("saved")
	if _, err := c.Send(ctx, client.Message{Key: "accepted", Parts: []agent.Part{agent.Text("other")}}); !errors.Is(err, client.ErrKeyConflict) {
		d.t.Errorf("other content under an accepted key: %v", err)
	}
}
