package agent

import (
	"errors"
	"time"

	"github.com/onceward/onceward/internal/engine/step"
)

// Failure is a final error. Returned by a step's function it is recorded, and the step gives it back on
// every run. Returned by the agent it fails the task, and the caller sees its code and message.
type Failure struct {
	Code    string
	Message string
	// Stored is for the Do of a keyed [Effect]. It says that this is the answer which the service keeps for the key, as a
	// card decline is, and so holds for every attempt. Any other refusal, such as an HTTP 401, speaks only for its own
	// request: after an attempt whose outcome is unknown, it leaves the effect in doubt.
	Stored bool
}

func (f *Failure) Error() string {
	if f.Code == "" {
		return f.Message
	}
	return f.Code + ": " + f.Message
}

// The codes of the failures that this package makes.
const (
	// CodeRejected is the code of [Reject].
	CodeRejected = "REJECTED"
	// CodeTimeout says that what the agent waited for did not come in time.
	CodeTimeout = "TIMEOUT"
	// CodeInputMismatch says that this run has already called an effect's name with other input.
	CodeInputMismatch = "INPUT_MISMATCH"
	// CodeTooLarge says that a question, progress or an artifact is past a limit.
	CodeTooLarge = "TOO_LARGE"
	// CodeInvalidInput says that a question, progress or an artifact is malformed.
	CodeInvalidInput = "INVALID_INPUT"
)

// IsFailure reports whether err is a [*Failure] with that code.
func IsFailure(err error, code string) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && f.Code == code
}

// Reject returns the failure that ends a task as rejected: the agent will not do what was asked.
// The caller sees the reason.
func Reject(reason string) error { return &Failure{Code: CodeRejected, Message: reason} }

// Retry marks err as one after which the effect has certainly not happened, such as an HTTP 429 or a refused
// connection. The effect runs again without doubt, no sooner than after. A timeout is never such an error.
func Retry(err error, after time.Duration) error {
	if err == nil {
		err = errors.New("retry")
	}
	return &step.NotHappened{Err: err, After: after}
}

// public gives a failure of the engine's the type that agents look for.
func public(err error) error {
	if f, ok := errors.AsType[*step.Failed](err); ok {
		return &Failure{Code: f.Code, Message: f.Message}
	}
	return err
}

// outcomeOf sorts what a step's function returned.
func outcomeOf[T any](v T, err error) step.Outcome {
	if err == nil {
		return step.Result(v)
	}
	_, retry := errors.AsType[*step.NotHappened](err)
	if f, ok := errors.AsType[*Failure](err); ok && !retry {
		return step.Refusal(f.Code, f.Message, f.Stored)
	}
	return step.Outcome{Err: err}
}
