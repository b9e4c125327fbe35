//go:build linux

package main

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/emulated/witness"
)

func TestEachBreachFailsTheSoak(t *testing.T) {
	for _, c := range []struct {
		name, want string
		spoil      func(*evidence)
	}{
		{"nothing", "", func(*evidence) {}},
		{"unknown task", "tasks lost", func(e *evidence) { e.Task = witness.Task{} }},
		{"stuck task", "tasks lost", func(e *evidence) { e.Task.Status.State = "TASK_STATE_WORKING" }},
		{"no payment", "tasks lost", func(e *evidence) { e.Paid = nil }},
		{"second task", "made twice", func(e *evidence) { e.Fresh = 2 }},
		{"second key", "under two keys", func(e *evidence) { e.Paid = append(e.Paid, witness.Payment{Number: 2, Key: "l"}) }},
		{"no key", "under two keys", func(e *evidence) { e.Paid[0].Key = "" }},
		{"second guarded payment", "effects repeated", func(e *evidence) { e.Guarded, e.Paid = true, make([]witness.Payment, 2) }},
		{"another's receipt", "receipts", func(e *evidence) { e.Paid[0].Number = 7 }},
		{"skipped event", "gap", func(e *evidence) { e.Heard.Gaps = 1 }},
		{"missing last event", "gap", func(e *evidence) { e.Heard.Seq = 3 }},
	} {
		e := evidence{Fresh: 1, Paid: []witness.Payment{{Number: 1, Key: "k"}}, Heard: witness.Heard{Seq: 4, Repeats: 1}}
		if err := json.Unmarshal([]byte(`{"status":{"state":"TASK_STATE_COMPLETED"},"metadata":{"onceward":{"seq":4}},
			"artifacts":[{"parts":[{"data":{"payment":{"number":1,"key":"k"}}}]}]}`), &e.Task); err != nil {
			t.Fatal(err)
		}
		c.spoil(&e)
		var v verdict
		v.add(e)
		err := judge(io.Discard, v.figures(0), nil)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, not %q", c.name, err, c.want)
		}
	}
}

func TestSoakWithoutFaultsFails(t *testing.T) {
	faults := (&soak{payments: &witness.Payments{}}).faultFigures(&verdict{})
	err := judge(io.Discard, nil, faults)
	for _, want := range []string{"kills of WorkerFunction", "runs frozen", "runs fenced", "restarts", "parked tasks resolved"} {
		if err == nil || !strings.Contains(err.Error(), "no "+want) {
			t.Errorf("%q is not missed in %v", want, err)
		}
	}
}
