package ddbregistry_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// shop is an agent that takes one item from a stock table of its own.
type shop struct {
	*testkit.Rig
	tap   storetest.Tap
	stock string
	// write is the step's one write, and during runs inside Prepare.
	write    ddbregistry.Write
	during   func()
	prepared int
	got      error
}

var widget = map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: "widget"}, "sk": &types.AttributeValueMemberS{Value: "stock"}}

func openShop(t *testing.T, units string) *shop {
	s, tasks := &shop{stock: storetest.TableName(t), during: func() {}}, storetest.TableName(t)
	for _, table := range []string{tasks, s.stock} {
		if err := ddbregistry.CreateTable(t.Context(), storetest.Client(t), table); err != nil {
			t.Fatal(err)
		}
	}
	s.Rig = testkit.NewRigOn(t, store.RegistryOf(ddbregistry.New(storetest.Client(t, s.tap.Install), tasks)), s.run)
	s.restock(units)
	s.write = ddbregistry.Write{
		Item: types.TransactWriteItem{Update: &types.Update{
			TableName: &s.stock, Key: widget, UpdateExpression: aws.String("SET units = units - :one"), ConditionExpression: aws.String("units >= :one"),
			ExpressionAttributeValues: map[string]types.AttributeValue{":one": &types.AttributeValueMemberN{Value: "1"}},
		}},
		NotMet: &agent.Failure{Code: "OUT_OF_STOCK", Message: "out of stock"},
	}
	s.Send(agent.Text("one widget"))
	return s
}

func (s *shop) run(ctx context.Context, _ agent.Task) error {
	take := ddbregistry.Atomic[string, string]{Prepare: func(context.Context, agent.Key, string) (string, []ddbregistry.Write, error) {
		s.prepared++
		s.during()
		return "taken", []ddbregistry.Write{s.write}, nil
	}}
	if err := agent.Progress(ctx, agent.Text("taking")); err != nil {
		return err
	}
	_, s.got = take.Once(ctx, "take", "widget")
	return s.got
}

func (s *shop) restock(units string) {
	item := map[string]types.AttributeValue{"pk": widget["pk"], "sk": widget["sk"], "units": &types.AttributeValueMemberN{Value: units}}
	if _, err := storetest.Client(s.T).PutItem(s.T.Context(), &dynamodb.PutItemInput{TableName: &s.stock, Item: item}); err != nil {
		s.T.Fatal(err)
	}
}

func (s *shop) wantStock(want string) {
	s.T.Helper()
	out, err := storetest.Client(s.T).GetItem(s.T.Context(), &dynamodb.GetItemInput{TableName: &s.stock, Key: widget})
	if err != nil {
		s.T.Fatal(err)
	}
	if got, _ := out.Item["units"].(*types.AttributeValueMemberN); got == nil || got.Value != want {
		s.T.Errorf("the stock is %v, want %s", got, want)
	}
}

func TestAnAtomicStepHappensOnceWhateverBecomesOfItsReply(t *testing.T) {
	for name, mishap := range map[string]func(s *shop) error{
		"lost reply": func(*shop) error { return errors.New("connection reset") },
		"crash":      func(s *shop) error { s.Kill(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			s := openShop(t, "5")
			s.OnWrite(func(w store.Write, apply func() error) error {
				if err := apply(); err != nil || w.Atomic == nil {
					return err
				}
				return mishap(s)
			})
			s.Want(s.Settle(), task.Completed)
			if s.wantStock("4"); s.prepared != 1 {
				t.Errorf("prepared %d times", s.prepared)
			}
		})
	}
}

func TestTheAgentsFailedConditionIsARecordedFailure(t *testing.T) {
	s := openShop(t, "0")
	rec := s.Settle()
	s.Want(rec, task.Failed)
	if s.wantStock("0"); rec.StatusMessage().Parts[0].Text != "out of stock" || rec.Used.Steps != 1 || len(rec.History()) != 3 {
		t.Errorf("%d steps, history %+v", rec.Used.Steps, rec.History())
	}
}

func TestALostFenceIsNeverOutOfStock(t *testing.T) {
	for _, units := range []string{"0", "5"} {
		s := openShop(t, units)
		s.during = func() {
			if _, err := s.Service.Cancel(t.Context(), testkit.Key); err != nil {
				t.Error(err)
			}
		}
		s.Want(s.Wake(), task.Canceled)
		if _, failure := errors.AsType[*agent.Failure](s.got); failure || s.got == nil {
			t.Errorf("with %s in stock the fenced run got %v", units, s.got)
		}
		s.wantStock(units)
	}
}

func TestATransientNotMetPreparesAgain(t *testing.T) {
	s := openShop(t, "0")
	s.write.NotMet = errors.New("changed since it was read")
	s.Want(s.Wake(), task.Working)
	s.restock("1")
	s.Want(s.Wake(), task.Completed)
	s.wantStock("0")
}

func TestAWriteThatCanNeverSucceedParks(t *testing.T) {
	s := openShop(t, "5")
	s.write.Item.Update.UpdateExpression = aws.String("SET SET")
	s.WantParked(s.Wake(), task.ParkAgentFault)
	s.wantStock("5")
}

func TestOnTheEmbeddedRegistryAnAtomicStepSaysWhatItNeeds(t *testing.T) {
	s := &shop{during: func() {}}
	s.Rig = testkit.NewRig(t, s.run)
	s.Send(agent.Text("one widget"))
	rec := s.Wake()
	if s.WantParked(rec, task.ParkAgentFault); !strings.Contains(testkit.LastFault(rec).Error, "need DynamoDB") {
		t.Errorf("fault %+v", testkit.LastFault(rec))
	}
}
