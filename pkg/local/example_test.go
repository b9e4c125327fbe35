package local_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/client"
	"github.com/onceward/onceward/pkg/local"
)

var greeting string

// A program's main function would call local.Main(greeter).
var greeter = local.App{
	Name:     "greeter",
	Card:     a2a.AgentCard{Name: "Greeter"},
	DevFlags: func(flags *flag.FlagSet) { flags.StringVar(&greeting, "greeting", "Hello", "the word to greet with") },
	NewAgent: func(context.Context, local.Dev) (agent.Agent, error) {
		prefix := greeting + ", "
		return agent.Agent{Run: func(ctx context.Context, t agent.Task) error {
			return agent.Complete(ctx, agent.Text(prefix+t.Message.Text()))
		}}, nil
	},
}

// The dev server on a free port, with a flag of the agent's own, and the same send twice.
func ExampleRun() {
	dir, err := os.MkdirTemp("", "greeter")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	ctx, stop := context.WithCancel(context.Background())
	printed, stdout := io.Pipe()
	exited := make(chan int)
	go func() {
		code := local.Run(ctx, greeter, []string{"dev", "--addr", "127.0.0.1:0", "--data", dir, "--greeting", "Welcome"}, stdout, os.Stderr)
		stdout.Close()
		exited <- code
	}()
	first, _ := bufio.NewReader(printed).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, printed) }()
	url := regexp.MustCompile(`http://\S+`).FindString(first)

	send := []string{"send", "--url", url, "--outbox", filepath.Join(dir, "outbox.db"), "--key", "greet/Ada", "--wait", "--json", "Ada"}
	for range 2 {
		var reply bytes.Buffer
		local.Run(ctx, greeter, send, &reply, os.Stderr)
		var t client.Task
		if err := json.Unmarshal(reply.Bytes(), &t); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q replayed: %t\n", t.State, t.Message.Text(), t.Replayed)
	}

	stop()
	fmt.Println("dev exited with", <-exited)
	// Output:
	// completed "Welcome, Ada" replayed: false
	// completed "Welcome, Ada" replayed: true
	// dev exited with 0
}
