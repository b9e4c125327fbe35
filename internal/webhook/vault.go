package webhook

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
)

const (
	secretPK = "secret#"
	secretSK = "webhook"
	// maxRetiring bounds the signature header.
	maxRetiring = 4
)

// ErrNoSecret says that a caller has no secret to rotate.
var ErrNoSecret = errors.New("the caller has no signing secret yet")

// Vault keeps each caller's signing secret in a task table.
type Vault struct {
	Client *dynamodb.Client
	Table  string
}

// Ring is a caller's secret, and the earlier ones that still sign beside it.
type Ring struct {
	Secret    string     `dynamodbav:"secret" json:"secret"`
	CreatedAt time.Time  `dynamodbav:"createdAt" json:"createdAt"`
	Retiring  []Retiring `dynamodbav:"retiring,omitempty" json:"retiring,omitempty"`
}

// Retiring is a secret that has been replaced.
type Retiring struct {
	Secret string    `dynamodbav:"secret" json:"secret"`
	Until  time.Time `dynamodbav:"until" json:"until"`
}

// At leaves out the secrets that have stopped signing by now.
func (r Ring) At(now time.Time) Ring {
	all := r.Retiring
	r.Retiring = nil
	for _, old := range all {
		if old.Until.After(now) {
			r.Retiring = append(r.Retiring, old)
		}
	}
	return r
}

// ringItem is a ring's stored form.
type ringItem struct {
	PK     string `dynamodbav:"pk"`
	SK     string `dynamodbav:"sk"`
	Format int64  `dynamodbav:"format"`
	Ring
}

// Ring returns a caller's ring, and makes it if there is none. Rivals all get the one that was stored first.
func (v Vault) Ring(ctx context.Context, caller string) (ring Ring, made bool, err error) {
	if ring, err = v.read(ctx, caller); !errors.Is(err, ErrNoSecret) {
		return ring, false, err
	}
	ring = Ring{Secret: NewSecret(), CreatedAt: time.Now().UTC().Truncate(time.Second)}
	if made, err = v.replace(ctx, caller, "", ring); made || err != nil {
		return ring, made, err
	}
	ring, err = v.read(ctx, caller)
	return ring, false, err
}

// Rotate gives a caller a new secret. No earlier one signs for longer than overlap from now.
func (v Vault) Rotate(ctx context.Context, caller string, overlap time.Duration) (Ring, error) {
	old, err := v.read(ctx, caller)
	if err != nil {
		return Ring{}, err
	}
	now := time.Now().UTC().Truncate(time.Second)
	until := now.Add(overlap)
	ring := Ring{Secret: NewSecret(), CreatedAt: now, Retiring: append([]Retiring{{old.Secret, until}}, old.Retiring...)}
	for i, r := range ring.Retiring {
		if r.Until.After(until) {
			ring.Retiring[i].Until = until
		}
	}
	if ring = ring.At(now); len(ring.Retiring) > maxRetiring {
		return Ring{}, fmt.Errorf("%d earlier secrets still sign, which is the limit: wait for one to end, or rotate with no overlap", maxRetiring)
	}
	stored, err := v.replace(ctx, caller, old.Secret, ring)
	if err == nil && !stored {
		err = errors.New("someone else has just rotated the secret: show it before you rotate again")
	}
	return ring, err
}

func (v Vault) read(ctx context.Context, caller string) (Ring, error) {
	out, err := v.Client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName: &v.Table, ConsistentRead: aws.Bool(true),
		Key: ddb.Item{ddb.PK: ddb.S(secretPK + caller), ddb.SK: ddb.S(secretSK)},
	})
	if err == nil && out.Item == nil {
		return Ring{}, ErrNoSecret
	}
	var it ringItem
	if err == nil {
		err = attributevalue.UnmarshalMap(out.Item, &it)
	}
	if err == nil {
		err = errors.Join(ddb.CheckFormat(it.Format), CheckSecret(it.Secret))
	}
	if err != nil {
		return Ring{}, fmt.Errorf("read the signing secret of caller %q: %w", caller, err)
	}
	return it.Ring, nil
}

// replace stores ring if the caller's secret is still old, or if it has none.
func (v Vault) replace(ctx context.Context, caller, old string, ring Ring) (stored bool, _ error) {
	item, err := attributevalue.MarshalMap(ringItem{secretPK + caller, secretSK, store.Format, ring})
	if err != nil {
		return false, err
	}
	// Naming the new secret lets the SDK's retry of a write that was applied succeed.
	_, err = v.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &v.Table, Item: item,
		ConditionExpression:       aws.String("attribute_not_exists(pk) OR #secret IN (:old, :new)"),
		ExpressionAttributeNames:  map[string]string{"#secret": "secret"},
		ExpressionAttributeValues: ddb.Item{":old": ddb.S(old), ":new": ddb.S(ring.Secret)},
	})
	if _, lost := errors.AsType[*types.ConditionalCheckFailedException](err); lost {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("store the signing secret of caller %q: %w", caller, err)
	}
	return true, nil
}
