package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/once"
)

const (
	callName = "inbox"
	// clockTolerance is how far a sender's clock can be from this one while its signatures pass.
	clockTolerance = 5 * time.Minute
)

// origin tells apart tasks that have had one ID in turn. It is empty if the sender does not say.
type origin struct {
	CreatedAt task.Time `json:"createdAt,omitempty"`
}

func (o origin) digest() task.Digest {
	data, _ := json.Marshal(o) // a time always encodes, and as JSON that has a digest
	digest, _ := task.DigestJSON(data)
	return digest
}

// mark runs do unless e is marked. The first task with an ID has the plain key of that ID and seq, with its origin as
// the input. A later task finds that key taken, and has one that includes its origin.
func (in *inbox) mark(ctx context.Context, e Event, do func(context.Context, once.Key) error) error {
	call := once.Call[origin, struct{}]{
		Store: in.Store, Name: callName,
		// An event that a crash left unmarked is never in doubt: it is handled again.
		Options: once.Options{Namespace: in.Name, KeyTTL: once.Forever, Lease: in.Lease, Wait: duplicateWait},
		Do:      func(ctx context.Context, key once.Key, _ origin) (struct{}, error) { return struct{}{}, do(ctx, key) },
	}.For(e.Sender)
	var own origin
	if !e.CreatedAt.IsZero() {
		own.CreatedAt = task.At(e.CreatedAt)
	}
	key := fmt.Sprintf("%x/%d", sha256.Sum256([]byte(e.TaskID)), e.Seq) // a task ID can fill a whole key
	_, err := call.Once(ctx, key, own)
	if !errors.Is(err, once.ErrConflict) && !errors.Is(err, once.ErrExpired) {
		return err
	}

	first, readErr := (*claims.Handle)(in.Store).Store().Read(ctx, claims.Key{Space: claims.NewSpace("once", in.Name, callName, e.Sender), ID: key})
	switch {
	case readErr != nil:
		return readErr
	case first.Digest == own.digest():
		return err
	case own == origin{} && first.State == claims.Completed:
		return nil
	case first.Digest == origin{}.digest() && own.CreatedAt <= lastTouched(first).Add(clockTolerance):
		// The mark names no origin, but the task is old enough to have made it.
		own = origin{}
	default:
		key = fmt.Sprintf("%s/%d", key, int64(own.CreatedAt))
	}
	_, err = call.Once(ctx, key, own)
	return err
}

// lastTouched returns when an event was marked, or else when its latest call ended or will.
func lastTouched(r claims.Record) task.Time {
	if r.State == claims.Completed {
		return r.ExpiresAt.Add(-task.DefaultPolicy().Retention)
	}
	return r.LeaseUntil
}
