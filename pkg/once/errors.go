package once

import (
	"errors"
	"fmt"
	"time"
)

// The errors to test for with [errors.Is].
var (
	// ErrInvalidKey says that a key is not 1 to 255 bytes of printable UTF-8, or is new and has a space at either end or
	// an invisible character.
	ErrInvalidKey = errors.New("once: invalid key")
	// ErrConflict says that the key was used with other input.
	ErrConflict = errors.New("once: the key was used with other input; new work needs a new key")
	// ErrExpired says that the key is past retention. Its outcome is gone, and nothing runs again.
	ErrExpired = errors.New("once: the key has expired, so it neither replays nor runs again")
	// ErrInProgress says that the wait for another run ended first. Retry with the same key.
	ErrInProgress = errors.New("once: another run holds the key; retry with the same key")
	// ErrFenced says that a run lost its key, or that a resolution names a doubt which is not open.
	ErrFenced = errors.New("once: the key is no longer held under this fence")
	// ErrUnavailable wraps a fault of the store. Retry with the same key.
	ErrUnavailable = errors.New("once: the store failed")
	// ErrTooSoon says that work cannot yet be known not to have happened. See [Options.Settle].
	ErrTooSoon = errors.New("once: the work may still take effect")
)

// Failure is a final error. Returned by a call's function it is recorded, and every duplicate gets it.
//
// A refusal speaks only for its own request. If an earlier run of the key has no known outcome, that run may
// have done the work, so a Failure that is not Stored puts the key in doubt instead.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Stored says that this is the answer that the service has stored for the key, as a card decline is, so
	// that it holds for every earlier request too. A refusal of credentials or of a request's form is not.
	Stored bool `json:"stored,omitempty"`
}

func (f *Failure) Error() string {
	if f.Code == "" {
		return f.Message
	}
	return f.Code + ": " + f.Message
}

// InDoubtError says that a key has no outcome and cannot safely run again. It stays so, without expiring,
// until [Call.Resolve], [Call.ResolveFailed] or [Call.ResolveNotDone] settles it.
type InDoubtError struct {
	// A [Call] with this Namespace and Name, for this Caller, settles the doubt.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Caller    string `json:"caller"`
	// Key is the originator's key, and Downstream the one that the work was given.
	Key        string `json:"key"`
	Downstream Key    `json:"downstream"`
	// Fence names this doubt in a resolution.
	Fence int64 `json:"fence"`
	// Unrecorded is set if the work is known to have happened, and says why its result was not stored.
	Unrecorded string `json:"unrecorded,omitempty"`
	// SettlesAt is the time from which "not done" is believed.
	SettlesAt time.Time `json:"settlesAt"`
}

func (e *InDoubtError) Error() string {
	work := fmt.Sprintf("the work of key %q", e.Key)
	if e.Name != "" {
		work += fmt.Sprintf(" of call %q", e.Name)
	}
	if e.Caller != "" {
		work += fmt.Sprintf(" for caller %q", e.Caller)
	}
	if e.Namespace != "" {
		work += fmt.Sprintf(" in namespace %q", e.Namespace)
	}
	const command = "or with the command 'onceward once resolve'"
	if e.Unrecorded != "" {
		return fmt.Sprintf("once: %s was done, but %s; give fence %d a result with Call.Resolve, %s", work, e.Unrecorded, e.Fence, command)
	}
	return fmt.Sprintf("once: %s may have happened; find out whether it did, then settle fence %d with Call.Resolve, ResolveFailed or ResolveNotDone, %s",
		work, e.Fence, command)
}

// NotDone marks err as one after which the work has certainly not happened, such as an HTTP 429 or a
// refused connection. Even a call with no KeyTTL can then run again. A timeout is never such an error.
func NotDone(err error) error {
	if err == nil {
		err = errors.New("not done")
	}
	return notDone{err}
}

type notDone struct{ error }

func (e notDone) Unwrap() error { return e.error }

var errNoStore = errors.New("once: Store is not set: make one with once.DynamoDB or once.Open")

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
