package ddb

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// This file holds the layout of Onceward's DynamoDB table: attributes, keys, indexes and stream records.
//
// A task's items share one partition key. Items of other kinds share the table under other prefixes.

// The attributes. Their names are short because they count toward each write's size.
const (
	PK     = "pk"     // S, on every item
	SK     = "sk"     // S, on every item
	Format = "format" // N, on every item
	TTL    = "ttl"    // N, epoch seconds; the table's time-to-live attribute

	Version = "version" // N, on a head
	Fence   = "fence"   // N, on a head
	State   = "state"   // S, on a head
	Body    = "body"    // B: a head's body, or the data of a page or note

	// The stream's filter passes the records whose new image has one of these.
	WakeRun     = "wakeRun"     // N, milliseconds
	WakeDeliver = "wakeDeliver" // N, milliseconds

	DueShard = "dp" // N
	DueAt    = "da" // N, milliseconds

	ParkedShard = "pp" // N
	ParkedAt    = "pa" // N, milliseconds

	ListShard     = "lp" // N
	ListOrder     = "lo" // S, see ListKey
	ListState     = "ls" // S
	ListContext   = "lc" // S
	ListExpiresAt = "le" // N, milliseconds
)

// The global secondary indexes. Each is sparse and is partitioned by Shard.
const (
	DueIndex    = "due"
	ListIndex   = "list"
	ParkedIndex = "parked"
)

// TaskTable returns the request that creates the table. Time to live, on the attribute TTL, takes a second request.
func TaskTable(name string) *dynamodb.CreateTableInput {
	const s, n = types.ScalarAttributeTypeS, types.ScalarAttributeTypeN
	return &dynamodb.CreateTableInput{
		TableName:   aws.String(name),
		BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			define(PK, s), define(SK, s),
			define(DueShard, n), define(DueAt, n),
			define(ListShard, n), define(ListOrder, s),
			define(ParkedShard, n), define(ParkedAt, n),
		},
		KeySchema: keySchema(PK, SK),
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{
			index(DueIndex, DueShard, DueAt),
			index(ListIndex, ListShard, ListOrder, Format, ListState, ListContext, ListExpiresAt),
			index(ParkedIndex, ParkedShard, ParkedAt),
		},
		StreamSpecification: &types.StreamSpecification{
			StreamEnabled:  aws.Bool(true),
			StreamViewType: types.StreamViewTypeNewImage,
		},
	}
}

func define(name string, kind types.ScalarAttributeType) types.AttributeDefinition {
	return types.AttributeDefinition{AttributeName: aws.String(name), AttributeType: kind}
}

func keySchema(partition, sort string) []types.KeySchemaElement {
	return []types.KeySchemaElement{
		{AttributeName: aws.String(partition), KeyType: types.KeyTypeHash},
		{AttributeName: aws.String(sort), KeyType: types.KeyTypeRange},
	}
}

func index(name, partition, sort string, include ...string) types.GlobalSecondaryIndex {
	projection := &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly}
	if len(include) > 0 {
		projection = &types.Projection{ProjectionType: types.ProjectionTypeInclude, NonKeyAttributes: include}
	}
	return types.GlobalSecondaryIndex{IndexName: aws.String(name), KeySchema: keySchema(partition, sort), Projection: projection}
}

// BareTable returns the request for a table with the same keys, and no index or stream. It serves claims alone.
func BareTable(name string) *dynamodb.CreateTableInput {
	return &dynamodb.CreateTableInput{
		TableName:            aws.String(name),
		BillingMode:          types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{define(PK, types.ScalarAttributeTypeS), define(SK, types.ScalarAttributeTypeS)},
		KeySchema:            keySchema(PK, SK),
	}
}
