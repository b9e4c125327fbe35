package api

import (
	"slices"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/wire"
)

// maxPageBytes bounds the tasks of one page as JSON. A larger task gets a page to itself.
const maxPageBytes = 4 << 20

// list goes round the SDK, whose task cannot hold an empty list of artifacts.
func (c *call) list() ([]byte, error) {
	q, err := wire.ParseList(c.params)
	if err != nil {
		return nil, err
	}
	tasks, size := []wire.Listed10{}, 0
	req := List{Caller: c.caller, State: q.State, ContextID: q.ContextID, Since: q.Since, Size: q.Size, Token: q.Token}
	page, err := c.Service.List(c.r.Context(), req, func(rec *store.Record) bool {
		t := wire.NewListed10(&rec.Task, q.View)
		encoded, _ := wire.Marshal(t) // a task that cannot be encoded fails the reply
		if size += len(encoded); size > maxPageBytes && len(tasks) > 0 {
			return false
		}
		tasks = append(tasks, t)
		return true
	})
	if err != nil {
		return nil, err
	}
	// A task may have moved on since the index placed it.
	slices.SortStableFunc(tasks, func(a, b wire.Listed10) int { return b.Status.Timestamp.Compare(*a.Status.Timestamp) })
	return wire.Marshal(wire.Page10{Tasks: tasks, TotalSize: page.Total, PageSize: q.Size, NextPageToken: page.Next})
}
