package inbox_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	handled   = http.StatusNoContent
	duplicate = http.StatusOK
)

func secretOf(name string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%32s", name))
}

var secret = secretOf("billing")

func fileStore(t *testing.T) *once.Store {
	store, err := once.Open(filepath.Join(t.TempDir(), "inbox.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func tableStore(t *testing.T, options ...func(*dynamodb.Options)) *once.Store {
	name := storetest.TableName(t)
	if err := once.CreateTable(t.Context(), storetest.Client(t), name); err != nil {
		t.Fatal(err)
	}
	return once.DynamoDB(storetest.Client(t, options...), name)
}

func eachStore(t *testing.T, test func(*testing.T, *once.Store)) {
	t.Run("file", func(t *testing.T) { test(t, fileStore(t)) })
	t.Run("dynamodb", func(t *testing.T) { test(t, tableStore(t)) })
}

// receiver is an inbox, and the calls of its Handle.
type receiver struct {
	http.Handler
	t     *testing.T
	mu    sync.Mutex
	calls []inbox.Event
}

func newReceiver(t *testing.T, c inbox.Config) *receiver {
	t.Helper()
	r, handle := &receiver{t: t}, c.Handle
	if c.Senders == nil {
		c.Senders = []inbox.Sender{{Name: "billing", Secrets: []string{secret}}}
	}
	c.Logger = slog.New(slog.DiscardHandler)
	c.Handle = func(ctx context.Context, e inbox.Event) error {
		r.mu.Lock()
		r.calls = append(r.calls, e)
		r.mu.Unlock()
		if handle == nil {
			return nil
		}
		return handle(ctx, e)
	}
	var err error
	if r.Handler, err = inbox.New(c); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *receiver) answer(req *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, req)
	return w
}

func (r *receiver) want(status int, req *http.Request) *httptest.ResponseRecorder {
	r.t.Helper()
	w := r.answer(req)
	if w.Code != status {
		r.t.Errorf("got %d %s, want %d", w.Code, w.Body, status)
	}
	return w
}

func (r *receiver) wantCalls(n int) []inbox.Event {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.calls) != n {
		r.t.Fatalf("Handle was called %d times, want %d", len(r.calls), n)
	}
	return slices.Clone(r.calls)
}

func working(taskID string, seq int) string {
	return fmt.Sprintf(`{"id":%q,"status":{"state":"working"},"final":false,"metadata":{"onceward":{"seq":%d}}}`, taskID, seq)
}

func signed(secret, body string) *http.Request { return signedAt(secret, body, time.Now()) }

func signedAt(secret, body string, at time.Time) *http.Request {
	webhook, err := webhooks.NewWebhook(secret)
	if err != nil {
		panic(err)
	}
	signature, err := webhook.Sign("msg_1", at, []byte(body))
	if err != nil {
		panic(err)
	}
	return with(httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", bytes.NewBufferString(body)),
		"webhook-id: msg_1", "webhook-timestamp: "+strconv.FormatInt(at.Unix(), 10), "webhook-signature: "+signature)
}

func with(req *http.Request, headers ...string) *http.Request {
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return req
}
