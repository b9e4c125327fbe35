package ddb

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
)

// FailureKind says whether a write was applied, and whether another try can help.
type FailureKind int

const (
	// Ambiguous writes may have been applied. The SDK has already retried what it could.
	Ambiguous FailureKind = iota
	// Contended writes met another transaction, or were throttled inside one. The SDK retries neither.
	Contended
	// Unmet writes had a false condition.
	Unmet
	// Invalid writes can never succeed as they stand.
	Invalid
	// Denied writes need a permission that their sender lacks.
	Denied
)

// Failure is what the error of a write means.
type Failure struct {
	Kind    FailureKind
	Index   int  // of the item at fault, or -1
	Current Item // that item as stored, if the write asked for it
	Detail  string
}

// Classify sorts the error of a write.
func Classify(err error) Failure {
	if e, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		return Failure{Kind: Unmet, Current: e.Item}
	}
	if e, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		return classifyReasons(e.CancellationReasons)
	}
	if e, ok := errors.AsType[smithy.InvalidParamsError](err); ok {
		return Failure{Kind: Invalid, Index: -1, Detail: e.Error()}
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		switch e.ErrorCode() {
		case "TransactionConflictException":
			return Failure{Kind: Contended, Index: -1}
		case "ValidationException", "ResourceNotFoundException":
			return Failure{Kind: Invalid, Index: -1, Detail: e.ErrorMessage()}
		case "AccessDeniedException":
			return Failure{Kind: Denied, Index: -1, Detail: e.ErrorMessage()}
		}
	}
	return Failure{Kind: Ambiguous, Index: -1}
}

// classifyReasons goes by the first item with a reason. The head comes first in a transaction, so no
// later item is blamed while the head's condition is false or untested.
func classifyReasons(reasons []types.CancellationReason) Failure {
	for i, reason := range reasons {
		f := Failure{Index: i, Current: reason.Item, Detail: aws.ToString(reason.Message)}
		switch aws.ToString(reason.Code) {
		case "None", "":
			continue
		case "ConditionalCheckFailed":
			f.Kind = Unmet
		case "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded":
			f.Kind = Contended
		case "ValidationError", "ItemCollectionSizeLimitExceeded":
			f.Kind = Invalid
		}
		return f
	}
	return Failure{Kind: Ambiguous, Index: -1}
}

// The waits between a contended write's attempts add up to 2.6 s at most, far inside a lease.
const (
	MaxAttempts  = 8
	firstBackoff = 20 * time.Millisecond
)

// Persist repeats write while it is contended.
func Persist(ctx context.Context, write func() error) error {
	for attempt := 1; ; attempt++ {
		err := write()
		if err == nil || attempt == MaxAttempts || Classify(err).Kind != Contended {
			return err
		}
		if stop := BackOff(ctx, attempt); stop != nil {
			return errors.Join(stop, err)
		}
	}
}

// BackOff waits before the attempt after this one.
func BackOff(ctx context.Context, attempt int) error {
	half := firstBackoff << (attempt - 1) / 2
	select {
	case <-time.After(half + rand.N(half)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
