package dev

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

var errTooLarge = &wire.Error{Kind: wire.OversizedBody, Cause: task.TooLarge,
	Text: "The request is past the limit of 4.5 MiB, and a message may hold 2 MiB. Send a large file as a URL part."}

// refuse answers as the route's dialect would. The body is not parsed, so a JSON-RPC reply has no ID.
func refuse(w http.ResponseWriter, r *http.Request, status int, e *wire.Error) {
	body := e.REST()
	if r.URL.Path == "/" {
		dialect := task.V03
		if strings.HasPrefix(r.Header.Get("A2A-Version"), "1.") {
			dialect = task.V10
		}
		body = e.RPC(json.RawMessage("null"), dialect)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}
