package ddb

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"

	"github.com/onceward/onceward/internal/store/claims"
)

type denying struct{ ClaimsClient }

func (denying) TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error) {
	return nil, &smithy.GenericAPIError{Code: "AccessDeniedException", Message: "no DeleteItem on orders"}
}

func TestDeniedWritesAreDeclinedWithTheReason(t *testing.T) {
	w := claims.Write{Record: claims.Record{Key: claims.Key{ID: "a"}, Run: "r"}, Atomic: ClaimWrites{{}}}
	err := NewClaims(denying{}, "claims").Claim(t.Context(), w)
	if d, is := errors.AsType[*claims.Declined](err); !is || !d.Invalid || d.Detail != "no DeleteItem on orders" {
		t.Errorf("got %#v", err)
	}
}
