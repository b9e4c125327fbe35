package client

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/task"
)

type reply = func(forward func() (*http.Response, error)) (*http.Response, error)

var (
	invalid      = answer(http.StatusOK, "", `{"error":{"code":-32602,"message":"no"}}`)
	unauthorized = answer(http.StatusUnauthorized, "", "")
	throttled    = answer(http.StatusTooManyRequests, "", "")
	refusals     = map[Cause]reply{
		ErrInvalid:     invalid,
		ErrTooLarge:    answer(http.StatusRequestEntityTooLarge, "", ""),
		ErrTaskUnknown: answer(http.StatusOK, "", `{"error":{"code":-32001,"message":"no"}}`),
	}
)

func loseRequest(func() (*http.Response, error)) (*http.Response, error) { return nil, errLost }

// script gives the next sends these replies in turn.
func (w *world) script(replies ...reply) {
	n := 0
	w.on(sendCall, len(replies), func(forward func() (*http.Response, error)) (*http.Response, error) {
		n++
		return replies[n-1](forward)
	})
}

// stillOpen checks that err is no refusal, and that the outbox knows that the message may have arrived.
func (w *world) stillOpen(err, want error) {
	w.t.Helper()
	is(w.t, as[*PendingError](w.t, err), want)
	_, refused := errors.AsType[Cause](err)
	equal(w.t, "passes for a refusal", refused, false)
	pending := w.pending()
	equal(w.t, "pending", len(pending), 1)
	equal(w.t, "attempted", pending[0].Attempted, true)
}

func TestARefusedRepeatDoesNotHideTheTask(t *testing.T) {
	onBothOutboxes(t, func(t *testing.T, w *world) {
		for cause, refusal := range refusals {
			w.script(loseReply, throttled, refusal)
			got, err := w.client().Send(t.Context(), text(string(cause), "go"))
			is(t, err, nil)
			equal(t, "task", got.ID, TaskID(string(cause)))
			equal(t, "pending", len(w.pending()), 0)
		}
	})
}

func TestARefusedRepeatLeavesTheMessagePending(t *testing.T) {
	for cause, refusal := range refusals {
		w := newWorld(t)
		w.script(loseRequest, refusal, refusal)
		_, err := w.client().Send(t.Context(), text("k", "go"))
		w.stillOpen(err, ErrInDoubt)
		equal(t, "names the refusal", strings.Contains(err.Error(), string(cause)), true)
		_, err = w.recoverOne()
		w.stillOpen(err, ErrInDoubt)
		got, err := w.recoverOne()
		is(t, err, nil)
		equal(t, "task", got.ID, TaskID("k"))
	}
}

func TestNotTakenDoesNotClearAnEarlierAttempt(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		w := newWorld(t)
		w.script(loseRequest, throttled, answer(status, "", ""))
		_, err := w.client().Send(t.Context(), text("k", "go"))
		w.stillOpen(err, ErrUnauthorized)
		w.skew.Add(int64(task.DefaultPolicy().Retention*9/10 + time.Second))
		_, err = w.recoverOne()
		w.stillOpen(err, ErrWindowClosed)
	}
}

func TestARefusalSettlesIfNoAttemptWasTaken(t *testing.T) {
	onBothOutboxes(t, func(t *testing.T, w *world) {
		w.script(throttled, unauthorized, invalid)
		_, err := w.client().Send(t.Context(), text("k", "go"))
		is(t, as[*PendingError](t, err), ErrUnauthorized)
		equal(t, "attempted", w.pending()[0].Attempted, false)
		_, err = w.recoverOne()
		equal(t, "cause", as[*Refusal](t, err).Cause, ErrInvalid)
		equal(t, "pending", len(w.pending()), 0)
	})
}

func TestTheTasksOwnAnswerSettlesARepeat(t *testing.T) {
	w := newWorld(t)
	done, asking := w.settle(text("done", "go")), w.settle(text("asking", "ask"))
	for want, to := range map[Cause]Task{ErrTerminal: done, ErrStaleAnswer: asking} {
		w.script(loseReply)
		_, err := w.client().Answer(t.Context(), to.ID, to.Seq-1, text("a", "yes"))
		equal(t, "cause", as[*Refusal](t, err).Cause, want)
		equal(t, "pending", len(w.pending()), 0)
	}
}

func TestARefusalDoesNotSpeakForAnotherClientsAttempt(t *testing.T) {
	for want, refusal := range map[error]reply{ErrInDoubt: invalid, ErrUnauthorized: unauthorized} {
		onBothOutboxes(t, func(t *testing.T, w *world) {
			w.script(func(forward func() (*http.Response, error)) (*http.Response, error) {
				_ = w.interrupt(sendCall, false, sending(text("k", "go")))
				return refusal(forward)
			})
			_, err := w.client().Send(t.Context(), text("k", "go"))
			w.stillOpen(err, want)
		})
	}
}
