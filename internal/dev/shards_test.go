package dev

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func operation(r *http.Request) string {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

func TestStreamRecovers(t *testing.T) {
	target, err := url.Parse(storetest.Endpoint(t))
	if err != nil {
		t.Fatal(err)
	}
	var fault atomic.Pointer[string]
	proxy, served, created := httputil.NewSingleHostReverseProxy(target), make(chan struct{}, 1), make(chan struct{}, 1)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if operation(r) == "GetRecords" {
			if code := fault.Swap(nil); code != nil {
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprintf(w, `{"__type":%q}`, *code)
				notify(served)
				return
			}
		}
		if proxy.ServeHTTP(w, r); operation(r) == "UpdateTimeToLive" {
			notify(created)
		}
	}))
	t.Cleanup(server.Close)
	name := storetest.TableName(t)
	s := following(t, Config{Table: dynamoTable(t, server.URL, name)})
	await(t, created)

	for _, code := range []string{"ExpiredIteratorException", "TrimmedDataAccessException"} {
		fault.Store(&code)
		await(t, served)
		s.submit(t, code)
		s.expectCompleted(t, code)
	}
	if _, err := storetest.Client(t).DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: &name}); err != nil {
		t.Fatal(err)
	}
	await(t, created)
	s.submit(t, "in a new table")
	s.expectCompleted(t, "in a new table")
}

// DynamoDB Local does not split a shard on demand, so this stream is scripted.
func TestClosedShardLeadsToItsChildren(t *testing.T) {
	var split atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ ShardId, ShardIterator, ShardIteratorType, ExclusiveStartShardId string }
		_ = json.NewDecoder(r.Body).Decode(&in)
		switch op := operation(r); {
		case op == "DescribeTable":
			fmt.Fprint(w, `{"Table":{"LatestStreamArn":"stream"}}`)
		case op == "DescribeStream" && !split.Load():
			fmt.Fprint(w, `{"StreamDescription":{"Shards":[{"ShardId":"parent"}]}}`)
		case op == "DescribeStream" && in.ExclusiveStartShardId == "":
			fmt.Fprint(w, `{"StreamDescription":{"Shards":[{"ShardId":"parent"},{"ShardId":"left"}],"LastEvaluatedShardId":"left"}}`)
		case op == "DescribeStream":
			fmt.Fprint(w, `{"StreamDescription":{"Shards":[{"ShardId":"right"}]}}`)
		case op == "GetShardIterator":
			fmt.Fprintf(w, `{"ShardIterator":"%s@%s"}`, in.ShardId, in.ShardIteratorType)
		default:
			split.Store(true)
			fmt.Fprintf(w, `{"Records":[{"eventID":%q}]}`, in.ShardIterator)
		}
	}))
	defer server.Close()
	config := ddblocal.Config(server.URL)
	f := &shardFeed{admin: dynamodb.NewFromConfig(config), streams: dynamodbstreams.NewFromConfig(config), table: "tasks", log: slog.New(slog.DiscardHandler)}
	if err := f.start(t.Context()); err != nil {
		t.Fatal(err)
	}
	var got []string
	for range 3 {
		records, err := f.poll(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range records {
			got = append(got, r.EventID)
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"left@TRIM_HORIZON", "parent@LATEST", "right@TRIM_HORIZON"}) {
		t.Errorf("read %v", got)
	}
}
