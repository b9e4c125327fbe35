package api

import (
	"bytes"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// partsOf returns a callback's body as a part: data if it is JSON, text if it is UTF-8, and else bytes.
// An empty body gives none. A JSON object counts whatever its Content-Type, since curl -d sends a form's.
func partsOf(r *http.Request) ([]task.Part, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, task.MaxValueBytes+1))
	switch {
	case err != nil:
		return nil, task.Invalid("The body broke off. Send it again.")
	case len(body) > task.MaxValueBytes:
		return nil, task.Refuse(task.TooLarge, "The body is over the limit of 2 MiB. Send a URL instead.")
	case len(body) == 0:
		return nil, nil
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	declared := mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
	text, err := wire.Read(bytes.NewReader(body))
	value := bytes.TrimSpace(text)
	part := task.Part{Kind: task.RawPart, Raw: body, MediaType: mediaType}
	switch {
	case err == nil && (declared || value[0] == '{'):
		part = task.Part{Kind: task.DataPart, Data: value}
	case declared:
		return nil, task.Invalid("%s", err.Error())
	case utf8.Valid(body):
		part = task.Part{Kind: task.TextPart, Text: string(text)}
	}
	m := task.Message{Role: task.User, Parts: []task.Part{part}}
	return m.Parts, m.Check()
}
