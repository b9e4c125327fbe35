package api_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
)

func TestALongListsTotalStaysAheadOfTheCallerAndEndsExact(t *testing.T) {
	r := testkit.NewRig(t, nil)
	hello := task.Message{Role: task.User, Parts: []task.Part{{Kind: task.TextPart, Text: "hello"}}}
	for i := range 1150 {
		r.Pass(time.Millisecond)
		if _, err := r.Service.Send(t.Context(), api.Send{Caller: "acme", Dialect: task.V01, TaskID: strconv.Itoa(i), Message: hello}); err != nil {
			t.Fatal(err)
		}
	}
	var totals []int
	given := 0
	for req := (api.List{Caller: "acme", Size: 100}); given == 0 || req.Token != ""; {
		page, err := r.Service.List(t.Context(), req, func(*store.Record) bool { given++; return true })
		if err != nil {
			t.Fatal(err)
		}
		totals, req.Token = append(totals, page.Total), page.Next
	}
	if want := append([]int{1000, 1100}, slices.Repeat([]int{1150}, 10)...); given != 1150 || !slices.Equal(totals, want) {
		t.Errorf("%d tasks, with totals %v; want 1150, with %v", given, totals, want)
	}
}
