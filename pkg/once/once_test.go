package once_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/onceward/onceward/pkg/once"
)

var errTimeout = errors.New("timeout")

func TestStaleHolderCannotOverwriteTheResult(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		staleKey, thaw := freeze(t, w.returning("stale", nil))
		w.pass(61 * time.Second)
		next := w.returning("", nil)
		next.Do = func(_ context.Context, key once.Key, _ string) (string, error) { return string(key), nil }
		gives(t, next, "k", string(staleKey))
		got, err := thaw()
		is(t, err, nil)
		equal(t, "the stale holder's answer", got, string(staleKey))
		gives(t, next, "k", string(staleKey))
	})
}

func TestStaleHolderCannotFinishOrFreeItsSuccessorsClaim(t *testing.T) {
	for _, staleErr := range []error{nil, errTimeout} {
		onBoth(t, func(t *testing.T, w *world) {
			_, stale := freeze(t, w.returning("stale", staleErr))
			w.pass(61 * time.Second)
			_, fresh := freeze(t, w.returning("fresh", nil))
			_, err := stale()
			is(t, err, once.ErrFenced)
			got, _ := fresh()
			equal(t, "result", got, "fresh")
		})
	}
}

func TestFiftyConcurrentDuplicatesAllGetTheResult(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		// The winner ends only when all are under way.
		var started, wg sync.WaitGroup
		started.Add(50)
		for range 50 {
			c := w.returning("paid", nil)
			arrive, do := sync.OnceFunc(started.Done), c.Do
			c.Options.Now = func() time.Time { arrive(); return w.now() }
			c.Do = func(ctx context.Context, key once.Key, in string) (string, error) {
				started.Wait()
				return do(ctx, key, in)
			}
			wg.Go(func() {
				if got, err := c.Once(t.Context(), "k", "in"); got != "paid" || err != nil {
					t.Errorf("got %q, %v", got, err)
				}
			})
		}
		wg.Wait()
		equal(t, "runs", w.runs.Load(), 1)
	})
}

func TestExpiredKeyDoesNotRunAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		c, timed := w.returning("paid", nil), uuid.Must(uuid.NewV7()).String()
		gives(t, c, "k", "paid")
		gives(t, c, timed, "paid")
		w.pass(71 * time.Hour)
		gives(t, c, "k", "paid")
		w.pass(time.Hour)
		is(t, fails(t, c, "k"), once.ErrExpired)
		w.pass(361 * 24 * time.Hour)
		gives(t, c, "a write lets the file delete", "paid")
		is(t, fails(t, c, "k"), once.ErrExpired)
		w.pass(2 * 24 * time.Hour)
		gives(t, c, "so does this", "paid")
		is(t, fails(t, c, timed), once.ErrExpired)
		is(t, fails(t, c, "01ARZ3NDEKTSV4RRFFQ69G5FAV"), once.ErrExpired)
		equal(t, "runs", w.runs.Load(), 4)
	})
}

func TestLargeResultsReplay(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		for key, size := range map[string]int{"500 KB": 500_000, "2 MiB": 2<<20 - len(`""`)} {
			result := strings.Repeat("<", size)
			gives(t, w.returning(result, nil), key, result)
			gives(t, w.returning("rerun", nil), key, result)
		}
		equal(t, "runs", w.runs.Load(), 2)
	})
}

func TestUnrecordableResultNeverCausesARerun(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		c := w.returning(strings.Repeat("x", 2<<20), nil)
		_ = as[*once.InDoubtError](t, fails(t, c, "k"))
		w.pass(time.Hour)
		doubt := as[*once.InDoubtError](t, fails(t, c, "k"))
		equal(t, "reason", doubt.Unrecorded, "its result has 2097154 bytes and the limit is 2097152")
		_ = as[*once.InDoubtError](t, c.ResolveNotDone(t.Context(), "k", doubt.Fence))
		is(t, c.Resolve(t.Context(), "k", doubt.Fence, "short"), nil)
		gives(t, c, "k", "short")

		nan := once.Call[int, float64]{Store: w.store, Name: "nan", Do: func(context.Context, once.Key, int) (float64, error) {
			w.runs.Add(1)
			return math.NaN(), nil
		}}
		for range 2 {
			_, err := nan.Once(t.Context(), "k", 1)
			_ = as[*once.InDoubtError](t, err)
		}
		equal(t, "runs", w.runs.Load(), 2)
	})
}

func TestFailureReplays(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		want := once.Failure{Code: "DECLINED", Message: "no funds"}
		for range 2 {
			equal(t, "failure", *as[*once.Failure](t, fails(t, w.returning("", &want), "k")), want)
		}
		equal(t, "runs", w.runs.Load(), 1)
	})
}

func TestTransientErrorAndPanicFreeTheKeyButKeepItsInput(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		is(t, fails(t, w.returning("", errTimeout), "error"), errTimeout)
		c := w.returning("", nil)
		c.Do = func(context.Context, once.Key, string) (string, error) { panic("boom") }
		func() {
			defer func() { equal(t, "panic", recover(), "boom") }()
			_, _ = c.Once(t.Context(), "panic", "in")
		}()
		c = w.returning("paid", nil)
		c.Options.Wait = -1
		for _, key := range []string{"error", "panic"} {
			_, err := c.Once(t.Context(), key, "other")
			is(t, err, once.ErrConflict)
			gives(t, c, key, "paid")
		}
	})
}

func TestRerunsEndWhenTheServiceForgetsTheOldestRunsKey(t *testing.T) {
	w := onFile(t)
	is(t, fails(t, w.returning("", errTimeout), "k"), errTimeout)
	w.pass(21 * time.Hour)
	is(t, fails(t, w.returning("", once.NotDone(errTimeout)), "k"), errTimeout)
	w.pass(time.Hour)
	c := w.returning("paid", nil)
	doubt := as[*once.InDoubtError](t, fails(t, c, "k"))
	is(t, c.ResolveFailed(t.Context(), "k", doubt.Fence, once.Failure{Code: "LOST"}), nil)
	equal(t, "code", as[*once.Failure](t, fails(t, c, "k")).Code, "LOST")
	equal(t, "runs", w.runs.Load(), 2)
}

func TestGuardedWorkRunsAgainOnlyWhenKnownNotDone(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		guarded := func(out string, err error) call {
			c := w.returning(out, err)
			c.Options.KeyTTL = 0
			return c
		}
		c := guarded("sent", nil)
		is(t, fails(t, guarded("", once.NotDone(errTimeout)), "k"), errTimeout)
		first := as[*once.InDoubtError](t, fails(t, guarded("", errTimeout), "k"))
		_ = as[*once.InDoubtError](t, fails(t, w.returning("a later version, no longer guarded", nil), "k"))
		is(t, c.ResolveNotDone(t.Context(), "k", first.Fence), once.ErrTooSoon)
		w.pass(30 * time.Second)
		for range 2 {
			is(t, c.ResolveNotDone(t.Context(), "k", first.Fence), nil)
		}

		_, thaw := freeze(t, c)
		w.pass(1000 * 24 * time.Hour)
		gives(t, c, "a write lets the file delete", "sent")
		_ = as[*once.InDoubtError](t, fails(t, c, "k"))
		is(t, c.ResolveNotDone(t.Context(), "k", first.Fence), once.ErrFenced)
		_, err := thaw()
		is(t, err, nil)
		gives(t, c, "k", "sent")
		equal(t, "runs", w.runs.Load(), 4)
	})
}

func TestHeartbeatKeepsTheKeyAndWaitsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := onFile(t)
		c := w.returning("paid", nil)
		_, thaw := freeze(t, c)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		_, err := c.Once(ctx, "k", "in")
		is(t, err, once.ErrInProgress)
		is(t, err, context.DeadlineExceeded)
		c.Options.Wait = time.Second
		is(t, fails(t, c, "k"), once.ErrInProgress)
		_, err = thaw()
		is(t, err, nil)
		equal(t, "runs", w.runs.Load(), 1)
	})
}

func TestWorkIsCanceledWhenItsLeaseIsLost(t *testing.T) {
	for want, lose := range map[error]func(*testing.T, *world){
		once.ErrUnavailable: func(_ *testing.T, w *world) { _ = w.store.Close() },
		once.ErrFenced: func(t *testing.T, w *world) {
			w.pass(time.Minute)
			gives(t, w.returning("rival", nil), "k", "rival")
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, began := onFile(t), time.Now()
			c := w.returning("", nil)
			c.Do = func(ctx context.Context, _ once.Key, _ string) (string, error) {
				w.runs.Add(10)
				lose(t, w)
				<-ctx.Done()
				is(t, context.Cause(ctx), want)
				equal(t, "canceled within the lease", time.Since(began) <= time.Minute, true)
				return "", ctx.Err()
			}
			_, _ = c.Once(t.Context(), "k", "in")
			equal(t, "ran", w.runs.Load() >= 10, true)
		})
	}
}

func TestOutcomeIsRecordedAfterTheCallerHasGone(t *testing.T) {
	w := onFile(t)
	ctx, cancel := context.WithCancel(t.Context())
	c := w.returning("", nil)
	c.Do = func(context.Context, once.Key, string) (string, error) { cancel(); return "paid", nil }
	_, err := c.Once(ctx, "k", "in")
	is(t, err, nil)
	gives(t, w.returning("rerun", nil), "k", "paid")
}

func TestValuesPassThroughJSONExactly(t *testing.T) {
	c := once.Call[json.RawMessage, any]{Store: onFile(t).store, Name: "n", Do: func(context.Context, once.Key, json.RawMessage) (any, error) {
		return int64(9007199254740993), nil
	}}
	for _, in := range []string{`{"a":1,"b":9007199254740993}`, `{"b":9007199254740993, "a":1.0}`} {
		got, err := c.Once(t.Context(), "k", json.RawMessage(in))
		is(t, err, nil)
		equal[any](t, "result", got, json.Number("9007199254740993"))
	}
	_, err := c.Once(t.Context(), "k", json.RawMessage(`{"a":1,"b":9007199254740992}`))
	is(t, err, once.ErrConflict)
}

func TestScopesShareNeitherRecordsNorDownstreamKeys(t *testing.T) {
	w, seen := onFile(t), map[string]bool{}
	for _, scope := range [][3]string{{"", "a", ""}, {"", "b", ""}, {"", "a", "b"}, {"", "ab", ""}, {"b", "a", ""}} {
		c := call{Store: w.store, Name: scope[1], Options: once.Options{Namespace: scope[0]},
			Do: func(_ context.Context, key once.Key, _ string) (string, error) {
				equal(t, "key", string(key), "ow_"+strings.ReplaceAll(uuid.MustParse(key.UUID()).String(), "-", ""))
				return string(key), nil
			}}
		key, err := c.For(scope[2]).Once(t.Context(), "k", "in")
		is(t, err, nil)
		seen[key] = true
	}
	equal(t, "distinct keys", len(seen), 5)
}

func TestMisuseRunsNothing(t *testing.T) {
	w := onFile(t)
	for _, key := range []string{"", "a\n", "\xff", "K ", "K\u2060", strings.Repeat("k", 256)} {
		is(t, fails(t, w.returning("", nil), key), once.ErrInvalidKey)
	}
	for want, spoil := range map[string]func(*call){
		"Store": func(c *call) { c.Store = nil },
		"Name":  func(c *call) { c.Name = "" },
		"Do":    func(c *call) { c.Do = nil },
		"60ns":  func(c *call) { c.Options.Lease = 60 },
	} {
		c := w.returning("", nil)
		spoil(&c)
		if err := fails(t, c, "k"); !strings.Contains(err.Error(), want) {
			t.Errorf("%q does not name %s", err, want)
		}
	}
	equal(t, "runs", w.runs.Load(), 0)
}
