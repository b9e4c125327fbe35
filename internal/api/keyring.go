package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
)

// ErrNoKey says that no API key has the ID that was named.
var ErrNoKey = errors.New("no such API key")

// Keyring makes, lists and revokes the API keys in a task table.
type Keyring struct {
	Client *dynamodb.Client
	Table  string
}

// Create makes a key, whose secret cannot be had again. A caller may have many keys: to rotate one,
// make another for the same caller and revoke the first.
func (k Keyring) Create(ctx context.Context, caller string) (key APIKey, secret string, err error) {
	if err := CheckCallerName(caller); err != nil {
		return APIKey{}, "", err
	}
	id, secret := newKey()
	hash := sha256.Sum256([]byte(secret))
	now := time.Now().UTC().Truncate(time.Millisecond)
	item, err := attributevalue.MarshalMap(keyItem{
		PK: keyPK(id), ID: id, Format: store.Format, Caller: caller, Hash: hash[:], CreatedAt: now.UnixMilli(),
	})
	if err != nil {
		return APIKey{}, "", err
	}
	// The second clause lets the SDK's retry of a write that was applied succeed.
	_, err = k.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &k.Table, Item: item,
		ConditionExpression:       aws.String("attribute_not_exists(pk) OR (#hash = :hash AND attribute_not_exists(revokedAt))"),
		ExpressionAttributeNames:  map[string]string{"#hash": "hash"},
		ExpressionAttributeValues: ddb.Item{":hash": item["hash"]},
	})
	if err != nil {
		return APIKey{}, "", fmt.Errorf("store the API key: %w", err)
	}
	return APIKey{ID: id, Caller: caller, CreatedAt: now}, secret, nil
}

// List returns every key, revoked ones too, by caller and then by age.
func (k Keyring) List(ctx context.Context) ([]APIKey, error) {
	keys := []APIKey{}
	for _, digit := range idDigits {
		found, err := k.partition(ctx, keyPK(string(digit)))
		if err != nil {
			return nil, err
		}
		keys = append(keys, found...)
	}
	slices.SortStableFunc(keys, func(a, b APIKey) int {
		return cmp.Or(cmp.Compare(a.Caller, b.Caller), a.CreatedAt.Compare(b.CreatedAt))
	})
	return keys, nil
}

func (k Keyring) partition(ctx context.Context, pk string) (keys []APIKey, _ error) {
	pages := dynamodb.NewQueryPaginator(k.Client, &dynamodb.QueryInput{
		TableName: &k.Table, ConsistentRead: aws.Bool(true),
		KeyConditionExpression:    aws.String("pk = :pk"),
		ExpressionAttributeValues: ddb.Item{":pk": ddb.S(pk)},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list API keys: %w", err)
		}
		for _, item := range page.Items {
			key, err := decodeKey(item)
			if err != nil {
				return nil, err
			}
			keys = append(keys, key.APIKey)
		}
	}
	return keys, nil
}

// Revoke ends a key within RevocationDelay. It takes the key's ID, or the whole key, which is what one
// has after a leak. Revoking again changes nothing.
func (k Keyring) Revoke(ctx context.Context, idOrKey string) (APIKey, error) {
	id, whole := keyID(idOrKey)
	if !whole {
		if id = idOrKey; !isKeyID(id) {
			// It may be a mistyped secret, so it is not repeated.
			return APIKey{}, fmt.Errorf("%w: an ID is 16 hexadecimal digits", ErrNoKey)
		}
	}
	out, err := k.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &k.Table, Key: keyAddress(id), ReturnValues: types.ReturnValueAllNew,
		ConditionExpression:       aws.String("attribute_exists(pk)"),
		UpdateExpression:          aws.String("SET revokedAt = if_not_exists(revokedAt, :now)"),
		ExpressionAttributeValues: ddb.Item{":now": ddb.N(time.Now().UnixMilli())},
	})
	if _, missing := errors.AsType[*types.ConditionalCheckFailedException](err); missing {
		return APIKey{}, fmt.Errorf("%w: %s", ErrNoKey, id)
	}
	if err != nil {
		return APIKey{}, fmt.Errorf("revoke API key %s: %w", id, err)
	}
	key, err := decodeKey(out.Attributes)
	return key.APIKey, err
}
