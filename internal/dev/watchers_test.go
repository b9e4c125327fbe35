package dev

import (
	"testing"

	"github.com/onceward/onceward/internal/task"
)

func TestASignalReachesTheWatchersOfItsTaskAlone(t *testing.T) {
	var w watchers
	ours, theirs := task.Key{Caller: "ann", ID: "t"}, task.Key{Caller: "bob", ID: "t"}
	first, stopFirst := w.watch(ours)
	left, leave := w.watch(ours)
	other, stopOther := w.watch(theirs)
	leave()
	w.signal(ours)
	w.signal(ours) // must not wait for a reader
	if len(first) != 1 || len(left) != 0 || len(other) != 0 {
		t.Errorf("%d signals for the watcher, %d for one that left, %d for another caller's", len(first), len(left), len(other))
	}
	stopFirst()
	if stopOther(); len(w.byTask) != 0 {
		t.Errorf("%d tasks are still watched", len(w.byTask))
	}
}
