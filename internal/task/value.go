package task

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// Encode returns a user's value as the JSON that is stored and digested. A panic in a MarshalJSON method is its error,
// so that work which has happened does not look like work that failed.
func Encode[T any](v T) (data json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err = enc.Encode(&v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// Decode is the inverse of Encode. It keeps numbers exact even where T leaves their type open: they become json.Number.
func Decode[T any](data json.RawMessage) (T, error) {
	var v T
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	err := dec.Decode(&v)
	return v, err
}

// Clip returns s as valid UTF-8, cut to about n bytes.
func Clip(s string, n int) string {
	if len(s) > n {
		return strings.ToValidUTF8(s[:n], "") + "…"
	}
	return RepairedText(s)
}

const downstreamPrefix = "ow_"

// DownstreamKey returns the idempotency key that a service is sent for id.
func DownstreamKey(id uuid.UUID) string { return downstreamPrefix + hex.EncodeToString(id[:]) }

// DownstreamUUID is the inverse of DownstreamKey. For any other string it derives a UUID.
func DownstreamUUID(key string) string {
	id, err := uuid.Parse(strings.TrimPrefix(key, downstreamPrefix))
	if err != nil {
		id = Derive("key", key)
	}
	return id.String()
}
