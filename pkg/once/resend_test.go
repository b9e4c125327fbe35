package once_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/pkg/once"
)

func TestARepeatEndsAtNineTenthsOfKeyTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, first := onFile(t), time.Now()
		is(t, fails(t, w.returning("", errTimeout), "k"), errTimeout)
		time.Sleep(21*time.Hour + 35*time.Minute)
		c := w.returning("", nil)
		c.Do = func(ctx context.Context, _ once.Key, _ string) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}
		_ = as[*once.InDoubtError](t, fails(t, c, "k"))
		equal(t, "the repeat ended after", time.Since(first), 24*time.Hour*9/10)
	})
}

func TestARefusalAfterAnUnknownOutcomeIsADoubt(t *testing.T) {
	for name, earlier := range map[string]func(*testing.T, *world){
		"timeout": func(t *testing.T, w *world) { is(t, fails(t, w.returning("", errTimeout), "k"), errTimeout) },
		"timeout, then not done": func(t *testing.T, w *world) {
			is(t, fails(t, w.returning("", errTimeout), "k"), errTimeout)
			is(t, fails(t, w.returning("", once.NotDone(errTimeout)), "k"), errTimeout)
		},
		"crash": func(t *testing.T, w *world) {
			freeze(t, w.returning("paid", nil))
			w.pass(61 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, w *world) {
				earlier(t, w)
				w.runs.Store(0)
				c := w.returning("", &once.Failure{Code: "UNAUTHORIZED"})
				err := fails(t, c, "k")
				_, failed := errors.AsType[*once.Failure](err)
				equal(t, "passes for a failure", failed, false)
				equal(t, "names the refusal", strings.Contains(err.Error(), "UNAUTHORIZED"), true)
				doubt := as[*once.InDoubtError](t, err)
				equal(t, "known to have happened", doubt.Unrecorded, "")
				equal(t, "a duplicate's doubt", *as[*once.InDoubtError](t, fails(t, c, "k")), *doubt)
				is(t, c.Resolve(t.Context(), "k", doubt.Fence, "paid"), nil)
				gives(t, c, "k", "paid")
				equal(t, "runs", w.runs.Load(), 1)
			})
		})
	}
}

func TestARefusalSettlesIfItIsStoredOrNothingCameBefore(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		for key, c := range map[string]struct {
			earlier error
			want    once.Failure
		}{
			"stored":   {errTimeout, once.Failure{Code: "DECLINED", Stored: true}},
			"not done": {once.NotDone(errTimeout), once.Failure{Code: "UNAUTHORIZED"}},
		} {
			is(t, fails(t, w.returning("", c.earlier), key), errTimeout)
			equal(t, key, *as[*once.Failure](t, fails(t, w.returning("", &c.want), key)), c.want)
			equal(t, key+", replayed", *as[*once.Failure](t, fails(t, w.returning("paid", nil), key)), c.want)
		}
	})
}

func TestMiddlewareStoresNoRefusalThatFollowsAnUnknownOutcome(t *testing.T) {
	type reply struct {
		status, size int
		stored       bool
	}
	const unknown, tooLarge = "outcome is unknown", "no response to replay"
	for name, c := range map[string]struct {
		replies []reply
		// last is the status of the last run's request, and replay that of the request after it.
		last, replay int
		says         string
	}{
		"refused":            {[]reply{{status: 504}, {status: 409}}, 500, 500, unknown},
		"throttled, refused": {[]reply{{status: 504}, {status: 429}, {status: 402}}, 500, 500, unknown},
		"large refusal":      {[]reply{{status: 504}, {status: 409, size: 3 << 20}}, 409, 500, unknown},
		"stored answer":      {[]reply{{status: 504}, {status: 402, stored: true}}, 402, 402, ""},
		"nothing before":     {[]reply{{status: 429}, {status: 409}}, 409, 409, ""},
		"unauthorized, done": {[]reply{{status: 504}, {status: 401}, {status: 201}}, 201, 201, ""},
		"large success":      {[]reply{{status: 504}, {status: 200, size: 3 << 20}}, 200, 500, tooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFile(t)
			h, err := w.middleware().Wrap(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				reply := c.replies[w.runs.Add(1)-1]
				if reply.stored {
					once.MarkStoredAnswer(r.Context())
				}
				rw.WriteHeader(reply.status)
				_, _ = io.WriteString(rw, strings.Repeat("x", reply.size))
			}))
			is(t, err, nil)
			var got []*httptest.ResponseRecorder
			for i := range len(c.replies) + 1 {
				r := httptest.NewRequest(http.MethodPost, "/", nil)
				r.Header = http.Header{"User": {"ann"}, "Idempotency-Key": {"k"}}
				got = append(got, httptest.NewRecorder())
				h.ServeHTTP(got[i], r)
			}
			replay := got[len(c.replies)]
			equal(t, "the last run's status", got[len(c.replies)-1].Code, c.last)
			equal(t, "the replay's status", replay.Code, c.replay)
			equal(t, "the replay says "+c.says, strings.Contains(replay.Body.String(), c.says), true)
			equal(t, "runs", int(w.runs.Load()), len(c.replies))
		})
	}
}
