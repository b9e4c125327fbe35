package storetest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

func createKeepsTheFirst(s suite) {
	first, second := Head("t", 1), Head("t", 2)
	_, err := s.r.Load(s.ctx, first.Key)
	s.is(err, store.ErrNotFound)

	first.TTL = 1000 // long past, but not yet deleted
	s.create(first)
	second.DueAt = 5
	s.conflict(s.r.Create(s.ctx, store.Write{Head: second}), first)
	s.conflict(s.r.Create(s.ctx, store.Write{Head: second, Pages: []store.Page{page(0, "x")}}), first)
	s.stored(first)
	s.pagesGone(first.Key, 0, 1)
	same(s, "due", s.due(Future, 10), nil)

	bare := store.HeadItem{Key: task.Key{Caller: "alice", ID: "bare"}}
	s.create(bare)
	s.stored(bare)
}

func commitChecksVersionAndFence(s suite) {
	for id, pages := range map[string][]store.Page{"plain": nil, "paged": {page(0, "x")}} {
		old, next := Head(id, 1), Head(id, 2)
		old.Fence, next.Fence, next.State = 2, 3, task.Completed
		w := store.Write{Head: next, Pages: pages}
		s.is(s.r.Commit(s.ctx, w, store.Condition{Version: 1}), store.ErrNotFound)
		s.create(old)
		for _, want := range []store.Condition{{}, {Version: 2, Fence: 2}, {Version: 1, Fence: 1}, {Version: 1, Fence: 3}} {
			s.conflict(s.r.Commit(s.ctx, w, want), old)
		}
		s.stored(old)
		s.pagesGone(old.Key, 0, 1)

		s.ok(s.r.Commit(s.ctx, w, store.Condition{Version: 1, Fence: 2}))
		s.conflict(s.r.Commit(s.ctx, w, store.Condition{Version: 1, Fence: 2}), next)
		s.commit(Head(id, 3)) // with no fence in the condition
		s.stored(Head(id, 3))
	}
}

func racesHaveOneWinner(s suite) {
	for version := int64(1); version <= 3; version++ {
		writes, errs := make([]store.Write, 16), make([]error, 16)
		var racers sync.WaitGroup
		for i := range writes {
			w := &writes[i]
			w.Head = Head("t", version)
			w.Head.Body = []byte(strconv.Itoa(i))
			if version != 2 {
				w.Pages = []store.Page{{Number: int(version), Data: w.Head.Body}}
			}
			racers.Go(func() {
				if version == 1 {
					errs[i] = s.r.Create(s.ctx, *w)
				} else {
					errs[i] = s.r.Commit(s.ctx, *w, store.Condition{Version: version - 1, Fence: 1})
				}
			})
		}
		racers.Wait()
		won := slices.Index(errs, nil)
		if won < 0 {
			s.Fatalf("no write of version %d won: %v", version, errs)
		}
		winner := writes[won]
		for _, err := range slices.Delete(errs, won, won+1) {
			s.conflict(err, winner.Head)
		}
		s.stored(winner.Head)
		for _, p := range winner.Pages {
			s.pages(winner.Head.Key, p.Number, p.Number+1, string(p.Data))
		}
	}
}

func oddKeysStayApart(s suite) {
	callers := []string{"", "a", "a!", "a#", "a#b", "a$", "a%", "a%23", "A", "a\x00", "é", "e\u0301", "😀", strings.Repeat("#", 255)}
	ids := []string{"b", "b#b", "#b", "%23\"\\ 日本"}
	var keys []task.Key
	for _, caller := range callers {
		for _, id := range ids {
			keys = append(keys, task.Key{Caller: caller, ID: id})
		}
	}
	head := func(i int) store.HeadItem {
		h := Head(strconv.Itoa(i), 1)
		h.Key, h.DueAt = keys[i], task.Time(i+1)
		h.Listing = &store.Listing{Key: h.Key, State: h.State, StatusAt: Future - h.DueAt}
		return h
	}
	for i, key := range keys {
		s.create(head(i), page(0, strconv.Itoa(i)))
		s.ok(s.r.AddNote(s.ctx, key, store.Note{ID: key.ID}))
	}
	for i, key := range keys {
		s.stored(head(i))
		s.pages(key, 0, 1, strconv.Itoa(i))
		s.notes(key, store.Note{ID: key.ID})
	}
	for i, caller := range callers {
		var want []store.Listing
		for j := range ids {
			want = append(want, *head(i*len(ids) + j).Listing)
		}
		same(s, "list of "+caller, s.list(store.Query{Caller: caller, Limit: 10}).Listings, want)
	}
	same(s, "due", s.due(Future, 20), keys)
	s.callers(callers...)
}

type foreignAtomic struct{}

func (foreignAtomic) Needs() string { return "another store" }

func refusedWritesStoreNothing(s suite) {
	h := Head("t", 1)
	run := func(n, size int) (pages []store.Page) {
		data := make([]byte, size)
		for i := range n {
			pages = append(pages, store.Page{Number: i, Data: data})
		}
		return pages
	}
	for cause, w := range map[string]store.Write{
		"a head has":           {Head: store.HeadItem{Key: h.Key, Body: make([]byte, 400<<10)}},
		"page 0 has":           {Head: h, Pages: run(1, store.MaxPageBytes+1)},
		"the limit is 4194304": {Head: h, Pages: run(11, store.MaxPageBytes)},
		"100 pages":            {Head: h, Pages: run(100, 0)},
		"out of sequence":      {Head: h, Pages: []store.Page{page(0, "a"), page(0, "b")}},
		"not valid UTF-8":      {Head: Head("\xff", 1)},
		"partition key":        {Head: Head(strings.Repeat("x", 2048), 1)},
		"sort key":             {Head: store.HeadItem{Key: task.Key{Caller: strings.Repeat("x", 1024)}}},
	} {
		if err := s.r.Create(s.ctx, w); err == nil || !strings.Contains(err.Error(), cause) {
			s.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	s.is(s.r.Create(s.ctx, store.Write{Head: h, Atomic: foreignAtomic{}}), store.ErrNoAtomic)
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	s.is(s.r.Create(ended, store.Write{Head: h}), context.Canceled)

	_, err := s.r.Load(s.ctx, h.Key)
	s.is(err, store.ErrNotFound)
	s.pagesGone(h.Key, 0, 1)
}
