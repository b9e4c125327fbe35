package api

import (
	"testing"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// FuzzPageToken holds that a token gives its bookmark to its own pager, and that anything else is refused.
func FuzzPageToken(f *testing.F) {
	f.Add("t-1", int64(1))
	f.Add("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA", int64(-1))
	f.Fuzz(func(t *testing.T, text string, at int64) {
		own, other := pager{"alice", "tasks"}, pager{"bob", "tasks"}
		if _, err := own.bookmark(text); text != "" && task.CauseOf(err) != task.InvalidInput {
			t.Fatalf("%q as a token: %v", text, err)
		}
		if task.CheckKey("", text) != nil {
			return
		}
		want := bookmark{&store.Position{StatusAt: task.Time(at), ID: text}, len(text)}
		if got, err := own.bookmark(own.token(want)); err != nil || *got.after != *want.after || got.given != want.given {
			t.Fatalf("%+v came back as %+v, %v", want, got, err)
		}
		if got, err := other.bookmark(own.token(want)); err == nil {
			t.Fatalf("another caller read %+v", got)
		}
	})
}
