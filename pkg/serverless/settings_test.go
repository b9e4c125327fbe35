package serverless

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/examples/refund/card"
	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// site is a table, on which a test deploys the stack again and again. Each call starts its function anew.
type site struct {
	*testing.T
	table, secret string
	given         testkit.Parameters
	tasks         *store.Store
}

func newSite(t *testing.T) *site {
	s := &site{T: t, table: storetest.TableName(t)}
	if err := ddbregistry.CreateTable(t.Context(), storetest.Client(t), s.table); err != nil {
		t.Fatal(err)
	}
	_, secret, err := api.Keyring{Client: storetest.Client(t), Table: s.table}.Create(t.Context(), testkit.Key.Caller)
	if err != nil {
		t.Fatal(err)
	}
	s.secret, s.tasks = secret, &store.Store{Registry: store.RegistryOf(ddbregistry.New(storetest.Client(t), s.table))}
	return s
}

func (s *site) enter(id string) {
	f := loadFunction(id, s.given)
	f.Environment["ONCEWARD_TABLE"] = s.table
	f.enter(s.T, storetest.Endpoint(s.T), testkit.NewSQS(s.T, nil).URL)
}

func (s *site) send(id string) *httptest.ResponseRecorder {
	s.enter("SendFunction")
	send := must(Send(s.Context(), APIConfig{Card: card.Refund()}))
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"tasks/send","params":{"id":%q,"message":{"role":"user","parts":[{"type":"text","text":"go"}]}}}`, id)))
	r.Header.Set("Authorization", "Bearer "+s.secret)
	dev.Gateway(func(ctx context.Context, e events.APIGatewayProxyRequest) (*events.APIGatewayProxyStreamingResponse, error) {
		e.RequestContext.Identity.UserArn, e.RequestContext.Identity.AccountID = "arn:aws:iam::123456789012:user/ann", "123456789012"
		return send(ctx, e)
	}).ServeHTTP(w, r)
	return w
}

// run wakes a task whose agent makes one guarded effect, and returns the key that it was given, if it ran.
func (s *site) run(id string) (key string) {
	s.enter("WorkerFunction")
	worker := must(Worker(s.Context(), WorkerConfig{Agent: agent.Agent{Run: func(ctx context.Context, _ agent.Task) error {
		_, err := agent.Effect[int, int]{Do: func(_ context.Context, k agent.Key, _ int) (int, error) { key = string(k); return 1, nil }}.Once(ctx, "pay", 1)
		return err
	}}}))
	body := engine.WakeupBody(task.Key{Caller: testkit.Key.Caller, ID: id})
	must(worker(s.Context(), must(json.Marshal(events.SQSEvent{Records: []events.SQSMessage{{EventSource: "aws:sqs", MessageId: "1", Body: body}}}))))
	return key
}

func TestTwoStacksOfOneNameHaveKeysOfTheirOwn(t *testing.T) {
	a, b := newSite(t), newSite(t)
	a.send("t-1")
	b.send("t-1")
	if first, second := a.run("t-1"), b.run("t-1"); first == "" || second == "" || first == second {
		t.Errorf("the keys are %q and %q", first, second)
	}
}

func TestATableInUseKeepsItsNamespace(t *testing.T) {
	t.Run("that it had before it had settings", func(t *testing.T) {
		s := newSite(t)
		testkit.NewRigOn(t, s.tasks.Registry, nil).Send(agent.Text("go"))
		if got, want := s.run(testkit.Key.ID), step.Key(testkit.StackName, testkit.Key, "pay"); got != want {
			t.Errorf("the key is %q, want %q", got, want)
		}
	})
	t.Run("when KeyNamespace changes", func(t *testing.T) {
		s := newSite(t)
		s.given = testkit.Parameters{"KeyNamespace": "first"}
		s.send(testkit.Key.ID)
		s.given = testkit.Parameters{"KeyNamespace": "second"}
		if got, want := s.run(testkit.Key.ID), step.Key("first", testkit.Key, "pay"); got != want {
			t.Errorf("the key is %q, want %q", got, want)
		}
	})
}

func TestAnotherAuthIsRefusedOnceACallerWasAdmitted(t *testing.T) {
	s := newSite(t)
	s.secret = "wrong"
	if w := s.send("t-1"); w.Code != http.StatusUnauthorized {
		t.Fatalf("a stranger got %d", w.Code)
	}
	s.given = testkit.Parameters{"Auth": "iam"}
	if w := s.send("t-1"); !strings.Contains(w.Body.String(), `"replayed":false`) {
		t.Fatalf("the first caller got %d %s", w.Code, w.Body)
	}

	s = newSite(t)
	s.send("t-1")
	s.given = testkit.Parameters{"Auth": "iam"}
	if w := s.send("t-1"); w.Code != http.StatusServiceUnavailable || len(must(s.tasks.Registry.Callers(t.Context()))) != 1 {
		t.Errorf("a retry under another name got %d %s", w.Code, w.Body)
	}
}

func TestALongerTombstoneLetsNoForgottenKeyRun(t *testing.T) {
	s := newSite(t)
	s.given = testkit.Parameters{"TombstoneDays": "5"}
	s.send("t-1")
	s.given = testkit.Parameters{"TombstoneDays": "365"}
	ms := time.Now().Add(-6 * 24 * time.Hour).UnixMilli()
	if w := s.send(fmt.Sprintf("%08x-%04x-7000-8000-000000000000", ms>>16, ms&0xffff)); !strings.Contains(w.Body.String(), "TASK_EXPIRED") {
		t.Errorf("a key of six days ago got %s", w.Body)
	}
}

func TestATaskInARestoredTableParksBeforeAGuardedEffect(t *testing.T) {
	old, restored, client := newSite(t), newSite(t), storetest.Client(t)
	old.send(testkit.Key.ID)
	for _, item := range must(client.Scan(t.Context(), &dynamodb.ScanInput{TableName: &old.table})).Items {
		must(client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &restored.table, Item: item}))
	}
	paid := old.run(testkit.Key.ID)
	again := restored.run(testkit.Key.ID)
	if p := must(restored.tasks.Head(t.Context(), testkit.Key)).Parked; again != "" || p == nil || p.Reason != task.ParkInDoubt || p.Key != paid {
		t.Errorf("paid under %q and again under %q; parked with %+v", paid, again, p)
	}
	restored.send("t-2")
	if restored.run("t-2") == "" {
		t.Error("a new task has not paid")
	}
}
