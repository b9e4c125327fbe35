package serverless_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/aws/aws-lambda-go/events"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/serverless"
)

// A function's main passes the handler to lambda.Start. Here it gets the same request twice, as from API Gateway.
func ExampleSend() {
	out, undo := deployed() // stands in for the template, with Auth=iam
	defer undo()

	ctx := context.Background()
	send, err := serverless.Send(ctx, serverless.APIConfig{Card: a2a.AgentCard{Name: "Refunds"}})
	if err != nil {
		log.Fatal(err)
	}

	request := events.APIGatewayProxyRequest{HTTPMethod: "POST", Path: "/", Body: `{"jsonrpc":"2.0","id":1,"method":"tasks/send",
		"params":{"id":"t-9f2c","message":{"role":"user","parts":[{"type":"text","text":"refund 12.00 for order A-1"}]}}}`}
	request.RequestContext.Identity.UserArn = "arn:aws:iam::123456789012:user/billing"
	for range 2 {
		response, err := send(ctx, request)
		if err != nil {
			log.Fatal(err)
		}
		var reply struct {
			Result struct {
				ID       string
				Metadata struct{ Onceward struct{ Replayed bool } }
			}
		}
		if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
			log.Fatal(err)
		}
		response.Close()
		fmt.Fprintln(out, response.StatusCode, reply.Result.ID, "replayed:", reply.Result.Metadata.Onceward.Replayed)
	}
	// Output:
	// 200 t-9f2c replayed: false
	// 200 t-9f2c replayed: true
}

// The agent card needs no credentials, and the extended card does.
func ExampleGet() {
	out, undo := deployed()
	defer undo()

	ctx := context.Background()
	get, err := serverless.Get(ctx, serverless.APIConfig{
		Card: a2a.AgentCard{Name: "Refunds"}, ExtendedCard: &a2a.AgentCard{Name: "Refunds for staff"},
	})
	if err != nil {
		log.Fatal(err)
	}

	signed := events.APIGatewayProxyRequest{HTTPMethod: "GET", Path: "/extendedAgentCard"}
	signed.RequestContext.Identity.UserArn = "arn:aws:iam::123456789012:user/billing"
	for _, request := range []events.APIGatewayProxyRequest{{HTTPMethod: "GET", Path: "/.well-known/agent-card.json"}, signed} {
		response, err := get(ctx, request)
		if err != nil {
			log.Fatal(err)
		}
		var card a2a.AgentCard
		err = json.NewDecoder(response.Body).Decode(&card)
		response.Close()
		fmt.Fprintln(out, response.StatusCode, card.Name, err)
	}
	// Output:
	// 200 Refunds <nil>
	// 200 Refunds for staff <nil>
}

// The worker is given a tracer provider, and then the event that the stack's schedule sends every minute.
func ExampleWorker() {
	out, undo := deployed()
	defer undo()
	ctx, exporter := context.Background(), tracetest.NewInMemoryExporter()
	greeter := agent.Agent{Run: func(ctx context.Context, t agent.Task) error {
		return agent.Complete(ctx, agent.Text("Hello, "+t.Message.Text()))
	}}

	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	worker, err := serverless.Worker(ctx, serverless.WorkerConfig{Agent: greeter, TracerProvider: provider})
	if err != nil {
		log.Fatal(err)
	}

	_, err = worker(ctx, json.RawMessage(`{"sweep":true}`))
	fmt.Fprintln(out, "swept:", err, provider.Shutdown(ctx))
	// Output: swept: <nil> <nil>
}

// The webhook function also takes callbacks. This URL is not one that an agent made.
func ExampleWebhook() {
	out, undo := deployed()
	defer undo()

	ctx := context.Background()
	webhook, err := serverless.Webhook(ctx, serverless.WebhookConfig{})
	if err != nil {
		log.Fatal(err)
	}

	reply, err := webhook(ctx, json.RawMessage(`{"httpMethod":"POST","path":"/callbacks/unknown","body":"approved"}`))
	if err != nil {
		log.Fatal(err)
	}
	var response struct{ StatusCode int }
	err = json.NewDecoder(reply).Decode(&response)
	fmt.Fprintln(out, response.StatusCode, err)
	// Output: 404 <nil>
}
