package once

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
)

var errNotStored = errors.New("the response is not final")

// Response is what a [Middleware] replays.
type Response struct {
	// Status is 200 if it is zero.
	Status int         `json:"status"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

func (r Response) send(w http.ResponseWriter) {
	for name, values := range r.Header {
		// Outer middleware may have set these for its own reasons, and they are lists.
		if name == "Vary" || name == "Set-Cookie" {
			values = append(w.Header().Values(name), values...)
		}
		w.Header()[name] = values
	}
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	_, _ = w.Write(r.Body)
}

// Responses are stored as CBOR with byte strings, which keeps a body's size and a header's bytes.
var (
	responseEncoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	responseDecoding, _ = cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, FieldNameByteString: cbor.FieldNameByteStringAllowed,
	}.DecMode()
)

// decodeResponse also takes JSON, which is how a resolution stores its result.
func decodeResponse(data []byte) (r Response, err error) {
	if len(data) > 0 && data[0] == '{' {
		err = json.Unmarshal(data, &r)
	} else {
		err = responseDecoding.Unmarshal(data, &r)
	}
	if err == nil && r.Status != 0 && (r.Status < 200 || r.Status > 999) {
		err = fmt.Errorf("a stored response has the status %d", r.Status)
	}
	return r, err
}

// checkResponse refuses a resolution that would replay as some other response than its author meant.
func checkResponse(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	err := dec.Decode(&Response{})
	if err == nil {
		_, err = decodeResponse(data)
	}
	if err != nil {
		return fmt.Errorf(`once: the result of an HTTP request is a response, such as {"status":201,"body":"BASE64"}: %w`, err)
	}
	return nil
}

// recorder holds a response back until it is recorded. One that outgrows the limit spills to the client.
type recorder struct {
	to       http.ResponseWriter
	header   http.Header
	response Response
	spilled  bool
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.response.Status == 0 && status >= http.StatusOK {
		r.response.Status, r.response.Header = status, r.header.Clone()
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if !r.spilled && len(r.response.Body)+len(p) > task.MaxValueBytes {
		r.spill()
	}
	if r.spilled {
		return r.to.Write(p)
	}
	r.response.Body = append(r.response.Body, p...)
	return len(p), nil
}

func (r *recorder) spill() {
	r.spilled = true
	r.response.send(r.to)
}

// unanswered returns an error if the handler gave up: its context has ended, and it has written no status, or less
// than the length that it announced. The implicit 200 is then no answer of the handler's.
func (r *recorder) unanswered(ctx context.Context) error {
	ended := context.Cause(ctx)
	if deadline, ok := ctx.Deadline(); ended == nil && ok && !time.Now().Before(deadline) {
		ended = context.DeadlineExceeded
	}
	length, _ := strconv.Atoi(r.response.Header.Get("Content-Length"))
	if ended == nil || r.spilled || (r.response.Status != 0 && len(r.response.Body) >= length) {
		return nil
	}
	return fmt.Errorf("the handler returned with no whole response after its context ended: %w", ended)
}

// outcome takes whether a status is final, and whether the handler has called [MarkStoredAnswer].
func (r *recorder) outcome(stored func(status int) bool, storedAnswer bool) outcome {
	r.WriteHeader(http.StatusOK)
	switch status := r.response.Status; {
	case stored(status):
	case status < http.StatusInternalServerError:
		return errorOutcome(NotDone(errNotStored))
	default:
		return errorOutcome(errNotStored)
	}
	o := r.final()
	if o.refusal = nil; r.response.Status >= http.StatusBadRequest {
		o.refusal = &Failure{Message: fmt.Sprintf("HTTP %d", r.response.Status), Stored: storedAnswer}
	}
	return o
}

// final returns the response in its stored form, or the failure that replaces one that is too large.
func (r *recorder) final() outcome {
	if !r.spilled {
		kept := Response{r.response.Status, r.response.Header.Clone(), r.response.Body}
		// These belong to one exchange, and cookies are credentials, which the table should not hold.
		for _, name := range []string{"Set-Cookie", "Date", "Connection", "Keep-Alive", "Transfer-Encoding", "Trailer", "Upgrade"} {
			kept.Header.Del(name)
		}
		if data, err := responseEncoding.Marshal(kept); err == nil && len(data) <= claims.MaxPayloadBytes {
			return outcome{state: claims.Completed, data: data}
		}
		r.spill()
	}
	return errorOutcome(&Failure{Code: "TOO_LARGE", Message: fmt.Sprintf(
		"It was answered with status %d and was not run again. That response was past the limit of %d bytes.", r.response.Status, task.MaxValueBytes)})
}
