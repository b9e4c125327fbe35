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
	// once: the work of key "welcome/7" may have happened; find out, and resolve fence 1
	// <nil>
	// msg-41 <nil>
}

func ExampleMiddleware() {
	store, remove := temporaryStore()
	defer remove()
	orders := 0
	handler, err := once.Middleware{
		Store: store, Name: "orders",
		Caller: func(*http.Request) string { return "acme" }, // as your authentication has found
	}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		orders++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", orders)
	}))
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
