package lambda

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

func record(sequence, id string, due task.Due) events.DynamoDBEventRecord {
	return ddb.StreamRecord(store.HeadItem{Key: key(id), Version: 1, Fence: 1, State: task.Working, Body: []byte{1}, Wake: due}, true, sequence)
}

func message(id, body string) events.SQSMessage {
	return events.SQSMessage{EventSource: "aws:sqs", MessageId: id, Body: body}
}

func TestStreamTurnsDueWorkIntoWakeups(t *testing.T) {
	f := setUp(t)
	now := f.Store.Time()
	equal(t, "failures", f.batch(
		record("1", "overdue", task.Due{Run: now.Add(-time.Hour)}),
		record("2", "both", task.Due{Run: now.Add(engine.MaxWakeupDelay), Deliver: now.Add(time.Second)}),
		record("3", "far", task.Due{Run: now.Add(engine.MaxWakeupDelay) + 1, Deliver: now}),
		record("4", "heartbeat", task.Due{}),
	), nil)
	equal(t, "runs", f.runs.take(), []engine.Wakeup{{Key: key("overdue")}, {Key: key("both"), Delay: engine.MaxWakeupDelay}})
	equal(t, "deliveries", f.deliveries.take(), []engine.Wakeup{{Key: key("both"), Delay: time.Second}, {Key: key("far")}})
}

func TestPoisonRecordHoldsUpNoOther(t *testing.T) {
	f := setUp(t)
	due := task.Due{Run: f.Store.Time()}
	future := record("2", "future", due)
	future.Change.NewImage[ddb.Format] = events.NewNumberAttribute("99")
	equal(t, "failures", f.batch(
		42, future, record("", "unnumbered", due),
		json.RawMessage(`{"eventSource":"aws:dynamodb","dynamodb":{"Keys":{"pk":{"S":7},"sk":{"B":7}}}}`),
		json.RawMessage(`{"eventSource":"aws:dynamodb","dynamodb":{"Keys":{"pk":{"L":[7]}}}}`),
		record("9", "good", due),
	), nil)
	equal(t, "runs", f.runs.take(), []engine.Wakeup{{Key: key("good")}})
}

func TestStreamReportsTheFirstRecordNotSent(t *testing.T) {
	f := setUp(t)
	now := f.Store.Time()
	f.runs.refuse, f.deliveries.refuse = "c", "b"
	equal(t, "failures", f.batch(
		"poison", record("98", "a", task.Due{Run: now}), record("99", "b", task.Due{Run: now, Deliver: now}), record("100", "c", task.Due{Run: now}),
	), []string{"99"})
}

func TestMessageFailsOnlyItself(t *testing.T) {
	f := setUp(t)
	quick := make(chan struct{})
	f.table.load = func(k task.Key) error {
		switch k.ID {
		case "slow":
			<-quick
		case "quick":
			close(quick)
		case "panics":
			panic("boom")
		default:
			return errDown
		}
		return store.ErrNotFound
	}
	equal(t, "failures", f.batch(
		message("1", engine.WakeupBody(key("slow"))), message("2", "junk"), message("3", engine.WakeupBody(key("panics"))), message("4", engine.WakeupBody(key("fails"))),
		json.RawMessage(`{"messageId":"5","body":5}`), message("6", engine.WakeupBody(key("quick"))),
	), []string{"2", "3", "4", "5"})
}

func TestUnknownEventsAreErrors(t *testing.T) {
	f := setUp(t)
	for _, event := range []string{``, `null`, `[]`, `{}`, `{"sweep":false}`, `{"Records":[{"eventSource":"aws:s3"}]}`} {
		if _, err := f.handle([]byte(event)); !errors.Is(err, errEvent) {
			t.Errorf("%s: got %v", event, err)
		}
	}
}

func TestASweepThatFailsFailsItsInvocation(t *testing.T) {
	if _, err := setUp(t).handle([]byte(`{"sweep":true}`)); !errors.Is(err, errDown) {
		t.Errorf("got %v", err)
	}
}
