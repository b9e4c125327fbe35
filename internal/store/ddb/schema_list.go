package ddb

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// CheckLimit refuses a size of page that could make no progress.
func CheckLimit(limit int) error {
	if limit < 1 {
		return fmt.Errorf("the limit is %d and must be at least 1", limit)
	}
	return nil
}

// ListRange returns the times, both included, between which q needs the list index read.
func ListRange(q store.Query) (from, to task.Time) {
	from, to = q.Since, math.MaxInt64
	if q.After != nil {
		to = q.After.StatusAt
	}
	return from, to
}

// Enough returns how many of the latest matching tasks Merge needs: a page, one to show that more follow,
// and those that q counts.
func Enough(q store.Query) int { return max(min(q.Limit, math.MaxInt-1)+1, q.Count) }

// Gather returns the matches of n tasks among one shard's entries in ListRange, which must come latest first,
// and whether it left entries unread. The index does not order ties, so it always reads to the end of one.
func Gather(q store.Query, n int, entries iter.Seq2[store.Listing, error]) (found []store.Listing, cut bool, _ error) {
	tasks := map[string]bool{}
	for l, err := range entries {
		if err != nil {
			return nil, false, err
		}
		if len(tasks) >= n && l.StatusAt < found[len(found)-1].StatusAt {
			return found, true, nil
		}
		if matches(q, l) && behind(q.After, l) {
			found, tasks[l.Key.ID] = append(found, l), true
		}
	}
	return found, false, nil
}

// Merge makes q's page from what Gather found in all shards. While a task's listing moves from its head
// to a page, the index can hold both; the later one counts.
func Merge(q store.Query, found []store.Listing) store.Listed {
	slices.SortFunc(found, func(a, b store.Listing) int {
		return cmp.Or(cmp.Compare(b.StatusAt, a.StatusAt), cmp.Compare(b.Key.ID, a.Key.ID), cmp.Compare(b.ExpiresAt, a.ExpiresAt))
	})
	var page store.Listed
	counted := make(map[string]bool, len(found))
	for _, l := range found {
		switch {
		case counted[l.Key.ID]:
		case len(page.Listings) == q.Limit:
			page.More = true
		default:
			page.Listings = append(page.Listings, l)
		}
		counted[l.Key.ID] = true
	}
	page.Total = min(len(counted), q.Count)
	return page
}

func matches(q store.Query, l store.Listing) bool {
	return (l.ExpiresAt == 0 || l.ExpiresAt > q.Now) &&
		(q.State == "" || q.State == l.State) &&
		(q.ContextID == "" || q.ContextID == l.ContextID)
}

func behind(p *store.Position, l store.Listing) bool {
	return p == nil || l.StatusAt < p.StatusAt || (l.StatusAt == p.StatusAt && l.Key.ID < p.ID)
}
