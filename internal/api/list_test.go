package api_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// walk returns the IDs of a list's tasks, with a bar after each page.
func (w *world) walk(query string) (ids string) {
	for token := ""; ; {
		page := w.do("GET", "/tasks?"+query+"&pageToken="+token, "").want(200)
		for i := 0; page.at(fmt.Sprintf("tasks.%d.id", i)) != ""; i++ {
			ids += page.at(fmt.Sprintf("tasks.%d.id", i))
		}
		if ids, token = ids+"|", page.at("nextPageToken"); token == "" {
			return ids
		}
	}
}

func (w *world) makeTasks(ids ...string) {
	for _, id := range ids {
		w.skew.Add(int64(time.Second))
		w.rpc("tasks/send", send01(id, hello)).want(200, "result.id="+id)
	}
	w.skew.Add(int64(time.Second))
}

func textArtifact(text string) task.Entry {
	return task.Entry{Artifact: &task.Artifact{ID: "a", Parts: []task.Part{{Kind: task.TextPart, Text: text}}}}
}

func TestList(t *testing.T) {
	w := newWorld(t)
	w.do("POST", "/", `{"jsonrpc":"2.0","id":1,"method":"ListTasks"}`).want(200, `result={"tasks":[],"totalSize":0,"pageSize":50,"nextPageToken":""}`)
	w.makeTasks("a", "b", "c", "d", "e", "f")
	w.run("b", completes, textArtifact("done"))
	since := w.load("e").StatusAt.UTC()
	for query, want := range map[string]string{
		"": "bfedca|", "pageSize=4": "bfed|ca|", "page_size=3": "bfe|dca|", "status=TASK_STATE_COMPLETED": "b|", "status=1&pageSize=2": "fe|dc|a|",
		"status=TASK_STATE_UNSPECIFIED": "bfedca|", "contextId=" + w.load("c").ContextID: "c|",
		"statusTimestampAfter=" + since.Format(time.RFC3339Nano):                              "bfe|",
		"statusTimestampAfter=" + since.Add(time.Microsecond).Format(time.RFC3339Nano):        "bf|",
		"statusTimestampAfter=" + since.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano): "bfe|",
	} {
		if got := w.walk(query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
	w.do("GET", "/tasks?pageSize=1", "").want(200, "totalSize=6", "pageSize=1", "tasks.0.artifacts=", "tasks.0.history.0.role=ROLE_USER")
	w.do("GET", "/tasks?includeArtifacts=true&historyLength=0", "").want(200, "tasks.0.artifacts.0.parts.0.text=done", "tasks.0.history=")
	for _, bad := range []string{"pageSize=0", "pageSize=101", "status=asleep", "historyLength=-1", "statusTimestampAfter=today", "includeArtifacts=2", "pageToken=x"} {
		name, _, _ := strings.Cut(bad, "=")
		w.do("GET", "/tasks?"+bad, "").want(400, "error.message~"+name)
	}
	w.registry.fails.Store(true)
	w.do("GET", "/tasks", "").want(503)
}

func TestAPageTokenServesOneCallerAndQuery(t *testing.T) {
	w := newWorld(t)
	w.makeTasks("order-1", "order-2")
	token := w.do("GET", "/tasks?pageSize=1", "").at("nextPageToken")
	w.do("GET", "/tasks?pageSize=9&pageToken="+token, "").want(200, "tasks.0.id=order-1", "totalSize=2")
	madeUp := "error=" + w.do("GET", "/tasks?pageToken=AAAA", "").at("error")
	w.do("GET", "/tasks?pageToken="+token, "", "Authorization", "Bearer secret-of-bob").want(400, madeUp)
	w.do("GET", "/tasks?pageToken="+token[:len(token)-4], "").want(400, madeUp)
	w.do("GET", "/tasks?status=1&pageToken="+token, "").want(400, madeUp)
	w.do("GET", "/tasks/order-1/pushNotificationConfigs?pageToken="+token, "").want(400, "error.message~does not continue")
}

// staleIndex answers every list as it answered the first, with a task that is gone on top.
type staleIndex struct {
	store.Registry
	first store.Listed
}

func (s *staleIndex) List(ctx context.Context, q store.Query) (_ store.Listed, err error) {
	if s.first.Total == 0 {
		s.first, err = s.Registry.List(ctx, q)
		s.first.Listings = append(s.first.Listings, store.Listing{Key: task.Key{Caller: q.Caller, ID: "gone"}})
		s.first.Total++
	}
	return s.first, err
}

func TestListToleratesALaggingIndex(t *testing.T) {
	w := newWorld(t)
	w.store.Registry = &staleIndex{Registry: w.registry}
	w.makeTasks("a", "b", "c")
	w.do("GET", "/tasks", "").want(200, "tasks.0.id=c", "totalSize=3")
	w.run("a", completes)
	got := w.walk("") + w.walk("status=TASK_STATE_SUBMITTED")
	w.skew.Add(int64(w.store.Policy.Retention + time.Hour))
	if got += w.walk(""); got != "acb|cb|cb|" {
		t.Errorf("got %s", got)
	}
}

func TestLargeTasksEndAPageEarly(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"a", "b", "c"} {
		w.makeTasks(id)
		w.run(id, completes, textArtifact(strings.Repeat("x", 1500<<10)))
	}
	if got := w.walk(""); got != "cba|" {
		t.Errorf("without artifacts: %s", got)
	}
	first := w.do("GET", "/tasks?includeArtifacts=true", "")
	if n := first.Body.Len(); n < 3000<<10 || n > 4<<20 {
		t.Errorf("the first page has %d bytes", n)
	}
	if got := w.do("GET", "/tasks?pageToken="+first.at("nextPageToken"), "").at("tasks.0.id"); got != "a" {
		t.Errorf("the second page starts with %q", got)
	}
}
