package ddbregistry

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
)

// guard is the condition on a head.
type guard struct {
	expression string
	names      map[string]string
	values     ddb.Item
	// holds says the same of a loaded head, or of nil for none. It only explains a write that has failed.
	holds func(current *store.HeadItem) bool
}

func (s *tasks) write(ctx context.Context, w store.Write, g guard) error {
	if err := ddb.CheckWrite(w); err != nil {
		return err
	}
	theirs, err := atomicItems(w.Atomic)
	if err != nil {
		return err
	}
	head := &types.Put{
		TableName:                           &s.table,
		Item:                                ddb.HeadItem(w.Head),
		ConditionExpression:                 &g.expression,
		ExpressionAttributeNames:            g.names,
		ExpressionAttributeValues:           g.values,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}
	items := []types.TransactWriteItem{{Put: head}}
	for _, p := range w.Pages {
		items = append(items, types.TransactWriteItem{Put: &types.Put{TableName: &s.table, Item: ddb.PageItem(w.Head.Key, p)}})
	}
	if err := s.spread(ctx, w.Head.Key, items); err != nil {
		return err
	}
	ours := len(items)
	items = append(items, theirs...)

	err = ddb.Write(ctx, s.client, items)
	if err == nil {
		return nil
	}
	switch f := ddb.Classify(err); {
	case f.Kind == ddb.Unmet && f.Index == 0:
		return conflict(f.Current)
	case f.Kind == ddb.Unmet && f.Index >= ours:
		return &store.Declined{Index: f.Index - ours, Detail: f.Detail}
	case f.Kind == ddb.Invalid && f.Index >= ours:
		return s.decline(ctx, w.Head.Key, g, &store.Declined{Index: f.Index - ours, Invalid: true, Detail: f.Detail})
	case (f.Kind == ddb.Invalid || f.Kind == ddb.Denied) && f.Index < 0 && len(theirs) > 0:
		return s.decline(ctx, w.Head.Key, g, &store.Declined{Index: -1, Invalid: true, Detail: f.Detail})
	}
	return s.failed("write a task", err)
}

// conflict explains a failed condition by the item that came back with it.
func conflict(item ddb.Item) error {
	current, err := readHead(item)
	if err != nil {
		return err
	}
	return &store.Conflict{Current: current}
}
