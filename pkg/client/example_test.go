package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/onceward/onceward/examples/refund"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/client"
	"github.com/onceward/onceward/pkg/once"
)

func ExampleClient_Send() {
	url, dir, stop := refundServer()
	defer stop()
	ctx := context.Background()
	outbox := must(once.Open(filepath.Join(dir, "outbox.db")))
	defer outbox.Close()
	c := must(client.New(client.Config{URL: url, Outbox: outbox}))

	m := client.Message{Key: "refund/A-1", Parts: []agent.Part{agent.Text("refund 12.00 for order A-1")}}
	first, second := must(c.Send(ctx, m)), must(c.Send(ctx, m))
	fmt.Println("one task:", first.ID == second.ID)
	fmt.Println(must(c.Wait(ctx, first.ID)).State)

	m.Parts = []agent.Part{agent.Text("refund 99.00 for order A-1")}
	_, err := c.Send(ctx, m)
	fmt.Println("conflict:", errors.Is(err, client.ErrKeyConflict))
	// Output:
	// one task: true
	// completed
	// conflict: true
}

func ExampleClient_Watch() {
	url, dir, stop := refundServer()
	defer stop()
	ctx := context.Background()
	outbox := must(once.Open(filepath.Join(dir, "outbox.db")))
	defer outbox.Close()
	c := must(client.New(client.Config{URL: url, Outbox: outbox}))

	t := must(c.Send(ctx, client.Message{Parts: []agent.Part{agent.Text("refund 500.00 for order A-2")}}))
	for e, err := range c.Watch(ctx, t.ID, 0) {
		switch {
		case err != nil:
			log.Fatal(err)
		case e.State.Waiting():
			fmt.Println("approving")
			must(c.Answer(ctx, e.TaskID, e.Seq, client.Message{Parts: []agent.Part{agent.Text("approve")}}))
		case e.Artifact != nil:
			fmt.Println(e.Artifact.Name)
		}
	}
	// Output:
	// approving
	// receipt
}

func ExampleClient_Recover() {
	url, dir, stop := refundServer()
	defer stop()
	outbox := must(once.Open(filepath.Join(dir, "outbox.db")))
	defer outbox.Close()

	// This client meets an outage, and gives up.
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	doomed := must(client.New(client.Config{URL: url, Outbox: outbox, HTTPClient: &http.Client{Transport: outage(giveUp)}}))
	_, err := doomed.Send(ctx, client.Message{Key: "refund/A-3", Parts: []agent.Part{agent.Text("refund 3.00 for order A-3")}})
	if pending, ok := errors.AsType[*client.PendingError](err); ok {
		fmt.Println("pending:", pending.Key)
	}

	c := must(client.New(client.Config{URL: url, Outbox: outbox}))
	for t, err := range c.Recover(context.Background()) {
		fmt.Println("recovered:", t.Key, err)
	}
	// Output:
	// pending: refund/A-3
	// recovered: refund/A-3 <nil>
}

type outage func()

func (o outage) RoundTrip(*http.Request) (*http.Response, error) {
	o()
	return nil, errors.New("the network is down")
}

// refundServer stands in for "onceward dev".
func refundServer() (url, dir string, stop func()) {
	dir = must(os.MkdirTemp("", "client-example"))
	table := must(dev.OpenEmbedded(filepath.Join(dir, "registry.db")))
	stack := must(dev.Start(context.Background(), dev.Config{Table: table, Agent: must(refund.New(""))}))
	server := httptest.NewServer(stack)
	return server.URL, dir, func() {
		stack.Close()
		server.Close()
		_ = errors.Join(table.Close(), os.RemoveAll(dir))
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
