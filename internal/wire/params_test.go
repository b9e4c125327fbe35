package wire

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/task"
)

// FuzzParams holds that parameters are refused in plain words or come out within their bounds, and that a
// push config which is shown and set again stays the same.
func FuzzParams(f *testing.F) {
	f.Add(`{"status":"TASK_STATE_INPUT_REQUIRED","page_size":"7","includeArtifacts":"true","statusTimestampAfter":"0001-01-01T00:00:00.0001 01:00"}`)
	f.Add(`{"id":"t","taskId":"t","url":"https://a.test/","pushNotificationConfig":{"url":"https://a.test/","token":"x","authentication":{"schemes":["Bearer"],"credentials":"c"}}}`)
	f.Add(`{"configuration":{"blocking":null,"historyLength":1e3},"message":{"kind":"message","role":"user","parts":[{"kind":"text","text":""}]},"status":8,"pageSize":-1}`)
	f.Fuzz(func(t *testing.T, in string) {
		params, err := Read(strings.NewReader(in))
		if err != nil {
			return
		}
		passed := func(err error) bool {
			if _, ok := errors.AsType[*task.Refusal](err); err != nil && !ok {
				t.Fatalf("not a refusal: %v", err)
			}
			return err == nil
		}
		if l, err := ParseList(params); passed(err) && (l.Size < 1 || l.Size > maxPageSize || l.Since < 0 || !slices.Contains(states, l.State)) {
			t.Fatalf("list: %+v", l)
		}
		if s, err := parseSend03(params); passed(err) && s.History.Max < 0 {
			t.Fatalf("send: %+v", s)
		}
		for _, d := range []task.Dialect{task.V01, task.V03, task.V10} {
			if q, err := ParsePushQuery(d, params); passed(err) && (q.Size < 0 || q.Size > task.MaxSubscriptions) {
				t.Fatalf("push query: %+v", q)
			}
			if set, err := ParsePushSet(d, params); passed(err) && d != task.V10 {
				shown := NewPush0(d, set.TaskID, set.Subscription)
				again, err := ParsePushSet(d, mustMarshal(shown))
				if err != nil || !reflect.DeepEqual(shown, NewPush0(d, again.TaskID, again.Subscription)) {
					t.Fatalf("%+v came back as %+v, %v", shown, again, err)
				}
			}
		}
	})
}
