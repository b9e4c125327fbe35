package ddbregistry

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func TestCreateTableRaces(t *testing.T) {
	client, name := storetest.Client(t), storetest.TableName(t)
	var racers errgroup.Group
	for range 8 {
		racers.Go(func() error { return CreateTable(t.Context(), client, name) })
	}
	ok(t, racers.Wait())
	ok(t, store.RegistryOf(New(client, name)).Create(t.Context(), write(1, 0)))
	ok(t, CreateTable(t.Context(), client, name))
	_, err := store.RegistryOf(New(client, name)).Load(t.Context(), theKey)
	ok(t, err)

	out, err := client.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: &name})
	ok(t, err)
	if d := out.TimeToLiveDescription; d.TimeToLiveStatus != types.TimeToLiveStatusEnabled || aws.ToString(d.AttributeName) != ddb.TTL {
		t.Errorf("time to live: %+v", d)
	}
}

func TestCreateTableRefusesAnotherLayout(t *testing.T) {
	client := storetest.Client(t)
	for cause, change := range map[string]func(*dynamodb.CreateTableInput){
		`its key is HASH "pk" (N)`: func(in *dynamodb.CreateTableInput) {
			in.AttributeDefinitions[0].AttributeType = types.ScalarAttributeTypeN
		},
		"no index due": func(in *dynamodb.CreateTableInput) { in.GlobalSecondaryIndexes[0].IndexName = aws.String("other") },
		"key of its index due": func(in *dynamodb.CreateTableInput) {
			in.AttributeDefinitions[2].AttributeType = types.ScalarAttributeTypeS
		},
		"index list lacks": func(in *dynamodb.CreateTableInput) {
			in.GlobalSecondaryIndexes[1].Projection.NonKeyAttributes[0] = "other"
		},
		"no stream":          func(in *dynamodb.CreateTableInput) { in.StreamSpecification = nil },
		`live is on "other"`: func(*dynamodb.CreateTableInput) {},
	} {
		in := ddb.TaskTable(storetest.TableName(t))
		change(in)
		_, err := client.CreateTable(t.Context(), in)
		ok(t, err)
		_, err = client.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
			TableName: in.TableName, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: aws.String("other"), Enabled: aws.Bool(true)},
		})
		ok(t, err)
		if err := CreateTable(t.Context(), client, *in.TableName); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}
