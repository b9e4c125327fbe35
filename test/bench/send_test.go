package bench

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/uuid"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/once"
)

// DynamoDB Local runs on a JVM, and is several times slower until its code has been compiled. That would
// flatter every ratio.
const putWarmUp, putRounds = 3000, 3000

// onOwnServer starts a DynamoDB Local for one table. On a shared one, a write to a table with a stream gets slower
// with every record that earlier tables have streamed: by tens of milliseconds after one of these benchmarks.
func onOwnServer(b *testing.B) *inProcess {
	server, err := ddblocal.Start(b.Context(), ddblocal.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Close() })
	return newInProcess(b, server.URL, "onceward")
}

const barePutName = "a bare conditional `PutItem`"

// barePut is the floor of a write: a stock SDK client puts a copy of the table's first item that has this
// sort key, under a new partition key of the same length. The copy enters the same indexes.
func (p *inProcess) barePut(sk string) trial {
	client := dynamodb.NewFromConfig(ddblocal.Config(p.endpoint))
	found, err := client.Scan(p.Context(), &dynamodb.ScanInput{
		TableName: &p.table, FilterExpression: aws.String("sk = :sk AND pk <> :settings"),
		ExpressionAttributeValues: ddb.Item{":sk": ddb.S(sk), ":settings": ddb.S(ddb.TaskPK(task.Key{}))},
	})
	p.check(err)
	if len(found.Items) != 1 {
		p.Fatalf("%d items have the sort key %s, want 1", len(found.Items), sk)
	}
	model := found.Items[0]
	padding := strings.Repeat("-", ddb.Size(ddb.Item{"": model[ddb.PK]})-len(uuid.NewString()))
	return func(int) time.Duration {
		item := maps.Clone(model)
		item[ddb.PK] = ddb.S(padding + uuid.NewString())
		in := &dynamodb.PutItemInput{TableName: &p.table, Item: item, ConditionExpression: aws.String("attribute_not_exists(pk)")}
		start := time.Now()
		_, err := client.PutItem(p.Context(), in)
		took := time.Since(start)
		p.check(err)
		return took
	}
}

// withKeys returns the trials of new work and of its duplicate. A duplicate repeats the latest new key.
func withKeys(do func(key string, duplicate bool) time.Duration) (fresh, duplicate trial) {
	var key string
	fresh = func(int) time.Duration {
		key = uuid.NewString()
		return do(key, false)
	}
	fresh(0)
	return fresh, func(int) time.Duration { return do(key, true) }
}

func BenchmarkSend(b *testing.B) {
	p := onOwnServer(b)
	send := p.sendHandler()
	sends := func(eventOf func(key string) events.APIGatewayProxyRequest) (fresh, duplicate trial) {
		return withKeys(func(key string, duplicate bool) time.Duration {
			event := eventOf(key)
			return p.invoke(send, &event, `"replayed":`+strconv.FormatBool(duplicate))
		})
	}
	fresh10, duplicate10 := sends(p.sendEvent)
	bare := p.barePut(ddb.HeadSK)
	fresh01, duplicate01 := sends(func(key string) events.APIGatewayProxyRequest {
		return p.rpc("tasks/send", `{"id":"`+key+`","message":{"role":"user","parts":[{"type":"data","data":`+order+`}]}}`)
	})
	took := interleave(putWarmUp, putRounds, bare, fresh01, duplicate01, fresh10, duplicate10)

	log, err := os.ReadFile(p.log.Name())
	p.check(err)
	if got, want := strings.Count(string(log), `"CloudWatchMetrics"`), 2+4*(putWarmUp+putRounds); got != want {
		b.Fatalf("%d sends logged a metric, want %d", got, want)
	}
	for i, measure := range []string{"new `tasks/send`", "duplicate `tasks/send`", "new `SendMessage`", "duplicate `SendMessage`"} {
		report(b, row{measure: measure, value: millis(took[i+1]), against: barePutName, baseline: millis(took[0]), target: atMost(1.25)})
	}
}

func BenchmarkOnce(b *testing.B) {
	p := onOwnServer(b)
	done := 0
	call := once.Call[json.RawMessage, payment]{
		Store: once.DynamoDB(dynamodb.NewFromConfig(ddblocal.Config(p.endpoint)), p.table), Name: "refund",
		Do: func(context.Context, once.Key, json.RawMessage) (payment, error) { done++; return paid, nil },
	}
	fresh, duplicate := withKeys(func(key string, _ bool) time.Duration {
		start := time.Now()
		got, err := call.Once(b.Context(), key, json.RawMessage(order))
		took := time.Since(start)
		if err != nil || got != paid {
			b.Fatalf("got %v, %v", got, err)
		}
		return took
	})
	took := interleave(putWarmUp, putRounds, p.barePut("claim"), fresh, duplicate)

	if want := 1 + putWarmUp + putRounds; done != want {
		b.Fatalf("the work was done %d times, want %d", done, want)
	}
	report(b, row{measure: "`once`, new call", value: millis(took[1]), against: barePutName, baseline: millis(took[0]), target: atMost(2.15)})
	report(b, row{measure: "`once`, duplicate", value: millis(took[2]), against: barePutName, baseline: millis(took[0]), target: atMost(1.15)})
}

type payment struct {
	ID          string `json:"id"`
	Status      string `json:"status"`
	AmountCents int    `json:"amountCents"`
	Currency    string `json:"currency"`
}

// paid is the result of every measured call: 100 bytes of JSON.
var paid = payment{ID: "re_3QkT8vL2eZvKYlo21xW9aB4cD7fGh5", Status: "succeeded", AmountCents: 12950, Currency: "EUR"}
