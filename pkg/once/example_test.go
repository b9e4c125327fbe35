package once_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/onceward/onceward/pkg/once"
)

// temporaryStore stands in for once.DynamoDB(client, table).
func temporaryStore() (store *once.Store, remove func()) {
	dir, err := os.MkdirTemp("", "once")
	if err != nil {
		log.Fatal(err)
	}
	if store, err = once.Open(filepath.Join(dir, "once.db")); err != nil {
		log.Fatal(err)
	}
	return store, func() { _ = errors.Join(store.Close(), os.RemoveAll(dir)) }
}

type Refund struct{ Cents int }

type Receipt struct{ ID string }

type paymentService struct{}

func (paymentService) Refund(_ context.Context, in Refund, _ string) (Receipt, error) {
	fmt.Println("paying", in.Cents)
	return Receipt{ID: "re_1"}, nil
}

func Example() {
	store, remove := temporaryStore()
	defer remove()
	ctx, payments, tenant, requestID, in := context.Background(), paymentService{}, "acme", "request-1", Refund{Cents: 1200}

	refund := once.Call[Refund, Receipt]{
		Store:   store,
		Name:    "refund",
		Options: once.Options{KeyTTL: 24 * time.Hour}, // only if the service drops duplicates for that long
		Do: func(ctx context.Context, key once.Key, in Refund) (Receipt, error) {
			return payments.Refund(ctx, in, string(key)) // or key.UUID()
		},
	}

	for range 2 {
		receipt, err := refund.For(tenant).Once(ctx, requestID, in)
		fmt.Println(receipt.ID, err)
	}
	// Output:
	// paying 1200
	// re_1 <nil>
	// re_1 <nil>
}

func ExampleCall() {
	store, remove := temporaryStore()
	defer remove()
	refund := once.Call[int, string]{Store: store, Name: "refund",
		Do: func(_ context.Context, key once.Key, cents int) (string, error) {
			fmt.Println("paying", cents, "under", key)
			return "re_1", nil
		}}

	for _, cents := range []int{1200, 1200, 9900} {
		receipt, err := refund.For("acme").Once(context.Background(), "order A-1", cents)
		fmt.Printf("%q %v\n", receipt, err)
	}
	// Output:
	// paying 1200 under ow_04fbbb77675c46018070c446a492148f
	// "re_1" <nil>
	// "re_1" <nil>
	// "" once: the key was used with other input; new work needs a new key
}

func ExampleCall_Resolve() {
	store, remove := temporaryStore()
	defer remove()
	ctx := context.Background()
	email := once.Call[string, string]{Store: store, Name: "email",
		Do: func(context.Context, once.Key, string) (string, error) { return "", errors.New("connection reset") }}

	_, err := email.Once(ctx, "welcome/7", "ann@example.com")
	if doubt, ok := errors.AsType[*once.InDoubtError](err); ok {
		fmt.Println(doubt)
		// The mail server's log shows that it went out.
		fmt.Println(email.Resolve(ctx, doubt.Key, doubt.Fence, "msg-41"))
	}
	fmt.Println(email.Once(ctx, "welcome/7", "ann@example.com"))
	// Output:
	// once: the work of key "welcome/7" of call "email" may have happened; find out whether it did, then settle fence 1 with Call.Resolve, ResolveFailed or ResolveNotDone, or with the command 'onceward once resolve'
	// <nil>
	// msg-41 <nil>
}

func ExampleMiddleware() {
	store, remove := temporaryStore()
	defer remove()
	orders, mux := 0, http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, _ *http.Request) {
		orders++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", orders)
	})
	userOf := func(*http.Request) string { return "acme" } // as your authentication has found
	handler, err := once.Middleware{Store: store, Name: "orders", Caller: userOf}.Wrap(mux)
	if err != nil {
		log.Fatal(err)
	}

	for range 2 {
		r, w := httptest.NewRequest(http.MethodPost, "/orders", nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", `"cart-19"`)
		handler.ServeHTTP(w, r)
		fmt.Println(w.Code, w.Body, w.Header().Values("Idempotent-Replayed"))
	}
	// Output:
	// 201 order 1 []
	// 201 order 1 [true]
}

// NotDone frees the key, and a Failure is final.
func ExampleNotDone() {
	store, remove := temporaryStore()
	defer remove()
	answers := []error{once.NotDone(errors.New("rate limited")), &once.Failure{Code: "DECLINED", Message: "The card was declined."}}
	calls := 0
	charge := once.Call[int, string]{Store: store, Name: "charge",
		Do: func(context.Context, once.Key, int) (string, error) { calls++; return "", answers[calls-1] }}

	for range 3 {
		_, err := charge.Once(context.Background(), "order A-1", 1200)
		fmt.Println(calls, err)
	}
	// Output:
	// 1 rate limited
	// 2 DECLINED: The card was declined.
	// 2 DECLINED: The card was declined.
}

// Two mails are in doubt. The mail server's log shows that one bounced, and that the other never arrived.
func ExampleStore_Doubts() {
	store, remove := temporaryStore()
	defer remove()
	ctx, now := context.Background(), time.Now()
	email := once.Call[string, string]{Store: store, Name: "email", Options: once.Options{Now: func() time.Time { return now }},
		Do: func(context.Context, once.Key, string) (string, error) { return "", errors.New("connection reset") }}
	for _, key := range []string{"bounced", "lost"} {
		_, _ = email.Once(ctx, key, "ann@example.com")
	}

	now = now.Add(time.Hour) // "not done" is refused until the doubt's SettlesAt
	for doubt, err := range store.Doubts(ctx) {
		switch {
		case err != nil:
		case doubt.Key == "bounced":
			err = email.ResolveFailed(ctx, doubt.Key, doubt.Fence, once.Failure{Code: "BOUNCED", Message: "No such mailbox."})
		default:
			err = email.ResolveNotDone(ctx, doubt.Key, doubt.Fence)
		}
		fmt.Println(doubt.Name, doubt.Key, err)
	}
	// Unordered output:
	// email bounced <nil>
	// email lost <nil>
}

// The handler passes the downstream key on, so it may run again after a 5xx. The bank's decline is its stored answer.
func ExampleMarkStoredAnswer() {
	store, remove := temporaryStore()
	defer remove()
	seen := map[once.Key]bool{}
	handler, err := once.Middleware{
		Store: store, Name: "charges", Caller: func(*http.Request) string { return "acme" }, Options: once.Options{KeyTTL: 24 * time.Hour},
	}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key, _ := once.KeyFrom(r.Context()); !seen[key] {
			seen[key] = true
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		once.MarkStoredAnswer(r.Context())
		w.WriteHeader(http.StatusPaymentRequired)
	}))
	if err != nil {
		log.Fatal(err)
	}

	for range 3 {
		r, w := httptest.NewRequest(http.MethodPost, "/charges", nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", "cart-19")
		handler.ServeHTTP(w, r)
		fmt.Println(w.Code, w.Header().Values("Idempotent-Replayed"))
	}
	// Output:
	// 504 []
	// 402 []
	// 402 [true]
}

// The handler panics, so nobody knows whether it made the order. A person finds it, and supplies the response.
func ExampleMiddleware_Resolver() {
	store, remove := temporaryStore()
	defer remove()
	ctx := context.Background()
	m := once.Middleware{Store: store, Name: "orders", Caller: func(*http.Request) string { return "acme" }}
	handler, err := m.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("out of memory") }))
	if err != nil {
		log.Fatal(err)
	}
	order := func() {
		defer func() { _ = recover() }() // as net/http does
		r, w := httptest.NewRequest(http.MethodPost, "/orders", nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", "cart-19")
		handler.ServeHTTP(w, r)
		fmt.Println(w.Code, w.Body)
	}

	order()
	for doubt, err := range store.Doubts(ctx) {
		if err == nil {
			err = m.Resolver(doubt.Caller).Resolve(ctx, doubt.Key, doubt.Fence, once.Response{Status: http.StatusCreated, Body: []byte("order 7")})
		}
		fmt.Println("resolved", doubt.Key, err)
	}
	order()
	// Output:
	// resolved cart-19 <nil>
	// 201 order 7
}
