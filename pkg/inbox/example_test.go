package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

func Example() {
	dir, err := os.MkdirTemp("", "inbox")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	store, err := once.Open(filepath.Join(dir, "inbox.db")) // or once.DynamoDB, which replicas can share
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	handler, err := inbox.New(inbox.Config{
		Store:   store,
		Senders: []inbox.Sender{{Name: "production/billing", Secrets: []string{secret}}},
		Handle: func(_ context.Context, e inbox.Event) error {
			fmt.Printf("%s #%d is %s\n", e.TaskID, e.Seq, e.State)
			return nil
		},
	})
	if err != nil {
		log.Panic(err)
	}

	// The sender never saw the first reply, and posts the event again.
	for range 2 {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, signed(secret, `{"id":"t-9f2c","status":{"state":"completed"},"final":true,"metadata":{"onceward":{"seq":4}}}`))
		fmt.Println(reply.Code)
	}
	// Output:
	// t-9f2c #4 is completed
	// 204
	// 200
}

// Handle fails once, so the sender posts the event again. Both calls get the same key to pass on.
func ExampleEvent() {
	dir, err := os.MkdirTemp("", "inbox")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	store, err := once.Open(filepath.Join(dir, "inbox.db"))
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	tried := map[once.Key]bool{}
	handler, err := inbox.New(inbox.Config{
		Store:   store,
		Senders: []inbox.Sender{{Name: "production/billing", Secrets: []string{secret}}},
		Logger:  slog.New(slog.DiscardHandler),
		Handle: func(_ context.Context, e inbox.Event) error {
			if !tried[e.Key] {
				tried[e.Key] = true
				return errors.New("the mail server is down")
			}
			fmt.Println(e.State, "after", e.Effects.Happened)
			return nil
		},
	})
	if err != nil {
		log.Panic(err)
	}

	for range 2 {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, signed(secret, `{"id":"t-9f2c","status":{"state":"canceled"},"final":true,
			"metadata":{"onceward":{"seq":4,"effects":{"happened":["pay"]}}}}`))
		fmt.Println(reply.Code)
	}
	// Output:
	// 500
	// canceled after [pay]
	// 204
}
