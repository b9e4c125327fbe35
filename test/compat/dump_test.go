package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"go.etcd.io/bbolt"
)

// A fixture is a store's raw content as text, and goes in and out through none of the product's code.
// Bytes are Go string literals, so the names and text inside them can be read and searched.

// dumpTable gives a line to each item: its attributes with tabs between them, each a name, a space and a value.
// A value is DynamoDB's JSON, unless it is binary.
func dumpTable(t *testing.T, client *dynamodb.Client, table string) (lines []string) {
	for pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{TableName: &table, ConsistentRead: new(true)}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, item := range page.Items {
			var fields []string
			names := missing(slices.Sorted(maps.Keys(item)), []string{"pk", "sk"})
			for _, name := range append([]string{"pk", "sk"}, names...) {
				text, err := attributevalue.MarshalJSON(item[name])
				must(t, err)
				if b, ok := item[name].(*types.AttributeValueMemberB); ok {
					text = []byte(strconv.QuoteToASCII(string(b.Value)))
				}
				fields = append(fields, name+" "+string(text))
			}
			lines = append(lines, strings.Join(fields, "\t"))
		}
	}
	slices.Sort(lines)
	return lines
}

func loadTable(t *testing.T, client *dynamodb.Client, table string, lines []string) {
	for _, line := range lines {
		item := map[string]types.AttributeValue{}
		for field := range strings.SplitSeq(line, "\t") {
			name, text, _ := strings.Cut(field, " ")
			if raw, err := strconv.Unquote(text); err == nil {
				item[name] = &types.AttributeValueMemberB{Value: []byte(raw)}
				continue
			}
			var err error
			item[name], err = attributevalue.UnmarshalJSON([]byte(text))
			must(t, err)
		}
		_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: item})
		must(t, err)
	}
}

// layout is the part of a table's definition that stored items and queries depend on.
type layout struct {
	AttributeDefinitions   []types.AttributeDefinition
	KeySchema              []types.KeySchemaElement
	GlobalSecondaryIndexes []types.GlobalSecondaryIndex
}

// create leaves time to live off: by the database's clock, every fixture has long expired.
func (l layout) create(t *testing.T, client *dynamodb.Client, table string) {
	_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: &table, BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: l.AttributeDefinitions, KeySchema: l.KeySchema, GlobalSecondaryIndexes: l.GlobalSecondaryIndexes,
	})
	must(t, err)
}

// dumpFile gives a line to each entry: its bucket, key and value. It reads a copy, since the file is in use.
func dumpFile(t *testing.T, path string) (lines []string) {
	content, err := os.ReadFile(path)
	must(t, err)
	path = filepath.Join(t.TempDir(), "copy")
	must(t, os.WriteFile(path, content, 0o600))
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			return b.ForEach(func(key, value []byte) error {
				lines = append(lines, fmt.Sprintf("%+q %+q %+q", name, key, value))
				return nil
			})
		})
	}))
	return lines
}

func loadFile(t *testing.T, path string, lines []string) {
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	defer db.Close()
	must(t, db.Update(func(tx *bbolt.Tx) error {
		for _, line := range lines {
			var name, key, value string
			_, err := fmt.Sscanf(line, "%q %q %q", &name, &key, &value)
			must(t, err)
			b, err := tx.CreateBucketIfNotExists([]byte(name))
			must(t, err)
			must(t, b.Put([]byte(key), []byte(value)))
		}
		return nil
	}))
}

func writeJSON[T any](t *testing.T, path string, v T) {
	text, err := json.MarshalIndent(v, "", " ")
	must(t, err)
	writeLines(t, path, []string{string(text)})
}

func readJSON[T any](t *testing.T, path string) (v T) {
	must(t, json.Unmarshal([]byte(strings.Join(readLines(t, path), "\n")), &v))
	return v
}
