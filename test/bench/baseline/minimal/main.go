// Command minimal is the least that a Go function on DynamoDB can be: the SDK set up as its guide says, and one
// request for each event. Cold starts are measured against it.
package main

import (
	"context"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// event stores its text under its key. Without a text, it reads the one stored.
type event struct{ Key, Text string }

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	client, table := dynamodb.NewFromConfig(cfg), os.Getenv("ONCEWARD_TABLE")
	lambda.Start(func(ctx context.Context, e event) (string, error) {
		item := map[string]types.AttributeValue{
			"pk": &types.AttributeValueMemberS{Value: "minimal#" + e.Key}, "sk": &types.AttributeValueMemberS{Value: "-"},
		}
		if e.Text != "" {
			item["text"] = &types.AttributeValueMemberS{Value: e.Text}
			_, err := client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, Item: item, ConditionExpression: new("attribute_not_exists(pk)")})
			return e.Text, err
		}
		out, err := client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &table, Key: item, ConsistentRead: new(true)})
		if err != nil {
			return "", err
		}
		if text, ok := out.Item["text"].(*types.AttributeValueMemberS); ok {
			return text.Value, nil
		}
		return "", nil
	})
}
