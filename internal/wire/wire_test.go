package wire

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/onceward/onceward/internal/task"
)

func TestEventsInEachDialect(t *testing.T) {
	text := []task.Part{{Kind: task.TextPart, Text: "x"}}
	tk := &task.Task{Head: task.Head{Key: task.Key{ID: "t"}, ContextID: "c"}, Journal: []task.Entry{
		{Seq: 1, Artifact: &task.Artifact{ID: "a", Parts: text}},
		{Seq: 2, Artifact: &task.Artifact{ID: "b", Parts: text, More: true}},
		{Seq: 3, Artifact: &task.Artifact{ID: "b", Parts: text, Append: true}},
		{Seq: 4, At: 1000, Status: &task.Status{State: task.InputRequired}},
	}}
	chunk, status := &tk.Journal[2], &tk.Journal[3]
	for want, event := range map[string]any{
		`{"id":"t","artifact":{"index":1,"parts":[{"type":"text","text":"x"}],"append":true,"lastChunk":true},"metadata":{"onceward":{"seq":3}}}`:                                                     NewEvent0(task.V01, tk, chunk),
		`{"id":"t","status":{"state":"input-required","timestamp":"1970-01-01T00:00:01.000Z"},"final":true,"metadata":{"onceward":{"seq":4}}}`:                                                        NewEvent0(task.V01, tk, status),
		`{"kind":"artifact-update","taskId":"t","contextId":"c","artifact":{"artifactId":"b","parts":[{"kind":"text","text":"x"}]},"append":true,"lastChunk":true,"metadata":{"onceward":{"seq":3}}}`: NewEvent0(task.V03, tk, chunk),
		`{"kind":"status-update","taskId":"t","contextId":"c","status":{"state":"input-required","timestamp":"1970-01-01T00:00:01.000Z"},"final":true,"metadata":{"onceward":{"seq":4}}}`:             NewEvent0(task.V03, tk, status),
		`{"artifactUpdate":{"append":true,"artifact":{"artifactId":"b","parts":[{"text":"x"}]},"contextId":"c","lastChunk":true,"taskId":"t","metadata":{"onceward":{"seq":3}}}}`:                     a2a.StreamResponse{Event: NewEvent10(tk, chunk)},
		`{"statusUpdate":{"contextId":"c","status":{"state":"TASK_STATE_INPUT_REQUIRED","timestamp":"1970-01-01T00:00:01.000Z"},"taskId":"t","metadata":{"onceward":{"seq":4}}}}`:                     a2a.StreamResponse{Event: NewEvent10(tk, status)},
	} {
		if got, err := Marshal(event); err != nil || string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}

// FuzzRead holds that what Read passes, another parser takes too, and Read leaves as it is.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{`{"a":[1,"é"]}`, "\uFEFF{}", "\xff\xfe{\x00}\x00", "\x00[\x00]", "\xfe\xff\xd8\x3d", `{"a":1,"a":2}`, "\"\xff\"", `[[`, `1 2`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		out, err := Read(bytes.NewReader(in))
		if err != nil {
			if ErrorOf(err).Kind == Internal {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		if again, err := Read(bytes.NewReader(out)); err != nil || !bytes.Equal(again, out) || !json.Valid(out) || !utf8.Valid(out) {
			t.Fatalf("%q became %q, then %q, %v", in, out, again, err)
		}
	})
}

// FuzzMessage holds that a message which is read back from a task and sent again has the same digest.
func FuzzMessage(f *testing.F) {
	f.Add(`{"role":"user","parts":[{"type":"text","text":""},{"kind":"file","file":{"bytes":"-_8","name":"n","mimeType":"a/b"}},{"file":{"uri":"u"}}]}`)
	f.Add(`{"message_id":"m","role":1,"parts":[{"data":null},{"data":{"n":9007199254740993,"s":"<\u00e9>"},"metadata":{"x":1e999}},{"raw":""}],"reference_task_ids":["r"],"metadata":{"onceward":{"answers":3.0}}}`)
	f.Fuzz(func(t *testing.T, message string) {
		params, err := Read(bytes.NewReader([]byte(`{"message":` + message + `}`)))
		if err != nil {
			return
		}
		first, err := parseSend10(params)
		if err != nil || first.Message.Check() != nil {
			return
		}
		shown, err := Marshal(a2a.SendMessageRequest{Message: message10(&task.Head{}, &first.Message)})
		if err != nil {
			t.Fatal(err)
		}
		if second, err := parseSend10(shown); err != nil || second.Message.Digest() != first.Message.Digest() {
			t.Fatalf("%s came back as %s: %v", message, shown, err)
		}
	})
}
