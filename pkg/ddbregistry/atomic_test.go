package ddbregistry

import (
	"errors"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func TestAtomicWritesCommitWithTheHead(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	row := func(name string) ddb.Item {
		return ddb.Item{ddb.PK: ddb.S(name), ddb.SK: ddb.S("row")}
	}
	put := func(table, name, condition string) types.TransactWriteItem {
		return types.TransactWriteItem{Put: &types.Put{TableName: &table, Item: row(name), ConditionExpression: &condition}}
	}
	const absent = "attribute_not_exists(pk)"
	commit := func(version int64, last types.TransactWriteItem) error {
		w := write(version, 1)
		w.Atomic = atomicWrites{put(f.table, fmt.Sprint("with-", version), absent), last}
		return f.Commit(ctx, w, store.Condition{Version: version - 1})
	}
	ok(t, f.Create(ctx, write(1, 0)))
	ok(t, commit(2, put(f.table, "paid", absent)))
	f.sent("PutItem", "TransactWriteItems")
	if f.item(row("paid")) == nil || f.item(row("with-2")) == nil {
		t.Fatal("the agent's writes are missing")
	}

	for name, c := range map[string]struct {
		last    types.TransactWriteItem
		index   int
		invalid bool
	}{
		"false condition": {put(f.table, "paid", absent), 1, false},
		"bad expression":  {put(f.table, "x", "not an expression"), -1, true},
		"missing table":   {put("no-such-table", "x", absent), -1, true},
		"no item":         {types.TransactWriteItem{Put: &types.Put{TableName: &f.table}}, -1, true},
	} {
		err := commit(3, c.last)
		if d, is := errors.AsType[*store.Declined](err); !is || d.Index != c.index || d.Invalid != c.invalid || (d.Invalid && d.Detail == "") {
			t.Errorf("%s: %#v", name, err)
		}
		wantConflict(t, commit(9, c.last), 2)
	}
	f.tap.Inject(storetest.Once(always, storetest.Cancel("None", "None", "None", "ValidationError")))
	err := commit(3, put(f.table, "x", absent))
	if d, is := errors.AsType[*store.Declined](err); !is || d.Index != 1 || !d.Invalid {
		t.Errorf("an invalid item: %#v", err)
	}
	if f.item(row("with-3")) != nil || f.item(row("with-9")) != nil {
		t.Error("a refused write left a row")
	}
}

func TestAMissingPermissionIsTheAgentsOnlyForItsOwnWrites(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	ok(t, f.Create(ctx, write(1, 0)))
	denied := storetest.Fail("AccessDeniedException")
	declined := func(w store.Write) bool {
		t.Helper()
		err := f.Commit(ctx, w, store.Condition{Version: 1})
		if err == nil {
			t.Fatal("a denied write succeeded")
		}
		d, is := errors.AsType[*store.Declined](err)
		return is && d.Invalid && d.Detail != ""
	}
	w := write(2, 1)
	f.tap.Inject(storetest.Once(always, denied))
	if declined(w) {
		t.Error("the agent was blamed for a write that holds nothing of its own")
	}
	w.Atomic = atomicWrites{{Delete: &types.Delete{TableName: new("orders"), Key: ddb.Item{"id": ddb.S("1")}}}}
	f.tap.Inject(storetest.Once(always, denied))
	if !declined(w) {
		t.Error("a write that the role does not allow was not declined with its reason")
	}
	f.tap.Inject(func(storetest.Request) storetest.Fault { return denied })
	if declined(w) {
		t.Error("the agent was blamed although the registry cannot be read either")
	}
}
