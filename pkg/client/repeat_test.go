package client

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
)

func TestOnlyALaterCommandFinishesAMessageWithNoKey(t *testing.T) {
	onBothOutboxes(t, func(t *testing.T, w *world) {
		m, before := text("", "go"), w.now().Add(-time.Second)
		command := func(ctx context.Context, c *Client) (Task, error) { return c.SendOrFinish(ctx, m, w.now()) }
		left := w.interrupt(sendCall, true, command)

		beside, err := w.client().SendOrFinish(t.Context(), m, before)
		is(t, err, nil)
		equal(t, "a command that ran beside it took its key", beside.Key == left.Key, false)
		later, err := command(t.Context(), w.client())
		is(t, err, nil)
		equal(t, "the repeat's key", later.Key, left.Key)
		equal(t, "tasks", w.made.Load(), 2)

		// A killed command leaves a hold that nothing renews. One at work renews it.
		left = w.interrupt(sendCall, true, command)
		c := w.client()
		renew := func(context.Context, time.Duration) error {
			hold, err := c.outbox.store.Read(t.Context(), holdKey(left.Key))
			is(t, err, nil)
			_, err = c.hold(t.Context(), hold, claims.InProgress)
			return err
		}
		is(t, renew(t.Context(), 0), nil)
		c.sleep = renew
		beside, err = command(t.Context(), c)
		is(t, err, nil)
		equal(t, "a command took the key of one at work", beside.Key == left.Key, false)
		later, err = command(t.Context(), w.client())
		is(t, err, nil)
		equal(t, "the key after a kill", later.Key, left.Key)
		equal(t, "tasks", w.made.Load(), 4)
	})
}

func TestAnAnswerNeverReachesTheNextQuestionOfAnotherMake(t *testing.T) {
	w := newWorld(t)
	w.official()
	question := 1
	w.fault = func(r request, _ int, forward func() (*http.Response, error)) (*http.Response, error) {
		if r.kind == cardCall {
			return forward()
		} else if r.kind == sendCall {
			question++
		}
		return answer(http.StatusOK, "", fmt.Sprintf(`{"result":{"id":"t","status":{"state":"TASK_STATE_INPUT_REQUIRED",`+
			`"message":{"messageId":"q%d","role":"ROLE_AGENT","parts":[{"text":"pay?"}]}}}}`, question))(nil)
	}
	asking, err := w.client().Get(t.Context(), "t")
	is(t, err, nil)
	var next Task
	for range 2 {
		next, err = w.client().Answer(t.Context(), "t", asking.Seq, text("", "yes"))
		is(t, err, nil)
	}
	_, err = w.client().Answer(t.Context(), "t", asking.Seq, text("another key", "yes"))
	is(t, err, ErrStaleAnswer)
	equal(t, "sends", len(w.seen(sendCall)), 1)
	_, err = w.client().Answer(t.Context(), "t", next.Seq, text("", "yes"))
	is(t, err, nil)
	equal(t, "sends", len(w.seen(sendCall)), 2)
}

func TestAServerThatNamesNoCallerKeepsAMessageWithItsToken(t *testing.T) {
	onBothOutboxes(t, func(t *testing.T, w *world) {
		w.official()
		w.config.Token = "one"
		_ = w.interrupt(cardCall, false, sending(text("k", "go")))
		w.config.Token = "two"
		_, err := w.recoverOne()
		is(t, err, ErrOtherCaller)
		equal(t, "sends", len(w.seen(sendCall)), 0)
		w.config.Token = "one"
		_, err = w.recoverOne()
		is(t, err, nil)
	})
}

func TestAStoredKeyWithASpaceIsStillRead(t *testing.T) {
	w := newWorld(t)
	w.on(getCall, 2, answer(http.StatusOK, "", `{"result":{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},`+
		`"history":[{"messageId":"K ","role":"ROLE_USER","parts":[{"text":"go"}]}]}}`))
	in := intent{Message: task.Message{ID: "K ", Role: task.User, Parts: []task.Part{{Kind: task.TextPart, Text: "go"}}}}
	is(t, w.client().checkNewKey(t.Context(), in), nil)
	in.Message.ID = " K"
	is(t, w.client().checkNewKey(t.Context(), in), ErrInvalid)
}
