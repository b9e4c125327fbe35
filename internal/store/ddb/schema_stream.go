package ddb

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

type image map[string]events.DynamoDBAttributeValue

// StreamRecord returns the record that the table's stream would hold for a write of head.
// It leaves unset what only DynamoDB knows: the region, the stream's ARN, the time and the size.
func StreamRecord(head store.HeadItem, inserted bool, sequence string) events.DynamoDBEventRecord {
	after := image{}
	for name, value := range HeadItem(head) {
		switch v := value.(type) {
		case *types.AttributeValueMemberS:
			after[name] = events.NewStringAttribute(v.Value)
		case *types.AttributeValueMemberN:
			after[name] = events.NewNumberAttribute(v.Value)
		case *types.AttributeValueMemberB:
			after[name] = events.NewBinaryAttribute(v.Value)
		}
	}
	operation := events.DynamoDBOperationTypeModify
	if inserted {
		operation = events.DynamoDBOperationTypeInsert
	}
	return events.DynamoDBEventRecord{
		EventID:      sequence,
		EventName:    string(operation),
		EventSource:  "aws:dynamodb",
		EventVersion: "1.1",
		Change: events.DynamoDBStreamRecord{
			Keys:           image{PK: after[PK], SK: after[SK]},
			NewImage:       after,
			SequenceNumber: sequence,
			StreamViewType: string(types.StreamViewTypeNewImage),
		},
	}
}

// Wakeups returns the task whose head a record wrote, and the due which that write created.
// Both are zero for a removal and for any item but a head.
func Wakeups(record events.DynamoDBEventRecord) (task.Key, task.Due, error) {
	key, due, err := wakeups(record)
	if err != nil {
		return task.Key{}, task.Due{}, fmt.Errorf("stream record %q: %w", record.Change.SequenceNumber, err)
	}
	return key, due, nil
}

func wakeups(record events.DynamoDBEventRecord) (key task.Key, due task.Due, err error) {
	switch events.DynamoDBOperationType(record.EventName) {
	case events.DynamoDBOperationTypeInsert, events.DynamoDBOperationTypeModify:
	case events.DynamoDBOperationTypeRemove:
		return key, due, nil
	default:
		return key, due, fmt.Errorf("unknown event %q", record.EventName)
	}
	keys, after := image(record.Change.Keys), image(record.Change.NewImage)
	pk, err := keys.text(PK)
	if err != nil {
		return key, due, err
	}
	sk, err := keys.text(SK)
	if err != nil || sk != HeadSK || !strings.HasPrefix(pk, TaskPrefix) {
		return key, due, err
	}
	format, err := after.number(Format)
	if err != nil {
		return key, due, err
	}
	if err = CheckFormat(format); err != nil {
		return key, due, err
	}
	if key, err = ParseTaskPK(pk); err != nil {
		return key, due, err
	}
	if due.Run, err = after.time(WakeRun); err != nil {
		return key, due, err
	}
	due.Deliver, err = after.time(WakeDeliver)
	return key, due, err
}

// text and number check an attribute's type first, because its accessors panic on any other.
func (m image) text(name string) (string, error) {
	if m[name].DataType() != events.DataTypeString {
		return "", fmt.Errorf("attribute %s is missing or not a string", name)
	}
	return m[name].String(), nil
}

func (m image) number(name string) (int64, error) {
	if m[name].DataType() == events.DataTypeNumber {
		if n, err := strconv.ParseInt(m[name].Number(), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, fmt.Errorf("attribute %s is missing or not a whole number", name)
}

func (m image) time(name string) (task.Time, error) {
	if _, ok := m[name]; !ok {
		return 0, nil
	}
	n, err := m.number(name)
	return task.Time(n), err
}
