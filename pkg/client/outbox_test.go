package client

import (
	"errors"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/once"
)

// A replica that recovered such an intent would send other content under its key.
func TestIntentWithAnUnknownFieldIsRefused(t *testing.T) {
	content, err := cbor.Marshal(struct {
		intent
		Later bool `cbor:"99,keyasint"`
	}{intent{SavedAt: 1}, true})
	is(t, err, nil)
	if err := decode(content, new(intent)); !errors.Is(err, claims.ErrFormat) {
		t.Errorf("with field 99: %v", err)
	}
}

func TestIntentWithTheMostPartsCanBeReadBack(t *testing.T) {
	in := intent{Message: task.Message{ID: "k", Role: task.User, Parts: make([]task.Part, 1<<17+1)}}
	for i := range in.Message.Parts {
		in.Message.Parts[i].Kind = task.TextPart
	}
	is(t, in.Message.Check(), nil)
	content, err := cbor.Marshal(in)
	is(t, err, nil)
	is(t, decode(content, new(intent)), nil)
}

func TestAMissingOutboxTableLeavesNothingPending(t *testing.T) {
	w, table := newWorld(t), storetest.TableName(t)
	w.config.Outbox = once.DynamoDB(storetest.Client(t), table)
	_, err := w.client().Send(t.Context(), text("k", "go"))
	is(t, err, claims.ErrInvalid)
	_, pending := errors.AsType[*PendingError](err)
	equal(t, "a PendingError", pending, false)
	equal(t, "names the table", strings.Contains(err.Error(), table), true)
	equal(t, "sends", len(w.seen(sendCall)), 0)
}
