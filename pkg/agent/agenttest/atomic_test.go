package agenttest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func row(w *world) map[string]types.AttributeValue {
	return map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: w.ID()}}
}

func sell(w *world, table string) agent.Func {
	sale := ddbregistry.Atomic[int, int]{Prepare: func(_ context.Context, _ agent.Key, n int) (int, []ddbregistry.Write, error) {
		return n, []ddbregistry.Write{{Item: types.TransactWriteItem{Update: &types.Update{
			TableName: &table, Key: row(w), UpdateExpression: aws.String("ADD sold :n"),
			ExpressionAttributeValues: map[string]types.AttributeValue{":n": &types.AttributeValueMemberN{Value: fmt.Sprint(n)}},
		}}}}, nil
	}}
	return func(ctx context.Context, _ agent.Task) error {
		_, err := sale.Once(ctx, "sell", 3)
		return err
	}
}

func TestAtomicWritesCountAsCommittedWithoutDynamoDB(t *testing.T) {
	report := agenttest.Prove(t, scenario(func(w *world) agent.Func { return sell(w, "stock") }))
	if !report.Unapplied || report.Baseline.State != agent.Completed {
		t.Errorf("got %+v", report)
	}
}

func TestAtomicWritesAreAppliedOnceOnDynamoDB(t *testing.T) {
	client, tasks, stock := storetest.Client(t), storetest.TableName(t), storetest.TableName(t)
	if err := ddbregistry.CreateTable(t.Context(), client, tasks); err != nil {
		t.Fatal(err)
	}
	if _, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: &stock, BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("id"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("id"), AttributeType: types.ScalarAttributeTypeS}},
	}); err != nil {
		t.Fatal(err)
	}
	s := scenario(func(w *world) agent.Func {
		w.Check(func(agenttest.Outcome) error {
			got, err := client.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: &stock, Key: row(w), ConsistentRead: aws.Bool(true)})
			if err != nil {
				return err
			}
			if sold, _ := got.Item["sold"].(*types.AttributeValueMemberN); sold == nil || sold.Value != "3" {
				return fmt.Errorf("sold %v, want 3", sold)
			}
			return nil
		})
		return sell(w, stock)
	})
	s.Registry = ddbregistry.New(client, tasks)
	if report := agenttest.Prove(t, s); report.Unapplied || len(report.Trials) != 19 {
		t.Errorf("got %+v", report)
	}
}
