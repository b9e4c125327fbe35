package dev

import (
	"context"
	"log/slog"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/aws/aws-lambda-go/events"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/webhook"
	"github.com/onceward/onceward/pkg/agent"
)

// Config describes a stack. It needs a Table, and an Agent unless NoWorker is set.
type Config struct {
	Table *Table
	Agent agent.Agent
	Card  a2a.AgentCard
	// ExtendedCard, if set, is the card for authenticated callers.
	ExtendedCard *a2a.AgentCard

	// BaseURL is where the outside reaches this stack, for callbacks.
	BaseURL string
	// WebhookSecret signs every caller's webhooks. Default: a random one.
	WebhookSecret string
	// Guard decides where webhooks go. The default reaches nothing but loopback.
	Guard *webhook.Guard

	// Registry, if set, is what the handlers use in place of the table's own. It must reach the same items.
	Registry store.Registry
	// Auth defaults to calling everyone "local".
	Auth api.Authenticator
	// Policy defaults, as a whole, to task.DefaultPolicy.
	Policy task.Policy
	// Namespace is part of every downstream key. Default "dev".
	Namespace string
	// Now is the lifecycle's clock. Queue delays, the sweep's ticker and deadlines keep real time, so a test
	// that moves the clock then calls Sweep or Wake.
	Now func() time.Time
	// Observe is told of each change that this stack stores.
	Observe func(ctx context.Context, before *task.Head, change *task.Change)
	// Log defaults to discarding.
	Log *slog.Logger
	// TracerProvider, if set, gets the handlers' spans.
	TracerProvider trace.TracerProvider

	// WaitLimit bounds a blocking send. Zero means the edge's default.
	WaitLimit time.Duration
	// APITimeout and WorkerTimeout are the deadlines of invocations. They default to the template's.
	APITimeout, WorkerTimeout time.Duration
	// Redelivery is how long a wake-up that failed stays hidden. Default 1 s.
	Redelivery time.Duration

	// NoWorker leaves out the stream, the queues and the sweep's ticker: a replica that only answers.
	NoWorker bool
	// NoSweep leaves sweeping to Stack.Sweep.
	NoSweep bool
	// Records, if set, gets each batch that passed the stream's filter, and returns what the worker sees of it.
	Records func([]events.DynamoDBEventRecord) []events.DynamoDBEventRecord
	// Wakeups, if set, gets each batch that the worker sends, and returns what the queue holds of it.
	// The worker is told that all were sent. Calls may overlap.
	Wakeups func(QueueName, []engine.Wakeup) []engine.Wakeup
}

// QueueName names one of the two queues.
type QueueName string

// The queues.
const (
	RunQueue      QueueName = "run"
	DeliveryQueue QueueName = "delivery"
)

// The template's settings.
const (
	apiTimeout     = 870 * time.Second
	workerTimeout  = 900 * time.Second
	webhookTimeout = 300 * time.Second
	streamBatch    = 100
	streamRetries  = 3
	maxReceives    = 5
)
