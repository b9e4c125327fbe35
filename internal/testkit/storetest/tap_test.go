package storetest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var item = ddb.Item{ddb.PK: ddb.S("a"), ddb.SK: ddb.S("b")}

type fixture struct {
	storetest.Tap
	client *dynamodb.Client
	table  string
}

// setUp makes a table whose first write meets fault.
func setUp(t *testing.T, fault storetest.Fault) *fixture {
	f := &fixture{table: storetest.TableName(t)}
	f.client = storetest.Client(t, f.Install)
	if _, err := f.client.CreateTable(t.Context(), ddb.TaskTable(f.table)); err != nil {
		t.Fatal(err)
	}
	f.Reset()
	f.Inject(storetest.Once(storetest.Request.IsWrite, fault))
	return f
}

func (f *fixture) create(ctx context.Context) error {
	_, err := f.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &f.table, Item: item, ConditionExpression: aws.String("attribute_not_exists(pk)")})
	return err
}

func (f *fixture) stored(t *testing.T) bool {
	t.Helper()
	out, err := f.client.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: &f.table, Key: item, ConsistentRead: aws.Bool(true)})
	if err != nil {
		t.Fatal(err)
	}
	return out.Item != nil
}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault  storetest.Fault
		code   string
		puts   int
		stored bool
	}{
		"none":       {nil, "", 1, true},
		"conflict":   {storetest.Fail("TransactionConflictException"), "TransactionConflictException", 1, false},
		"throttle":   {storetest.Fail("ProvisionedThroughputExceededException"), "", 2, true},
		"server":     {storetest.Fail("InternalServerError"), "", 2, true},
		"lost reply": {storetest.LoseReply(), "ConditionalCheckFailedException", 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			f, code := setUp(t, c.fault), ""
			if err := f.create(t.Context()); err != nil {
				var refusal interface{ ErrorCode() string }
				if !errors.As(err, &refusal) {
					t.Fatal(err)
				}
				code = refusal.ErrorCode()
			}
			if stored := f.stored(t); code != c.code || f.Count("PutItem") != c.puts || stored != c.stored {
				t.Errorf("error %q, %d puts, stored %v; want %q, %d, %v", code, f.Count("PutItem"), stored, c.code, c.puts, c.stored)
			}
		})
	}
}

func TestTransactionsAndQueriesAreDescribed(t *testing.T) {
	f := setUp(t, storetest.Cancel("TransactionConflict"))
	_, err := f.client.TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{
		TransactItems: []types.TransactWriteItem{{Put: &types.Put{TableName: &f.table, Item: item}}},
	})
	canceled, ok := errors.AsType[*types.TransactionCanceledException](err)
	if !ok || len(canceled.CancellationReasons) != 1 || *canceled.CancellationReasons[0].Code != "TransactionConflict" {
		t.Errorf("got %v, want a cancellation by conflict", err)
	}
	if _, err := f.client.Query(t.Context(), &dynamodb.QueryInput{
		TableName: &f.table, IndexName: aws.String(ddb.DueIndex),
		KeyConditionExpression: aws.String(ddb.DueShard + " = :n"), ExpressionAttributeValues: ddb.Item{":n": ddb.N(0)},
	}); err != nil {
		t.Fatal(err)
	}
	want := []storetest.Request{
		{Operation: "TransactWriteItems", Table: f.table, Parts: []storetest.Part{{Kind: "Put", Table: f.table}}},
		{Operation: "Query", Table: f.table, Index: ddb.DueIndex},
	}
	if diff := cmp.Diff(want, f.Requests(), cmpopts.IgnoreFields(storetest.Request{}, "Body")); diff != "" {
		t.Error(diff)
	}
}

func TestGate(t *testing.T) {
	for name, c := range map[string]struct {
		fault          func(*storetest.Gate) storetest.Fault
		cancel, stored bool
	}{
		"held":                 {(*storetest.Gate).Hold, false, true},
		"held and canceled":    {(*storetest.Gate).Hold, true, false},
		"stalled and canceled": {(*storetest.Gate).Stall, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			gate := storetest.NewGate()
			f := setUp(t, c.fault(gate))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := make(chan error, 1)
			go func() { done <- f.create(ctx) }()
			<-gate.Arrived()
			if f.stored(t) {
				t.Error("the write passed a closed gate")
			}
			if c.cancel {
				cancel()
			}
			if c.stored {
				gate.Release()
			}
			if err := <-done; f.stored(t) != c.stored {
				t.Errorf("stored is not %v; the write returned %v", c.stored, err)
			}
		})
	}
}
