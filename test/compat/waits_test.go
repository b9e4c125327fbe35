package compat

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/onceward/onceward/internal/task"
)

// The fixture of waits is the work of release 334ba21, which sent keyed effects with no intent. No later code can store
// such tasks. To make it, copy this file and waits_agent_test.go into a checkout of that release, and run
// TestWaitsAreFinished there with this flag. That release then also finishes the tasks, and its calls are the baseline.
var storeWaits = flag.Bool("store-waits", false, "write the fixture of waits; only in a checkout of release 334ba21")

const (
	waitsDir = "testdata/waits"
	// waitsAge is how long the writer takes. The reader starts then, while the last runs still hold their leases.
	waitsAge = 5 * time.Minute
)

// waits holds each task's ID and message, the answers that it gets from the writer and from the reader, and its end.
var waits = []struct {
	id        string
	old, next []string
	finished  string
}{
	{"timed-out", nil, []string{"yes"}, "completed: old [pencil?timeout][pencil?yes] new"},
	{"asked-twice", []string{"yes", "no"}, []string{"maybe"}, "completed: old [pencil?yes][laptop?no][desk?maybe] new"},
	{"chunks", nil, []string{"yes"}, "completed: a b c: old [more?yes] new"},
	{"parent", nil, nil, "completed: old (old [ship?yes] new) new"},
	{"remote", nil, nil, "completed: old (shipped) new"},
	{"executor-asking", []string{"second"}, []string{"third"}, "completed: executor-asking second third"},
	{"forgotten", nil, nil, "completed: old - new"},
	{"forgotten/canceled", nil, nil, "canceled"},
	// These stop in the middle of their notification.
	{"executor-crashed", []string{"second"}, []string{"third"}, "completed: executor-crashed second third"},
	{"backoff", nil, nil, "completed: old - new"},
	{"backoff/canceled", nil, nil, "canceled"},
	{"leased", nil, nil, "completed: old - new"},
	{"leased/forgotten", nil, nil, "completed: old - new"},
}

// work gives every task what it is owed, every so often.
func (w *waiter) work(rounds int, every time.Duration) {
	for range rounds {
		time.Sleep(every)
		due, _, err := w.Store.Registry.Due(w.t.Context(), w.Store.Time().Add(time.Hour), "", 100)
		must(w.t, err)
		for _, k := range due {
			if at := w.load(k.ID).Due().Run; at != 0 && at <= w.Store.Time() {
				must(w.t, w.Engine.Wake(w.t.Context(), k))
			}
		}
	}
}

func (w *waiter) say(id string, texts ...string) {
	for _, text := range texts {
		_, err := w.deployment.send(id, text, text)
		must(w.t, err)
		_ = w.Engine.Wake(w.t.Context(), key(id)) // it fails if the story kills the run
		w.OnWrite(nil)
	}
}

func (w *waiter) store() {
	began := time.Now()
	var nonces uint64
	w.Store.Random = func() uint64 { nonces += 2; return nonces }
	for _, s := range waits {
		if s.id == "executor-crashed" {
			w.work(8, 20*time.Second)
			time.Sleep(waitsAge - time.Since(began))
		}
		w.say(s.id, s.id)
		w.say(s.id, s.old...)
	}
	writeLines(w.t, filepath.Join(waitsDir, "registry.txt"), dumpFile(w.t, filepath.Join(w.files, "registry")))
}

func loadWaits(d *deployment) *waiter {
	time.Sleep(waitsAge)
	loadFile(d.t, filepath.Join(d.files, "registry"), readLines(d.t, filepath.Join(waitsDir, "registry.txt")))
	return newWaiter(d)
}

func (w *waiter) resolve(id string, result []byte) {
	rec := w.load(id)
	_, err := w.Store.Apply(w.t.Context(), rec, task.Resolve{Fence: rec.Fence, By: task.Actor{Who: "ann", Request: 1}, Step: "notify", Result: result})
	must(w.t, err)
}

func (w *waiter) finish() {
	canceled := []string{"forgotten/canceled", "backoff/canceled"}
	for _, id := range canceled {
		_, err := w.Service.Cancel(w.t.Context(), key(id))
		must(w.t, err)
	}
	w.work(3, time.Minute)
	for _, s := range waits {
		w.say(s.id, s.next...)
	}
	for _, id := range []string{"forgotten", "leased/forgotten"} {
		equal(w.t, id, describe(w.load(id)), "working, parked for EFFECT_IN_DOUBT")
		w.resolve(id, nil)
	}
	w.work(1, 0)
	w.work(8, 20*time.Minute)
	slices.Sort(w.calls)
	if *storeWaits {
		writeLines(w.t, filepath.Join(waitsDir, "calls.txt"), w.calls)
		return
	}
	for _, id := range canceled {
		equal(w.t, id, describe(w.load(id)), "canceled, parked for EFFECT_IN_DOUBT")
		w.resolve(id, []byte(`"found"`))
	}
}

// outcome is describe with every chunk of the artifacts.
func (w *waiter) outcome(id string) string {
	rec := w.load(id)
	text, _, _ := strings.Cut(describe(rec), ":")
	for _, a := range rec.Artifacts() {
		text += ":"
		for _, p := range a.Parts {
			text += " " + p.Text
		}
	}
	return text
}

func TestWaitsAreFinished(t *testing.T) {
	if *storeWaits {
		cryptotest.SetGlobalRandom(t, 1)
		inBubble(t, waitsDir, "old", func(d *deployment) { newWaiter(d).store() })
	}
	inBubble(t, waitsDir, "new", func(d *deployment) {
		w := loadWaits(d)
		w.finish()
		for _, s := range waits {
			equal(w.t, s.id+" at the end", w.outcome(s.id), s.finished)
		}
		equal(w.t, "calls to the outside", w.calls, readLines(w.t, filepath.Join(waitsDir, "calls.txt")))
	})
}
