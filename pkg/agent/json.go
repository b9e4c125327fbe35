package agent

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/task"
)

func encode[T any](v T) (data json.RawMessage, err error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	// A MarshalJSON that panics must not make an effect that has happened look like one that failed.
	if panicked := step.Guard(func() { err = enc.Encode(&v) }); panicked != nil {
		return nil, panicked
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// decode keeps numbers exact even where T leaves their type open: they become json.Number.
func decode[T any](data json.RawMessage) (T, error) {
	var v T
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	err := dec.Decode(&v)
	return v, err
}

// outcomeOf sorts what a step's function returned.
func outcomeOf[T any](v T, err error) step.Outcome {
	if err == nil {
		result, err := encode(v)
		return step.Outcome{Result: result, Unrecordable: err}
	}
	_, retry := errors.AsType[*step.NotHappened](err)
	if f, ok := errors.AsType[*Failure](err); ok && !retry {
		return step.Outcome{Failure: &task.Failure{Code: step.Clip(f.Code, task.MaxKeyBytes), Message: step.Clip(f.Message, task.MaxValueBytes)}, Stored: f.Stored}
	}
	return step.Outcome{Err: err}
}

// resultOf gives a step's recorded outcome its type.
func resultOf[T any](r *step.Run, id task.StepID, result json.RawMessage, err error) (T, error) {
	var zero T
	if err != nil {
		return zero, public(err)
	}
	v, err := decode[T](result)
	if err != nil {
		return zero, r.Misuse(id, "its recorded result does not fit the type %T: %v", zero, err)
	}
	return v, nil
}
