package dev

import (
	"slices"
	"sync"

	"github.com/onceward/onceward/internal/task"
)

// watchers tells the requests that wait for a task of its events. A deployment has nothing like it: there
// they learn by polling alone, as they do here of what another process writes.
type watchers struct {
	mu     sync.Mutex
	byTask map[task.Key][]chan struct{}
}

func (w *watchers) watch(key task.Key) (changed <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTask == nil {
		w.byTask = map[task.Key][]chan struct{}{}
	}
	w.byTask[key] = append(w.byTask[key], c)
	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.byTask[key] = slices.DeleteFunc(w.byTask[key], func(other chan struct{}) bool { return other == c }); len(w.byTask[key]) == 0 {
			delete(w.byTask, key)
		}
	}
}

func (w *watchers) signal(key task.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.byTask[key] {
		notify(c)
	}
}
