package engine

import (
	"context"
	"errors"
	"net/url"
	"strconv"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/wire"
)

// reason names an error's kind, for the log. Its own text may hold a URL, or the words of a peer or of
// the agent's token function.
func reason(err error) string {
	if e, ok := errors.AsType[*wire.HTTPError](err); ok {
		return "the peer answered with an error, HTTP " + strconv.Itoa(e.Status)
	}
	for _, known := range []error{context.DeadlineExceeded, context.Canceled, step.ErrSetup, wire.ErrUnusable} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return "the connection failed before an answer"
	}
	return "the store, the peer's token or the peer's reply is at fault"
}
