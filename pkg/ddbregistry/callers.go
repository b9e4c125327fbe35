package ddbregistry

import (
	"context"
	"slices"

	"github.com/onceward/onceward/internal/store/ddb"
)

// callersStride is how many index entries Callers reads before it skips. They cost about one read unit,
// and where callers have few tasks they spare a request for each.
const callersStride = 32

func (s *tasks) Callers(ctx context.Context) ([]string, error) {
	shards, err := s.shardsInUse(ctx)
	if err != nil {
		return nil, err
	}
	found, err := eachShard(ctx, shards, s.shardCallers)
	if err != nil {
		return nil, err
	}
	callers := slices.Concat(found...)
	slices.Sort(callers)
	return slices.Compact(callers), nil
}

// shardCallers skips from caller to caller, so that its cost does not grow with their tasks.
func (s *tasks) shardCallers(ctx context.Context, shard int) ([]string, error) {
	var callers []string
	for past := "\x00"; ; past = ddb.PastCaller(callers[len(callers)-1]) {
		in := ofListShard(shard, "#order > :past", ddb.Item{":past": ddb.S(past)})
		in.Limit = pageSize(callersStride)
		read := 0
		for item, err := range s.query(ctx, in) {
			if err != nil {
				return nil, err
			}
			r := formatted(item)
			caller, _ := r.listKey()
			if r.err != nil {
				return nil, r.err
			}
			callers = append(callers, caller)
			if read++; read == callersStride {
				break
			}
		}
		if read < callersStride {
			return callers, nil
		}
	}
}
