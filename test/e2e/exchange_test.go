package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/task"
)

// exchange is an HTTP request, spelled out.
type exchange struct{ verb, path, body string }

func overRPC(method, params string) exchange {
	return exchange{http.MethodPost, "/", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)}
}

func inJSON(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

// form is one version of A2A on one binding.
type form string

const (
	form01   form = "0.1"
	form03   form = "0.3"
	form10   form = "1.0"
	formREST form = "1.0-rest"
)

var forms = []form{form01, form03, form10, formREST}

func eachForm(t *testing.T, test func(*testing.T, form)) {
	for _, f := range forms {
		t.Run(string(f), func(t *testing.T) { test(t, f) })
	}
}

// taskID returns the ID of the task that a first message with this key makes.
func (f form) taskID(key string) string {
	if f == form01 {
		return key
	}
	return task.IDForMessage(key)
}

// message sends text under a key: to taskID, or as a first message if that is empty.
func (f form) message(streaming bool, taskID, key, text string) exchange {
	pick := func(plain, streamed string) string {
		if streaming {
			return streamed
		}
		return plain
	}
	named := `"messageId":` + inJSON(key)
	if taskID != "" && f != form01 {
		named += `,"taskId":` + inJSON(taskID)
	}
	switch f {
	case form01:
		return overRPC(pick("tasks/send", "tasks/sendSubscribe"),
			fmt.Sprintf(`{"id":%s,"message":{%s,"role":"user","parts":[{"type":"text","text":%s}]}}`, inJSON(cmp.Or(taskID, key)), named, inJSON(text)))
	case form03:
		return overRPC(pick("message/send", "message/stream"),
			fmt.Sprintf(`{"message":{%s,"kind":"message","role":"user","parts":[{"kind":"text","text":%s}]}}`, named, inJSON(text)))
	}
	params := fmt.Sprintf(`{"message":{%s,"role":"ROLE_USER","parts":[{"text":%s}]}}`, named, inJSON(text))
	if f == form10 {
		return overRPC(pick("SendMessage", "SendStreamingMessage"), params)
	}
	return exchange{http.MethodPost, pick("/message:send", "/message:stream"), params}
}

func (f form) subscription(id string) exchange {
	switch f {
	case formREST:
		return exchange{http.MethodGet, "/tasks/" + url.PathEscape(id) + ":subscribe", ""}
	case form10:
		return overRPC("SubscribeToTask", `{"id":`+inJSON(id)+`}`)
	}
	return overRPC("tasks/resubscribe", `{"id":`+inJSON(id)+`}`)
}

// begin returns once the response's head has come. Headers are names and values in turn, sent as spelled.
func (r *replica) begin(t *testing.T, e exchange, headers ...string) *http.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), e.verb, r.server.URL+e.path, strings.NewReader(e.body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header["content-TYPE"] = []string{"application/json"}
	for i := 0; i < len(headers); i += 2 {
		req.Header[headers[i]] = append(req.Header[headers[i]], headers[i+1])
	}
	resp, err := (&http.Client{Transport: r.server.Client().Transport, Timeout: patience}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

// whole returns the status, the headers but for Date, and the body.
func (r *replica) whole(t *testing.T, e exchange, headers ...string) string {
	t.Helper()
	resp := r.begin(t, e, headers...)
	resp.Header.Del("Date")
	var out strings.Builder
	fmt.Fprintln(&out, resp.StatusCode, resp.Header)
	if _, err := io.Copy(&out, resp.Body); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func mustHold(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Fatalf("no %s in %.900s", want, got)
		}
	}
}

// sseEvent is a server-sent event. Its id is zero if it has none.
type sseEvent struct {
	id   int64
	data string
}

var stateInJSON = regexp.MustCompile(`"state":"(?:TASK_STATE_)?([\w-]+)"`)

// String tells an event's id and kind, the same in every dialect.
func (e sseEvent) String() string {
	kind := "artifact"
	if m := stateInJSON.FindStringSubmatch(e.data); m != nil {
		kind = strings.ReplaceAll(strings.ToLower(m[1]), "_", "-")
	}
	if strings.Contains(e.data, `"fence":`) {
		kind = "task/" + kind
	}
	return fmt.Sprintf("%d:%s", e.id, kind)
}

type sseReader struct {
	t *testing.T
	io.Closer
	lines *bufio.Reader
}

func (r *replica) listen(t *testing.T, e exchange, headers ...string) *sseReader {
	t.Helper()
	resp := r.begin(t, e, headers...)
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		t.Fatalf("no stream: %d %s", resp.StatusCode, peek(resp))
	}
	return &sseReader{t, resp.Body, bufio.NewReader(resp.Body)}
}

// next reports false at the stream's clean end.
func (s *sseReader) next() (e sseEvent, ok bool) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		if err == io.EOF && line == "" && e.data == "" {
			return e, false
		} else if err != nil {
			s.t.Fatalf("the stream broke: %v", err)
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "id":
			e.id, _ = strconv.ParseInt(value, 10, 64)
		case field == "data":
			e.data = value
		case line == "\n" && e.data != "":
			return e, true
		}
	}
}

// until returns the events up to the first that holds text.
func (s *sseReader) until(text string) (events []sseEvent) {
	s.t.Helper()
	for {
		e, ok := s.next()
		if !ok {
			s.t.Fatalf("the stream ended without %s, after %v", text, events)
		}
		if events = append(events, e); strings.Contains(e.data, text) {
			return events
		}
	}
}

func (s *sseReader) rest() (events []sseEvent) {
	s.t.Helper()
	for e, ok := s.next(); ok; e, ok = s.next() {
		events = append(events, e)
	}
	return events
}

func mustBeEvents(t *testing.T, got []sseEvent, want string) {
	t.Helper()
	if fmt.Sprint(got) != "["+want+"]" {
		t.Fatalf("got the events %v, want [%s]", got, want)
	}
}
