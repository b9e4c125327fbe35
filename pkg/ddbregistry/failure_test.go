package ddbregistry

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func wantConflict(t *testing.T, err error, version int64) {
	t.Helper()
	if c, is := errors.AsType[*store.Conflict](err); !is || c.Current.Version != version {
		t.Fatalf("got %v, want a conflict with version %d", err, version)
	}
}

func always(storetest.Request) bool { return true }

func appliedThen500(req *http.Request, next dynamodb.HTTPClient) (*http.Response, error) {
	resp, err := next.Do(req)
	if err != nil {
		return nil, err
	}
	_ = resp.Body.Close()
	return storetest.Fail("InternalServerError")(req, next)
}

func TestLostReplies(t *testing.T) {
	for _, fault := range []storetest.Fault{appliedThen500, storetest.LoseReply()} {
		f, ctx := newFixture(t), t.Context()
		// A plain write meets its own success, and a transaction is known by its token.
		f.tap.Inject(storetest.Once(always, fault))
		wantConflict(t, f.Create(ctx, write(1, 0)), 1)
		f.tap.Inject(storetest.Once(always, fault))
		wantConflict(t, f.Commit(ctx, write(2, 0), store.Condition{Version: 1}), 2)
		f.tap.Inject(storetest.Once(always, fault))
		ok(t, f.Commit(ctx, write(3, 2), store.Condition{Version: 2}))
		f.sent("PutItem", "PutItem", "PutItem", "PutItem", "TransactWriteItems", "TransactWriteItems")
	}
}

func TestContendedWritesAreRetried(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	ok(t, f.Create(ctx, write(0, 0)))
	for i, c := range []struct {
		pages    int
		fault    storetest.Fault
		newToken bool
	}{
		{0, storetest.Fail("TransactionConflictException"), false},
		{0, storetest.Fail("ProvisionedThroughputExceededException"), false},
		{0, storetest.Fail("ThrottlingException"), false},
		{1, storetest.Fail("TransactionInProgressException"), false},
		{1, storetest.Cancel("TransactionConflict", "None"), true},
		{1, storetest.Cancel("None", "ThrottlingError"), true},
		{1, storetest.Cancel("ProvisionedThroughputExceeded", "ConditionalCheckFailed"), true},
	} {
		f.tap.Reset()
		f.tap.Inject(storetest.Once(always, c.fault))
		ok(t, f.Commit(ctx, write(int64(i+1), c.pages), store.Condition{Version: int64(i)}))
		var tokens []string
		for _, r := range f.tap.Requests() {
			var in struct{ ClientRequestToken string }
			ok(t, json.Unmarshal(r.Body, &in))
			tokens = append(tokens, in.ClientRequestToken)
		}
		if len(tokens) != 2 || (tokens[0] != tokens[1]) != c.newToken {
			t.Errorf("case %d sent the tokens %q", i, tokens)
		}
	}
	f.tap.Inject(storetest.Once(storetest.Request.IsWrite, storetest.Fail("TransactionConflictException")))
	ok(t, f.Expire(ctx, theKey, storetest.Future))
}

func TestRetriesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts, busy := 0, &types.TransactionConflictException{}
		contend := func() error { attempts++; return busy }
		if err := ddb.Persist(t.Context(), contend); !errors.Is(err, busy) || attempts != ddb.MaxAttempts {
			t.Errorf("%v after %d attempts", err, attempts)
		}
		attempts = 0
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := ddb.Persist(ctx, contend); !errors.Is(err, context.DeadlineExceeded) || attempts != 1 {
			t.Errorf("%v after %d attempts", err, attempts)
		}
	})
}

func TestAFaultIsNeverAnAnswer(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const code = "ProvisionedThroughputExceededException"
	f.tap.Inject(func(storetest.Request) storetest.Fault { return storetest.Fail(code) })
	_, load := f.Load(ctx, theKey)
	_, pages := f.Pages(ctx, theKey, 0, 1)
	_, notes := f.Notes(ctx, theKey)
	_, _, due := f.Due(ctx, 1, "", 1)
	_, list := f.List(ctx, store.Query{Limit: 1})
	_, callers := f.Callers(ctx)
	for i, err := range []error{
		load, pages, notes, due, list, callers, f.Create(ctx, write(1, 0)), f.Commit(ctx, write(2, 1), store.Condition{}),
		f.Expire(ctx, theKey, 1), f.AddNote(ctx, theKey, store.Note{}),
	} {
		if e, is := errors.AsType[smithy.APIError](err); !is || e.ErrorCode() != code {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

// halfSeen answers a query as one can be answered during a transaction: without its first item.
type halfSeen struct{ api }

func (c halfSeen) Query(ctx context.Context, in *dynamodb.QueryInput, options ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error) {
	out, err := c.api.Query(ctx, in, options...)
	if err == nil {
		out.Items = out.Items[1:]
	}
	return out, err
}

func TestHalfATransactionIsNotAnExpiry(t *testing.T) {
	f := newFixture(t)
	ok(t, f.Create(t.Context(), write(1, 2)))
	got, err := (&tasks{client: halfSeen{f.client}, table: f.table}).Pages(t.Context(), theKey, 0, 2)
	if err != nil || !reflect.DeepEqual(got, [][]byte{{0}, {1}}) {
		t.Fatalf("got %v, %v", got, err)
	}
}
