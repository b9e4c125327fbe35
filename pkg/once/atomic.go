package once

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/store/ddb"
)

// CodeConditionFailed is the code of an [Atomic] call's failure if the declined write has no NotMet.
const CodeConditionFailed = "CONDITION_FAILED"

// Write is one of an [Atomic] call's writes.
type Write struct {
	// Item is a put, update, delete or condition check, on any table of the store's account and region.
	Item types.TransactWriteItem
	// NotMet is the call's error if Item's condition is false. A [*Failure], such as "out of stock", is
	// recorded. Any other error frees the key for a retry. A lost fence is never reported this way.
	NotMet error
}

// Atomic is a call whose effect is on your own DynamoDB tables. Its writes and its record are one
// transaction, so it happens exactly once and is never in doubt. It needs a [DynamoDB] store.
type Atomic[I, O any] struct {
	Store *Store
	// Name is as in [Call].
	Name string
	// Prepare returns the result and the writes that make it true. It may read, but must change nothing,
	// since it can run any number of times. The transaction's limits, 100 items and 4 MB, include the
	// record, which takes up to 7 items.
	Prepare func(ctx context.Context, key Key, in I) (O, []Write, error)
	// Options are as in [Call]. KeyTTL and Settle have no bearing.
	Options Options

	caller string
}

// For is as [Call.For].
func (a Atomic[I, O]) For(caller string) Atomic[I, O] {
	a.caller = caller
	return a
}

// Once returns the outcome of key, and commits the writes if there is none yet.
func (a Atomic[I, O]) Once(ctx context.Context, key string, in I) (out O, err error) {
	if a.Prepare == nil {
		return out, errors.New("once: an Atomic needs a Prepare function")
	}
	s, err := newSlot(a.Store, a.Options, a.Name, a.caller, key)
	if err != nil {
		return out, err
	}
	s.atomic = true
	return runJSON[O](ctx, s, in, func(ctx context.Context) outcome {
		out, writes, err := a.Prepare(ctx, s.downstream, in)
		o := outcomeOf(out, err)
		switch o.state {
		case claims.Completed:
			o.writes = writes
		case claims.Unrecorded:
			return errorOutcome(fmt.Errorf("once: nothing was written, because %s", o.data))
		}
		return o
	})
}

func transactItems(writes []Write) ddb.ClaimWrites {
	items := make(ddb.ClaimWrites, len(writes))
	for i, w := range writes {
		items[i] = w.Item
	}
	return items
}

func declined(writes []Write, d *claims.Declined) outcome {
	switch {
	case d.Invalid:
		return errorOutcome(fmt.Errorf("once: DynamoDB rejected the call's writes: %s", d.Detail))
	case writes[d.Index].NotMet != nil:
		return errorOutcome(writes[d.Index].NotMet)
	}
	return errorOutcome(&Failure{Code: CodeConditionFailed, Message: fmt.Sprintf("the condition of write %d was not met", d.Index)})
}
