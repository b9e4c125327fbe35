package ddb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// tableWait bounds the wait for a new table, which takes seconds as a rule.
const tableWait = 5 * time.Minute

// CreateTable makes a table with time to live, and waits until it is active. Any number of processes may
// call it at once. A table that exists is kept, and is an error if it lacks anything that want has.
func CreateTable(ctx context.Context, client *dynamodb.Client, want *dynamodb.CreateTableInput) error {
	if err := createTable(ctx, client, want); err != nil {
		return fmt.Errorf("create table %s: %w", *want.TableName, err)
	}
	return nil
}

func createTable(ctx context.Context, client *dynamodb.Client, want *dynamodb.CreateTableInput) error {
	name := *want.TableName
	_, err := client.CreateTable(ctx, want)
	if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
		return err
	}
	waiter := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 200*time.Millisecond, 2*time.Second
	})
	out, err := waiter.WaitForOutput(ctx, &dynamodb.DescribeTableInput{TableName: &name}, tableWait)
	if err != nil {
		return err
	}
	if problem := mismatch(out.Table, want); problem != "" {
		return otherLayout(problem)
	}
	return enableTTL(ctx, client, name)
}

func otherLayout(problem string) error {
	return fmt.Errorf("it exists with another layout: %s. Use another name", problem)
}

// mismatch names the first thing that is wanted and the table lacks. Further indexes do no harm.
func mismatch(have *types.TableDescription, want *dynamodb.CreateTableInput) string {
	if h, w := describeKey(have.KeySchema, have.AttributeDefinitions), describeKey(want.KeySchema, want.AttributeDefinitions); h != w {
		return fmt.Sprintf("its key is %s, not %s", h, w)
	}
	for _, index := range want.GlobalSecondaryIndexes {
		name := *index.IndexName
		i := slices.IndexFunc(have.GlobalSecondaryIndexes, func(d types.GlobalSecondaryIndexDescription) bool {
			return aws.ToString(d.IndexName) == name
		})
		if i < 0 {
			return "it has no index " + name
		}
		found := have.GlobalSecondaryIndexes[i]
		if h, w := describeKey(found.KeySchema, have.AttributeDefinitions), describeKey(index.KeySchema, want.AttributeDefinitions); h != w {
			return fmt.Sprintf("the key of its index %s is %s, not %s", name, h, w)
		}
		for _, attribute := range index.Projection.NonKeyAttributes {
			if p := found.Projection; p == nil || (p.ProjectionType != types.ProjectionTypeAll && !slices.Contains(p.NonKeyAttributes, attribute)) {
				return fmt.Sprintf("its index %s lacks the attribute %s", name, attribute)
			}
		}
	}
	if want.StreamSpecification == nil {
		return ""
	}
	if s := have.StreamSpecification; s == nil || !aws.ToBool(s.StreamEnabled) ||
		(s.StreamViewType != types.StreamViewTypeNewImage && s.StreamViewType != types.StreamViewTypeNewAndOldImages) {
		return "it has no stream of new images"
	}
	return ""
}

func describeKey(key []types.KeySchemaElement, definitions []types.AttributeDefinition) string {
	var parts []string
	for _, element := range key {
		for _, d := range definitions {
			if name := aws.ToString(d.AttributeName); name == aws.ToString(element.AttributeName) {
				parts = append(parts, fmt.Sprintf("%s %q (%s)", element.KeyType, name, d.AttributeType))
			}
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " and ")
}

// enableTTL looks again after a refusal, because DynamoDB refuses all but the first of several racing updates.
func enableTTL(ctx context.Context, client *dynamodb.Client, name string) error {
	for attempt := 1; ; attempt++ {
		out, err := client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &name})
		if err != nil {
			return err
		}
		if d := out.TimeToLiveDescription; d != nil &&
			(d.TimeToLiveStatus == types.TimeToLiveStatusEnabled || d.TimeToLiveStatus == types.TimeToLiveStatusEnabling) {
			if attribute := aws.ToString(d.AttributeName); attribute != TTL {
				return otherLayout(fmt.Sprintf("its time to live is on %q, not %q", attribute, TTL))
			}
			return nil
		}
		_, err = client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
			TableName:               &name,
			TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: aws.String(TTL), Enabled: aws.Bool(true)},
		})
		_, busy := errors.AsType[*types.ResourceInUseException](err)
		if err == nil || attempt == MaxAttempts || (!busy && Classify(err).Kind != Invalid) {
			return err
		}
		if err = BackOff(ctx, attempt); err != nil {
			return err
		}
	}
}
