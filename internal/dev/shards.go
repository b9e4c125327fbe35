package dev

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/aws/smithy-go"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// The wait between polls doubles while the stream is quiet, up to Lambda's own quarter of a second. This
// process's own wake-ups cut it short. Polling sooner for another's would slow the runs, since a poll is
// dearer for DynamoDB Local than a write, and grows with all the records that it holds.
const (
	minPoll       = 5 * time.Millisecond
	busyPoll      = 25 * time.Millisecond
	maxPoll       = 250 * time.Millisecond
	faultPoll     = time.Second
	discoverEvery = 5 * time.Second
	pollTimeout   = 30 * time.Second
)

// shardFeed reads a DynamoDB table's stream. It keeps no order between shards: wake-ups need none.
type shardFeed struct {
	admin   *dynamodb.Client
	streams *dynamodbstreams.Client
	table   string
	log     *slog.Logger

	arn          string
	shards       map[string]*shard
	discoveredAt time.Time // zero when the shards may have changed
}

type shard struct {
	iterator *string
	last     *string // the sequence number of the latest record read
	ended    bool
}

// start skips the stream's past, which can be a day long. The first sweep finds the work from it that is still due.
func (f *shardFeed) start(ctx context.Context) error {
	err := f.discover(ctx)
	for id, s := range f.shards {
		if err == nil {
			err = f.seek(ctx, id, s, types.ShardIteratorTypeLatest)
		}
	}
	if err != nil {
		return fmt.Errorf("read the stream of table %s: %w", f.table, err)
	}
	return nil
}

func (f *shardFeed) run(ctx context.Context, wrote <-chan struct{}, take func([]events.DynamoDBEventRecord)) {
	for wait, failing := minPoll, false; ; {
		records, err := f.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		take(records)
		switch {
		case err != nil && !failing:
			f.log.Warn("cannot read the table's stream; trying again", "error", err)
		case err == nil && failing:
			f.log.Info("reading the table's stream again")
		}
		switch failing = err != nil; {
		case failing:
			wait, f.discoveredAt = faultPoll, time.Time{}
		case len(records) > 0:
			wait = busyPoll
		default:
			wait = min(2*wait, maxPoll)
		}
		select {
		case <-ctx.Done():
			return
		case <-wrote:
			wait = minPoll
		case <-time.After(wait):
		}
	}
}

func (f *shardFeed) poll(ctx context.Context) (records []events.DynamoDBEventRecord, err error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	if time.Since(f.discoveredAt) > discoverEvery {
		if err := f.discover(ctx); err != nil {
			return nil, err
		}
	}
	for id, s := range f.shards {
		if s.ended {
			continue
		}
		read, fault := f.read(ctx, id, s)
		for _, r := range read {
			record := ddblocal.StreamRecord(r)
			record.EventSourceArn, s.last = f.arn, &record.Change.SequenceNumber
			records = append(records, record)
		}
		err = errors.Join(err, fault)
	}
	return records, err
}

func (f *shardFeed) read(ctx context.Context, id string, s *shard) ([]types.Record, error) {
	if s.iterator == nil {
		from := types.ShardIteratorTypeTrimHorizon
		if s.last != nil {
			from = types.ShardIteratorTypeAfterSequenceNumber
		}
		if err := f.seek(ctx, id, s, from); err != nil {
			// A place that was trimmed, or lost in a restart, gives way to the oldest there is.
			if _, refused := errors.AsType[smithy.APIError](err); refused {
				s.last = nil
			}
			return nil, err
		}
		if s.ended {
			return nil, nil
		}
	}
	out, err := f.streams.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: s.iterator})
	if err != nil {
		s.iterator = nil
		if _, expired := errors.AsType[*types.ExpiredIteratorException](err); expired {
			return nil, nil
		}
		return nil, err
	}
	if s.iterator = out.NextShardIterator; s.iterator == nil {
		s.ended, f.discoveredAt = true, time.Time{}
	}
	return out.Records, nil
}

func (f *shardFeed) seek(ctx context.Context, id string, s *shard, from types.ShardIteratorType) error {
	out, err := f.streams.GetShardIterator(ctx, &dynamodbstreams.GetShardIteratorInput{
		StreamArn: &f.arn, ShardId: &id, ShardIteratorType: from, SequenceNumber: s.last,
	})
	if err == nil {
		s.iterator, s.ended = out.ShardIterator, out.ShardIterator == nil
	}
	return err
}

// discover brings the set of shards up to date. It keeps its place in those that it knows.
func (f *shardFeed) discover(ctx context.Context) error {
	arn, err := f.streamARN(ctx)
	if err != nil {
		return err
	}
	shards := map[string]*shard{}
	for in := (dynamodbstreams.DescribeStreamInput{StreamArn: &arn}); ; {
		out, err := f.streams.DescribeStream(ctx, &in)
		if err != nil {
			return err
		}
		if out.StreamDescription == nil {
			return errors.New("DescribeStream described nothing")
		}
		for _, s := range out.StreamDescription.Shards {
			id := aws.ToString(s.ShardId)
			if shards[id] = f.shards[id]; shards[id] == nil || arn != f.arn {
				shards[id] = &shard{}
			}
		}
		if in.ExclusiveStartShardId = out.StreamDescription.LastEvaluatedShardId; in.ExclusiveStartShardId == nil {
			break
		}
	}
	f.arn, f.shards, f.discoveredAt = arn, shards, time.Now()
	return nil
}

// streamARN makes the table again if it has gone, as it does when a database in memory restarts.
func (f *shardFeed) streamARN(ctx context.Context) (string, error) {
	in := &dynamodb.DescribeTableInput{TableName: &f.table}
	out, err := f.admin.DescribeTable(ctx, in)
	if _, missing := errors.AsType[*ddbtypes.ResourceNotFoundException](err); missing {
		f.log.Warn("the table has gone, and its tasks with it; creating it again", "table", f.table)
		if err = ddbregistry.CreateTable(ctx, f.admin, f.table); err == nil {
			out, err = f.admin.DescribeTable(ctx, in)
		}
	}
	if err != nil {
		return "", err
	}
	if out.Table == nil || out.Table.LatestStreamArn == nil {
		return "", errors.New("the table has no stream")
	}
	return *out.Table.LatestStreamArn, nil
}
