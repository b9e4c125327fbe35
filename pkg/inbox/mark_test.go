package inbox_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

func ofTaskMade(at time.Time) *http.Request {
	return signed(secret, strings.Replace(working("t-1", 1), `"seq"`, `"createdAt":"`+at.UTC().Format(time.RFC3339Nano)+`","seq"`, 1))
}

func TestATaskIDThatIsUsedAgainHasItsEventsHandled(t *testing.T) {
	eachStore(t, func(t *testing.T, store *once.Store) {
		r, now := newReceiver(t, inbox.Config{Store: store}), time.Now()
		for _, status := range []int{handled, duplicate} {
			for i := range 3 {
				r.want(status, ofTaskMade(now.Add(time.Duration(i)*time.Millisecond)))
			}
		}
		r.want(duplicate, signed(secret, working("t-1", 1)))
		if e := r.wantCalls(3); e[0].Key != "ow_bce75a6ed93440f7a8ddce8ab7f16809" || e[0].Key == e[1].Key || e[1].Key == e[2].Key {
			t.Errorf("the keys are %s, %s and %s", e[0].Key, e[1].Key, e[2].Key)
		}
	})
}

func TestAMarkThatNamesNoOriginHoldsOnlyForATaskOldEnough(t *testing.T) {
	for _, firstErr := range []error{nil, errors.New("down")} {
		synctest.Test(t, func(t *testing.T) {
			err, made := firstErr, time.Now()
			r := newReceiver(t, inbox.Config{Store: fileStore(t), Handle: func(context.Context, inbox.Event) error { return err }})
			r.answer(signed(secret, working("t-1", 1)))
			err = nil
			time.Sleep(100 * 24 * time.Hour)
			r.want(handled, ofTaskMade(time.Now()))
			r.want(duplicate, ofTaskMade(time.Now()))
			if firstErr != nil {
				r.want(handled, ofTaskMade(made))
				if e := r.wantCalls(3); e[0].Key != e[2].Key {
					t.Error("a retry had another key")
				}
			}
			r.want(duplicate, ofTaskMade(made))
		})
	}
}
