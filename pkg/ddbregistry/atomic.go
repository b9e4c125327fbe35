package ddbregistry

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// atomicWrites are an agent's own writes, which join the transaction that records its step.
type atomicWrites []types.TransactWriteItem

func (atomicWrites) Needs() string { return "DynamoDB" }

func atomicItems(a store.Atomic) ([]types.TransactWriteItem, error) {
	if items, ok := a.(atomicWrites); ok || a == nil {
		return items, nil
	}
	return nil, fmt.Errorf("the step's writes are for %s: %w", a.Needs(), store.ErrNoAtomic)
}

// decline returns d unless the head's condition is false as well. DynamoDB rejects an invalid write
// before it looks at any condition, so only a read can tell. The read also shows that a missing table
// or permission is the agent's and not the registry's.
func (s *tasks) decline(ctx context.Context, key task.Key, g guard, d *store.Declined) error {
	current, err := s.Load(ctx, key)
	switch {
	case err == nil && g.holds(&current), errors.Is(err, store.ErrNotFound) && g.holds(nil):
		return d
	case err != nil:
		return err
	}
	return &store.Conflict{Current: current}
}
