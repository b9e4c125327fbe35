package serverless

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/onceward/onceward/examples/refund"
	"github.com/onceward/onceward/examples/refund/card"
	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// Lambda freezes a process once it has replied, so whatever an invocation tells must be out by then.
func TestAnInvocationEndsWithItsMetricsAndSpansOut(t *testing.T) {
	ctx, client, table, queues := t.Context(), storetest.Client(t), storetest.TableName(t), testkit.NewSQS(t, nil)
	if err := ddbregistry.CreateTable(ctx, client, table); err != nil {
		t.Fatal(err)
	}
	_, secret, err := api.Keyring{Client: client, Table: table}.Create(ctx, "ann")
	if err != nil {
		t.Fatal(err)
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	spans := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(spans, sdktrace.WithBatchTimeout(time.Hour)))
	defer func() { _ = provider.Shutdown(context.Background()) }()
	log, stdout := must(os.Create(filepath.Join(t.TempDir(), "stdout"))), os.Stdout
	defer log.Close()
	enter := func(id string) {
		f := loadFunction(id, testkit.Parameters{"WebhookAllowList": "127.0.0.1"})
		f.Environment["ONCEWARD_TABLE"] = table
		f.enter(t, storetest.Endpoint(t), queues.URL)
	}
	os.Stdout = log
	defer func() { os.Stdout = stdout }()
	enter("SendFunction")
	send := must(Send(ctx, APIConfig{Card: card.Refund(), TracerProvider: provider}))
	enter("WorkerFunction")
	worker := must(Worker(ctx, WorkerConfig{Agent: must(refund.New("")), TracerProvider: provider}))
	enter("WebhookFunction")
	push := must(Webhook(ctx, WebhookConfig{TracerProvider: provider}))
	os.Stdout = stdout

	told := func(span, text string) {
		t.Helper()
		if got := spans.GetSpans(); len(got) == 0 || got[len(got)-1].Name != span {
			t.Errorf("of %d spans, the last is not %s", len(got), span)
		}
		if got := must(os.ReadFile(log.Name())); !strings.Contains(string(got), text) {
			t.Errorf("the log lacks %s:\n%s", text, got)
		}
	}
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tasks/send","params":{"id":"t",`+
		`"message":{"role":"user","parts":[{"type":"text","text":"refund 12.00 for order A-1"}]},"pushNotification":{"url":%q}}}`, receiver.URL)))
	r.Header.Set("Authorization", "Bearer "+secret)
	r.Header.Set("Content-Type", "application/json")
	dev.Gateway(send).ServeHTTP(httptest.NewRecorder(), r)
	told("onceward.request", `"Namespace":"Onceward/onceward","Dimensions":[[]],"Metrics":[{"Name":"New"`)

	batch := must(json.Marshal(events.SQSEvent{Records: []events.SQSMessage{
		{EventSource: "aws:sqs", MessageId: "1", Body: engine.WakeupBody(task.Key{Caller: "ann", ID: "t"})},
	}}))
	must(worker(ctx, batch))
	told("onceward.run", `"msg":"effect recorded","caller":"ann","task":"t","fence":1`)
	must(push(ctx, batch))
	told("onceward.webhook", `"Name":"DeliveryLag"`)
}
