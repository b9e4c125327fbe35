package dev

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/testkit"
)

func TestSettingsAreTheTemplates(t *testing.T) {
	template, err := testkit.LoadTemplate("../../template.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]time.Duration{"SendFunction": apiTimeout, "GetFunction": apiTimeout, "WorkerFunction": workerTimeout, "WebhookFunction": webhookTimeout} {
		if f, err := template.Function(id); err != nil || time.Duration(f.Timeout)*time.Second != want {
			t.Fatalf("%s has a timeout of %d s (%v), and the dev stack one of %s", id, f.Timeout, err, want)
		}
	}
	worker, _ := template.Function("WorkerFunction")
	source := worker.Events["Stream"].Properties
	if source.BatchSize != streamBatch || source.MaximumRetryAttempts != streamRetries {
		t.Errorf("the stream has batches of %d and %d retries", source.BatchSize, source.MaximumRetryAttempts)
	}
	var filters []struct{ Pattern string }
	for _, name := range []string{ddb.WakeRun, ddb.WakeDeliver} {
		filters = append(filters, struct{ Pattern string }{fmt.Sprintf(`{"dynamodb": {"NewImage": {%q: {"N": [{"exists": true}]}}}}`, name)})
	}
	if !slices.Equal(source.FilterCriteria.Filters, filters) {
		t.Errorf("passesFilter must follow the template's filters, which are now %v", source.FilterCriteria.Filters)
	}
	queue, err := testkit.Properties[struct{ RedrivePolicy struct{ MaxReceiveCount int } }](template, "RunQueue")
	if err != nil || queue.RedrivePolicy.MaxReceiveCount != maxReceives {
		t.Errorf("the run queue has %+v (%v)", queue, err)
	}
}
