package once_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/once"
)

// A repeated request gets its seat again, and another request for that seat is refused.
func ExampleAtomic() {
	ctx, table := context.Background(), "example-"+rand.Text()
	db := dynamodb.NewFromConfig(ddblocal.Config(storetest.MustEndpoint())) // a client of DynamoDB Local
	if err := once.CreateTable(ctx, db, table); err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &table}) }()
	store := once.DynamoDB(db, table)
	putIfFree := func(seat string) types.TransactWriteItem {
		return types.TransactWriteItem{Put: &types.Put{
			TableName: &table, ConditionExpression: aws.String("attribute_not_exists(pk)"),
			Item: map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: "seats"}, "sk": &types.AttributeValueMemberS{Value: seat}},
		}}
	}

	reserve := once.Atomic[string, string]{Store: store, Name: "reserve",
		Prepare: func(_ context.Context, _ once.Key, seat string) (string, []once.Write, error) {
			return "reserved", []once.Write{{Item: putIfFree(seat), NotMet: &once.Failure{Code: "TAKEN", Message: "The seat is taken."}}}, nil
		},
	}
	for _, request := range []string{"request-1", "request-1", "request-2"} {
		result, err := reserve.Once(ctx, request, "14C")
		fmt.Printf("%q %v\n", result, err)
	}
	// Output:
	// "reserved" <nil>
	// "reserved" <nil>
	// "" TAKEN: The seat is taken.
}
