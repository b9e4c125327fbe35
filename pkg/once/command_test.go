package once_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/cli"
	"github.com/onceward/onceward/pkg/once"
)

func TestTheCommandLineListsAndSettlesDoubts(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		path := filepath.Join(t.TempDir(), "held.db")
		where, open := []string{"--file", path}, func() {
			var err error
			w.store, err = once.Open(path)
			is(t, err, nil)
		}
		if w.client != nil {
			where, open = []string{"--dynamodb", *w.client.Options().BaseEndpoint, "--table", w.table}, func() {}
		}
		run := func(code int, line string) string {
			t.Helper()
			var out strings.Builder
			got := cli.Run(t.Context(), cli.App{}, append(strings.Fields("once "+line), where...), &out, &out)
			equal(t, line+": "+out.String(), got, code)
			return out.String()
		}
		pay := func(err error) call {
			c := w.returning("again", err).For("ann")
			c.Options = once.Options{Now: w.now, Namespace: "live", Settle: time.Hour}
			return c
		}
		open()
		w.pass(-2 * time.Hour)
		for _, key := range []string{"a", "b", "c"} {
			is(t, fails(t, pay(errTimeout), key), errTimeout)
		}
		w.pass(110 * time.Minute)
		is(t, fails(t, pay(errTimeout), "recent"), errTimeout)
		is(t, w.store.Close(), nil)

		equal(t, "rows", strings.Count(run(0, "doubts"), "may have happened"), 4)
		const resolve = "resolve --name pay --namespace live --caller ann --fence "
		run(2, resolve+"1 a")
		run(2, resolve+"1 a --result {")
		run(4, resolve+"2 a --not-done")
		run(4, resolve+"1 recent --not-done")
		run(0, resolve+`1 a --result "found" --json`)
		run(0, resolve+"1 b --failed no --code DECLINED")
		run(0, resolve+"1 c --not-done")
		var left []once.Doubt
		is(t, json.Unmarshal([]byte(run(0, "doubts --json")), &left), nil)
		equal(t, "doubts left", len(left), 1)
		equal(t, "key", left[0].Key, "recent")

		open()
		defer w.store.Close()
		gives(t, pay(nil), "a", "found")
		equal(t, "code", as[*once.Failure](t, fails(t, pay(nil), "b")).Code, "DECLINED")
		gives(t, pay(nil), "c", "again")
	})
}
