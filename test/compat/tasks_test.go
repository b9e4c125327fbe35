package compat

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/webhook"
)

// stories holds each task's ID, which is also its message, with its state in the fixture and at the end.
var stories = []struct{ id, stored, finished string }{
	{"submitted", "submitted", "completed: new new - new"},
	{"crashed", "working", "completed: old old - new"},
	{"backing-off", "working", "completed: old old - new"},
	{"sleeping", "working", "completed: old old slept new"},
	{"parent", "working", "completed: old old (old old slept new) new"},
	{"callback", "working", "completed: old old approved new"},
	{"input-required", "input-required", "completed: old old yes new"},
	{"auth-required", "auth-required", "completed: old old yes new"},
	{"paged", "input-required", "completed: old old yes new"},
	{"exhausted", "working, parked for ATTEMPTS_EXHAUSTED", "completed: old old - new"},
	{"in-doubt", "working, parked for EFFECT_IN_DOUBT", "completed: old old resolved new"},
	{"completed", "completed: old old - old", "completed: old old - old"},
	{"failed", "failed", "failed"},
	{"rejected", "rejected", "rejected"},
	{"canceled", "canceled", "canceled"},
}

func describe(rec *store.Record) string {
	text := string(rec.State)
	if rec.Parked != nil {
		text += ", parked for " + string(rec.Parked.Reason)
	}
	for _, a := range rec.Artifacts() {
		text += ": " + a.Parts[0].Text
	}
	return text
}

func (d *deployment) send(id, messageID, text string) (api.Sent, error) {
	req := api.Send{Caller: caller, Dialect: task.V01, TaskID: id, Message: task.Message{
		ID: messageID, Role: task.User, Parts: []task.Part{
			{Kind: task.TextPart, Text: text}, {Kind: task.DataPart, Data: []byte(`{"cents":9007199254740993}`)},
		},
	}}
	if messageID == "first" && (id == "submitted" || id == "paged") {
		req.Subscription = &task.Subscription{ID: "hook", Dialect: task.V10, URL: "https://hook.test/", Token: "token"}
	}
	return d.Service.Send(d.t.Context(), req)
}

func (d *deployment) load(id string) *store.Record {
	rec, err := d.Service.Get(d.t.Context(), key(id))
	must(d.t, err)
	return rec
}

func (d *deployment) start(id string) {
	_, err := d.send(id, "first", id)
	must(d.t, err)
	if id == "submitted" {
		return
	}
	if err := d.Engine.Wake(d.t.Context(), key(id)); id != "crashed" {
		must(d.t, err)
	}
	d.OnWrite(nil)
}

func (d *deployment) deliverer() *webhook.Deliverer {
	return &webhook.Deliverer{Store: d.Store, Log: quiet, Post: func(_ context.Context, e *webhook.Delivery) *webhook.Failure {
		if d.age == "old" && e.Event().Seq > 2 {
			return &webhook.Failure{Reason: "HTTP 500"}
		}
		d.called("webhook %s: event %d to %s with %s", e.Task.Key.ID, e.Event().Seq, e.Subscription.URL, e.Subscription.Token)
		return nil
	}}
}

func (d *deployment) writeTasks() {
	for _, s := range stories {
		d.start(s.id)
	}
	time.Sleep(time.Minute)
	d.Store.Policy.MaxAttempts = 1
	must(d.t, d.Engine.Wake(d.t.Context(), key("exhausted")))
	must(d.t, d.Engine.Wake(d.t.Context(), key(d.load("parent").Link("child").TaskID)))
	must(d.t, d.deliverer().Wake(d.t.Context(), key("paged")))
}

func (d *deployment) checkStoredTasks() {
	t, ctx := d.t, d.t.Context()
	listed, err := d.Store.Registry.List(ctx, store.Query{Caller: caller, Now: d.Store.Time(), Limit: 100})
	must(t, err)
	equal(t, "tasks listed, with the child", len(listed.Listings), len(stories)+1)
	for _, s := range stories {
		sent, err := d.send(s.id, "first", s.id)
		must(t, err)
		equal(t, s.id+" is replayed", sent.Outcome == task.Replayed, true)
		equal(t, s.id, describe(sent.Record), s.stored)
		_, err = d.send(s.id, "first", "other content")
		equal(t, s.id+" with other content", task.CauseOf(err), task.KeyConflict)
	}
	equal(t, "paged has pages", d.load("paged").Pages > 0, true)
	_, err = d.send("tombstone", "first", "tombstone")
	equal(t, "the tombstone", task.CauseOf(err), task.Expired)
	late, err := d.Store.Late(ctx, key("canceled"))
	must(t, err)
	if len(late) != 1 || late[0].Step != "notify" || late[0].Result != `"late"` {
		t.Errorf("the canceled task's late outcomes are %+v", late)
	}
	parked, _, err := d.Store.Registry.Parked(ctx, "", 100)
	must(t, err)
	slices.SortFunc(parked, func(a, b task.Key) int { return strings.Compare(a.ID, b.ID) })
	equal(t, "parked", parked, []task.Key{key("exhausted"), key("in-doubt")})
}

func (d *deployment) finishTasks() {
	t, ctx := d.t, d.t.Context()
	d.checkStoredTasks()
	for _, id := range []string{"input-required", "auth-required", "paged"} {
		_, err := d.send(id, "answer", "yes")
		must(t, err)
	}
	rec := d.load("exhausted")
	_, err := d.Store.Apply(ctx, rec, task.Redrive{Fence: rec.Fence, By: task.Actor{Who: "ann", Request: 1}})
	must(t, err)
	rec = d.load("in-doubt")
	_, err = d.Store.Apply(ctx, rec, task.Resolve{Fence: rec.Fence, By: task.Actor{Who: "ann", Request: 1}, Step: "wire", Result: []byte(`"resolved"`)})
	must(t, err)
	approval, reply := httptest.NewRequest(http.MethodPost, d.handouts.CallbackURL, strings.NewReader("approved")), httptest.NewRecorder()
	approval.Header.Set("Content-Type", "text/plain")
	(&api.CallbackHandler{Store: d.Store, Log: quiet}).ServeHTTP(reply, approval)
	equal(t, fmt.Sprint("the callback, which said ", reply.Body), reply.Code, http.StatusOK)

	// Only the due index says what to wake, as after a loss of every queued wake-up.
	for range 8 {
		due, _, err := d.Store.Registry.Due(ctx, d.Store.Time(), "", 100)
		must(t, err)
		for _, k := range due {
			must(t, d.Engine.Wake(ctx, k))
			must(t, d.deliverer().Wake(ctx, k))
		}
		time.Sleep(time.Hour)
	}
	for _, s := range stories {
		rec := d.load(s.id)
		equal(t, s.id+" at the end", describe(rec), s.finished)
		equal(t, s.id+" is owed", rec.Due(), task.Due{})
	}
}
