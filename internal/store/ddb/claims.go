package ddb

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
)

// This file keeps claims in a DynamoDB table. It needs the keys pk and sk and no index.
//
//	pk                  sk                  holds
//	claim#SPACE#ID      claim               the record
//	claim#SPACE#ID      payload#REF#PAGE    a page of its payload
//	unfinished#SPACE    ID                  the record's listing

const (
	revisionAttribute = "rev"
	pageBytes         = 380 << 10
)

// ClaimsClient is the part of *dynamodb.Client that the store uses.
type ClaimsClient interface {
	Writer
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	dynamodb.QueryAPIClient
}

// ClaimWrites are a user's own, which join the transaction of a record.
type ClaimWrites []types.TransactWriteItem

// Needs implements store.Atomic.
func (ClaimWrites) Needs() string { return "DynamoDB" }

// NewClaims returns the store in a table. It sends no request.
func NewClaims(client ClaimsClient, table string) claims.Store { return &claimStore{client, table} }

type claimStore struct {
	client ClaimsClient
	table  string
}

func (*claimStore) Close() error { return nil }

func (s *claimStore) Claim(ctx context.Context, w claims.Write) error {
	return s.write(ctx, w, types.Put{ConditionExpression: aws.String("attribute_not_exists(" + PK + ")")})
}

func (s *claimStore) Commit(ctx context.Context, prev claims.Record, w claims.Write) error {
	return s.write(ctx, w, types.Put{
		ConditionExpression:       aws.String(revisionAttribute + " = :r"),
		ExpressionAttributeValues: Item{":r": revision(prev)},
	})
}

// revision holds the run as well, because versions start again once a record is forgotten.
func revision(r claims.Record) types.AttributeValue {
	return S(fmt.Sprintf("%d#%s", r.Version, r.Run))
}

func (s *claimStore) write(ctx context.Context, w claims.Write, put types.Put) error {
	body, err := w.Encode()
	if err != nil {
		return err
	}
	theirs, ok := w.Atomic.(ClaimWrites)
	if !ok && w.Atomic != nil {
		return fmt.Errorf("%w: its writes are for %s", claims.ErrInvalid, w.Atomic.Needs())
	}
	r := w.Record
	put.TableName, put.ReturnValuesOnConditionCheckFailure = &s.table, types.ReturnValuesOnConditionCheckFailureAllOld
	put.Item = claimItem(recordKey(r.Key), body, r.ForgetAt)
	put.Item[revisionAttribute] = revision(r)
	items := append([]types.TransactWriteItem{{Put: &put}}, s.beside(w)...)
	ours := len(items)

	if err = Write(ctx, s.client, append(items, theirs...)); err == nil {
		return nil
	}
	switch f := Classify(err); {
	case f.Kind == Unmet && f.Index == 0:
		current, err := readRecord(r.Key, f.Current)
		if err != nil {
			return err
		}
		return &claims.Conflict{Current: current}
	case (f.Kind == Unmet || f.Kind == Invalid) && f.Index >= ours:
		return &claims.Declined{Index: f.Index - ours, Invalid: f.Kind == Invalid, Detail: f.Detail}
	case (f.Kind == Invalid || f.Kind == Denied) && f.Index < 0 && len(theirs) > 0:
		return &claims.Declined{Index: -1, Invalid: true, Detail: f.Detail}
	case f.Kind == Invalid:
		return s.failed("write a record", fmt.Errorf("%w: %w", claims.ErrInvalid, err))
	}
	return s.failed("write a record", err)
}

// beside returns the writes to a record's pages and listing.
func (s *claimStore) beside(w claims.Write) (items []types.TransactWriteItem) {
	put := func(item Item) {
		items = append(items, types.TransactWriteItem{Put: &types.Put{TableName: &s.table, Item: item}})
	}
	key := w.Record.Key
	for page := range slices.Chunk(w.Payload, pageBytes) {
		sk := fmt.Sprintf("%s%03d", pagePrefix(w.Record), len(items))
		put(claimItem(itemKey(recordPK(key), sk), page, w.PayloadUntil))
	}
	switch key := w.Listed(); w.Listing {
	case claims.List:
		put(claimItem(itemKey(listPK(key.Space), key.ID), []byte{}, 0))
	case claims.Unlist:
		items = append(items, types.TransactWriteItem{Delete: &types.Delete{TableName: &s.table, Key: itemKey(listPK(key.Space), key.ID)}})
	}
	return items
}

func (s *claimStore) Read(ctx context.Context, key claims.Key) (claims.Record, error) {
	if err := key.Check(); err != nil {
		return claims.Record{}, err
	}
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.table, Key: recordKey(key), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return claims.Record{}, s.failed("read a record", err)
	}
	return readRecord(key, out.Item)
}

// Payload looks again for missing pages, because a query can see half a transaction.
func (s *claimStore) Payload(ctx context.Context, r claims.Record) ([]byte, error) {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		data := make([]byte, 0, r.Payload.Size)
		err := s.query(ctx, recordPK(r.Key), "begins_with(sk, :sk)", pagePrefix(r), 0, func(_ string, page []byte) {
			data = append(data, page...)
		})
		switch {
		case err != nil:
			return nil, err
		case len(data) == r.Payload.Size:
			return data, nil
		case attempt == attempts:
			return nil, claims.ErrPayloadGone
		}
		if err := BackOff(ctx, attempt); err != nil {
			return nil, err
		}
	}
}

func (s *claimStore) Unfinished(ctx context.Context, space claims.Space, after string, limit int) (ids []string, err error) {
	if err := CheckLimit(limit); err != nil {
		return nil, err
	}
	err = s.query(ctx, listPK(space), "sk > :sk", after, limit, func(id string, _ []byte) { ids = append(ids, id) })
	return ids, err
}

// query visits a partition's items, those that meet the condition if sk is given, and all if limit is zero.
func (s *claimStore) query(ctx context.Context, pk, condition, sk string, limit int, visit func(sk string, body []byte)) error {
	in := &dynamodb.QueryInput{
		TableName: &s.table, ConsistentRead: aws.Bool(true),
		KeyConditionExpression: aws.String("pk = :pk"), ExpressionAttributeValues: Item{":pk": S(pk)},
	}
	if sk != "" {
		in.KeyConditionExpression, in.ExpressionAttributeValues[":sk"] = aws.String("pk = :pk AND "+condition), S(sk)
	}
	pages := dynamodb.NewQueryPaginator(s.client, in, func(o *dynamodb.QueryPaginatorOptions) { o.Limit = int32(min(limit, 1<<16)) })
	for seen := 0; pages.HasMorePages(); {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return s.failed("query", err)
		}
		for _, item := range out.Items {
			sk, body, err := readItem(item)
			if err != nil {
				return err
			}
			visit(sk, body)
			if seen++; seen == limit {
				return nil
			}
		}
	}
	return nil
}

func (s *claimStore) failed(action string, err error) error {
	return fmt.Errorf("%s in table %s: %w", action, s.table, err)
}

func recordPK(key claims.Key) string    { return fmt.Sprintf("claim#%x#%s", key.Space, key.ID) }
func recordKey(key claims.Key) Item     { return itemKey(recordPK(key), "claim") }
func listPK(space claims.Space) string  { return fmt.Sprintf("unfinished#%x", space) }
func pagePrefix(r claims.Record) string { return fmt.Sprintf("payload#%x#", r.Payload.ID) }

func itemKey(pk, sk string) Item {
	return Item{PK: S(pk), SK: S(sk)}
}

func claimItem(item Item, body []byte, ttl task.Time) Item {
	item[Format], item[Body] = N(claims.Format), &types.AttributeValueMemberB{Value: body}
	if ttl != 0 {
		item[TTL] = N(Seconds(ttl))
	}
	return item
}

func readItem(item Item) (string, []byte, error) {
	format, _ := item[Format].(*types.AttributeValueMemberN)
	sk, _ := item[SK].(*types.AttributeValueMemberS)
	body, _ := item[Body].(*types.AttributeValueMemberB)
	if format == nil || format.Value != fmt.Sprint(claims.Format) || sk == nil || body == nil {
		return "", nil, fmt.Errorf("an item is %w", claims.ErrFormat)
	}
	return sk.Value, body.Value, nil
}

func readRecord(key claims.Key, item Item) (claims.Record, error) {
	if len(item) == 0 {
		return claims.Record{}, claims.ErrNotFound
	}
	_, body, err := readItem(item)
	if err != nil {
		return claims.Record{}, err
	}
	return claims.Decode(key, body)
}
