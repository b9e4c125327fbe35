package template_test

import (
	"testing"

	"github.com/onceward/onceward/internal/testkit"
)

func TestWebhookTakesWhatTheWorkerSends(t *testing.T) {
	template := load(t, nil)
	all := functions(t, template)
	webhook, name := all["WebhookFunction"], all["WorkerFunction"].Environment["ONCEWARD_DELIVERY_QUEUE"]
	source := webhook.Events["Deliveries"].Properties
	equal(t, "queue", source.Queue, testkit.QueueARN(name))
	equal(t, "responses", source.FunctionResponseTypes, []string{"ReportBatchItemFailures"})
	if visible := properties[queue](t, template, name).VisibilityTimeout; visible <= webhook.Timeout {
		t.Errorf("visibility of %d s does not exceed the function's %d s", visible, webhook.Timeout)
	}
	for _, action := range []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"} {
		if !webhook.Allows(action, source.Queue) {
			t.Errorf("the webhook function may not %s", action)
		}
	}
}
