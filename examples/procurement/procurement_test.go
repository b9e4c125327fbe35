package procurement_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/examples/procurement"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

const (
	buyMonitors = `buy {"sku":"MON-27","quantity":2}`
	buyKeyboard = `buy {"sku":"KEY-1","quantity":1}`
	email       = `email {"subject":"Equipment","text":"2 docks, 3 monitors."}`
)

// story has the model run out of stock, and repeat every effect.
var story = []string{
	`search {"query":"monitors"}`,
	`take {"sku":"DOCK-1","quantity":2} & take {"sku":"MON-27","quantity":3}`,
	`take {"sku":"MON-27","quantity":1} & ` + buyMonitors,
	`buy {"quantity":2.0,"sku":"MON-27"} & take {"sku":"DOCK-1","quantity":2} & ` + email + ` & ` + email,
}

var storyDone = []string{"3 DOCK-1 left", "0 MON-27 left", "bought 2 MON-27", "mailed desk@example.com: Equipment"}

func untouched(more ...string) []string {
	return append([]string{"5 DOCK-1 left", "1 MON-27 left"}, more...)
}

func TestAModelThatBuysTwiceBuysOnce(t *testing.T) {
	w := newWorld(t, story...)
	r := w.start()
	rec := r.Settle()
	r.Want(rec, task.InputRequired)
	equal(t, "question", rec.StatusMessage().Parts[0].Text, "Buy 2 × 27-inch monitor (MON-27) for 658.00? Answer approve or deny.")
	equal(t, "before approval", w.done(), storyDone[:2])

	r.Send(agent.Text("hmm"))
	r.Want(r.Settle(), task.InputRequired)
	r.Send(agent.Text(" Approve "))
	rec = r.Settle()
	r.Want(rec, task.Completed)
	equal(t, "done", w.done(), storyDone)
	const docks, monitor, order = `{"sku":"DOCK-1","quantity":2}`, `{"sku":"MON-27","quantity":1}`, `{"sku":"MON-27","quantity":2,"unitCents":32900,"number":"PO-1"}`
	equal(t, "tool results", w.told(), []string{
		`[{"sku":"MON-27","name":"27-inch monitor","unitCents":32900}]`, docks, "OUT_OF_STOCK", monitor, order, order, docks, `{"id":"M-1"}`, `{"id":"M-1"}`,
	})
	equal(t, "model calls over three runs", w.modelCalls, len(story)+1)
	var artifacts []string
	for _, e := range rec.Events(0) {
		if a := e.Artifact; a != nil {
			artifacts = append(artifacts, a.ID+" "+string(a.Parts[0].Data)+a.Parts[0].Text)
		}
	}
	equal(t, "artifacts", artifacts, []string{"take/DOCK-1 " + docks, "take/MON-27 " + monitor, "buy/MON-27 " + order, "summary All done."})
}

func TestAPurchaseThatIsNotApprovedStaysSo(t *testing.T) {
	for _, answer := range []string{"deny", ""} {
		w := newWorld(t, buyMonitors, `buy {"sku":"MON-27","quantity":1}`)
		r := w.start()
		r.Want(r.Settle(), task.InputRequired)
		if answer != "" { // otherwise the next run is the timeout's
			r.Send(agent.Text(answer))
		}
		r.Want(r.Settle(), task.Completed)
		equal(t, "tool results", w.told(), []string{"NOT_APPROVED", "NOT_APPROVED"})
		equal(t, "done", w.done(), untouched())
	}
}

func TestTheLimitIsForTheWholeTask(t *testing.T) {
	w := newWorld(t, `buy {"sku":"MON-27","quantity":1} & buy {"sku":"DOCK-1","quantity":2}`)
	r := w.start()
	r.Want(r.Settle(), task.InputRequired)
	equal(t, "done", w.done(), untouched("bought 1 MON-27"))
}

func TestBadCallsGoBackToTheModel(t *testing.T) {
	w := newWorld(t, buyKeyboard+` & `+email, strings.Join([]string{
		`buy {"sku":"KEY-1","quantity":900}`, `email {"subject":"Again","text":"In other words."}`,
		`buy {"sku":"key-1","quantity":1}`, `take {"sku":"DOCK-1","quantity":-4}`, `buy {"sku":"KEY-1","quantity":"two"}`,
		`email {"subject":"a\nBcc: b","text":"c"}`, `refund {}`, `buy {"sku":"NONE","quantity":1}`, `take {"sku":"NONE","quantity":1}`,
	}, " & "))
	r := w.start()
	r.Want(r.Settle(), task.Completed)
	equal(t, "tool results", w.told()[2:], []string{
		"ALREADY_CALLED", "ALREADY_CALLED", "BAD_CALL", "BAD_CALL", "BAD_CALL", "BAD_CALL", "BAD_CALL", "NOT_FOUND", "OUT_OF_STOCK",
	})
	equal(t, "done", w.done(), untouched("bought 1 KEY-1", "mailed desk@example.com: Equipment"))
}

func TestFaultsOfTheServicesRepeatNothing(t *testing.T) {
	for _, tc := range []struct {
		route  string
		served bool
		status int
		// waits is the least time that the task must take.
		waits time.Duration
	}{
		{"POST /orders", true, http.StatusBadGateway, 0},
		{"POST /orders", false, http.StatusNotFound, time.Hour},
		{"POST /orders", true, http.StatusServiceUnavailable, time.Hour},
		{"POST /messages", true, http.StatusBadGateway, 0},
		{"POST /messages", false, http.StatusBadGateway, 39 * time.Second},
		{"POST /messages", false, http.StatusTooManyRequests, time.Hour},
		{"POST /v1/messages", false, 529, time.Hour},
	} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			w := newWorld(t, buyKeyboard, email)
			w.faults[tc.route] = func(rw http.ResponseWriter, serve func()) {
				if tc.served {
					serve()
				}
				rw.Header().Set("Retry-After", "3600")
				http.Error(rw, `{"type":"error","error":{"type":"overloaded_error","message":"later"}}`, tc.status)
			}
			r := w.start()
			rec := r.Settle()
			r.Want(rec, task.Completed)
			equal(t, "done", w.done(), untouched("bought 1 KEY-1", "mailed desk@example.com: Equipment"))
			if took := rec.StatusAt.Sub(rec.CreatedAt); took < tc.waits || testkit.LastFault(rec).Error == "" {
				t.Errorf("the task took %s, with the fault %+v", took, testkit.LastFault(rec))
			}
		})
	}
}

func TestOnlyADeclineSettlesAnOrderThatMayHaveBeenPlaced(t *testing.T) {
	for _, status := range []int{http.StatusPaymentRequired, http.StatusUnprocessableEntity} {
		w, declined := newWorld(t, buyKeyboard), status == http.StatusPaymentRequired
		w.faults["POST /orders"] = func(rw http.ResponseWriter, serve func()) {
			if !declined {
				serve()
			}
			rw.WriteHeader(http.StatusGatewayTimeout)
			w.faults["POST /orders"] = func(rw http.ResponseWriter, _ func()) { rw.WriteHeader(status) }
		}
		r := w.start()
		if rec := r.Settle(); declined {
			r.Want(rec, task.Completed)
			equal(t, "the model was told", w.told(), []string{"REFUSED"})
		} else {
			r.WantParked(rec, task.ParkInDoubt)
			equal(t, "the model was told", w.told(), nil)
			equal(t, "done", w.done(), untouched("bought 1 KEY-1"))
		}
	}
}

func TestAModelThatDoesNotFinish(t *testing.T) {
	for says, tc := range map[string]struct {
		script []string
		state  task.State
	}{
		"declined":       {[]string{"refusal"}, task.Rejected},
		"did not finish": {[]string{"max_tokens"}, task.Failed},
		"20 rounds":      {slices.Repeat([]string{buyKeyboard}, 21), task.Failed},
	} {
		r := newWorld(t, tc.script...).start()
		rec := r.Settle()
		r.Want(rec, tc.state)
		if got := rec.StatusMessage().Parts[0].Text; !strings.Contains(got, says) {
			t.Errorf("the task says %q, want %q", got, says)
		}
	}
}

func TestWhatIsRefusedAtTheStart(t *testing.T) {
	_, err := procurement.New(procurement.Config{Model: "m", Desk: "d", StockTable: "s", SupplierURL: "http://127.0.0.1", MailURL: "127.0.0.1"})
	if err == nil || !strings.Contains(err.Error(), "mail service's URL") {
		t.Errorf("a URL without a scheme: %v", err)
	}
	r := testkit.NewRig(t, newWorld(t).agent.Run)
	r.Send(agent.Data(1))
	r.Want(r.Settle(), task.Rejected)
}
