package once_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/once"
)

func (w *world) doubts(t *testing.T) map[string]once.Doubt {
	t.Helper()
	found := map[string]once.Doubt{}
	for d, err := range w.store.Doubts(t.Context()) {
		is(t, err, nil)
		found[d.Key] = d
	}
	return found
}

func TestWithNoKeyTTLNothingRepeatsAndEachDoubtIsListed(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		plain := func(err error) call {
			c := w.returning("paid", err).For("ann")
			c.Options = once.Options{Now: w.now, Namespace: "live"}
			return c
		}
		w.pass(-time.Hour)
		freeze(t, plain(nil)) // to the store, a run that was killed
		is(t, fails(t, plain(errTimeout), "error"), errTimeout)
		panics := plain(nil)
		panics.Do = func(context.Context, once.Key, string) (string, error) { panic("boom") }
		func() {
			defer func() { equal(t, "panic", recover(), "boom") }()
			_, _ = panics.Once(t.Context(), "panic", "in")
		}()
		w.pass(time.Hour)
		gives(t, plain(nil), "done", "paid")
		is(t, fails(t, plain(once.NotDone(errTimeout)), "not done"), errTimeout)
		is(t, fails(t, w.returning("", errTimeout), "may repeat"), errTimeout)
		freeze(t, plain(nil).For("still running"))

		w.runs.Store(0)
		listed := w.doubts(t)
		equal(t, "doubts", len(listed), 3)
		for _, key := range []string{"k", "error", "panic"} {
			doubt := as[*once.InDoubtError](t, fails(t, plain(nil), key))
			equal(t, key, listed[key], once.Doubt{InDoubtError: *doubt})
			equal(t, "its call", [3]string{doubt.Namespace, doubt.Name, doubt.Caller}, [3]string{"live", "pay", "ann"})
			is(t, plain(nil).Resolve(t.Context(), key, doubt.Fence, "found"), nil)
			gives(t, plain(nil), key, "found")
		}
		equal(t, "runs", w.runs.Load(), 0)
		equal(t, "doubts left", len(w.doubts(t)), 0)
	})
}

func TestADoubtSaysWhoseItIsAndHowToSettleIt(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		c := w.returning("", errTimeout).For("ann\n")
		c.Options = once.Options{Now: w.now, Namespace: "live"}
		doubt := as[*once.InDoubtError](t, fails(t, c, "k"))
		const work = `once: the work of key "k" of call "pay" for caller "ann\n" in namespace "live" `
		equal(t, "unknown", doubt.Error(), work+"may have happened; find out whether it did, then settle fence 1 with "+
			"Call.Resolve, ResolveFailed or ResolveNotDone, or with the command 'onceward once resolve'")
		doubt.Unrecorded = "its result is too large"
		equal(t, "unrecorded", doubt.Error(), work+"was done, but its result is too large; give fence 1 a result with "+
			"Call.Resolve, or with the command 'onceward once resolve'")
	})
}

func TestOnlyPostAndPatchHappenOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		var runs, keyed int
		handler, err := once.Middleware{Store: w.store, Name: "orders", Caller: func(*http.Request) string { return "ann" }}.Wrap(
			http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				runs++
				if _, ok := once.KeyFrom(r.Context()); ok {
					keyed++
				}
			}))
		is(t, err, nil)
		for method, want := range map[string][2]int{
			http.MethodPost: {1, 1}, http.MethodPatch: {1, 1}, http.MethodPut: {2, 0}, http.MethodDelete: {2, 0},
		} {
			runs, keyed = 0, 0
			for range 2 {
				r := httptest.NewRequestWithContext(t.Context(), method, "/orders/7", http.NoBody)
				r.Header.Set("Idempotency-Key", method)
				handler.ServeHTTP(httptest.NewRecorder(), r)
			}
			equal(t, method+": runs, and those with a downstream key", [2]int{runs, keyed}, want)
		}
	})
}

func TestAKeyIsListedOnceItsServiceHasForgottenIt(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.pass(-22 * time.Hour)
		is(t, fails(t, w.returning("", errTimeout), "k"), errTimeout)
		equal(t, "fence", w.doubts(t)["k"].Fence, 1)
	})
}

func TestAnInputThatJSONLosesPartOfIsRefused(t *testing.T) {
	type money struct{ cents int }
	onBoth(t, func(t *testing.T, w *world) {
		c := once.Call[money, int]{Store: w.store, Name: "pay", Do: func(_ context.Context, _ once.Key, m money) (int, error) {
			w.runs.Add(1)
			return m.cents, nil
		}}
		_, err := c.Once(t.Context(), "k", money{100})
		equal(t, fmt.Sprint(err, " names the field"), strings.Contains(fmt.Sprint(err), "money.cents"), true)
		equal(t, "runs", w.runs.Load(), 0)
	})
}

func TestAResultIsDeletedAtRetention(t *testing.T) {
	w := onFile(t)
	store := (*claims.Handle)(w.store).Store()
	gives(t, w.returning("secret", nil), "k", "secret")
	w.pass(72 * time.Hour)
	gives(t, w.returning("", nil), "a write lets the file delete", "")
	r, err := store.Read(t.Context(), claims.Key{Space: claims.NewSpace("once", "", "pay", ""), ID: "k"})
	is(t, err, nil)
	_, err = claims.Content(t.Context(), store, r)
	is(t, err, claims.ErrPayloadGone)
}

func (w *world) byDefault() once.Middleware {
	m := w.middleware()
	m.Options.KeyTTL = 0
	return m
}

func post(h http.Handler, header ...string) *httptest.ResponseRecorder {
	r, rec := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	r.Header = http.Header{"User": {"ann"}, "Idempotency-Key": {"k"}, "Accept-Encoding": header}
	h.ServeHTTP(rec, r)
	return rec
}

func TestMiddlewareReplaysA5xx(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		send := w.serving(t, w.byDefault(), nil)
		for range 2 {
			rec := send("POST /?502", "k", "down")
			equal(t, "response", fmt.Sprint(rec.Code, rec.Body), "502 down")
		}
		equal(t, "runs", w.runs.Load(), 1)
	})
}

func TestMiddlewareStoresNoSuccessForAHandlerThatGaveUp(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h, err := w.byDefault().Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			w.runs.Add(1)
			<-r.Context().Done()
		}))
		is(t, err, nil)
		ended := make(chan struct{})
		limited := http.TimeoutHandler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			defer close(ended)
			h.ServeHTTP(rw, r)
		}), 2*time.Second, "")
		equal(t, "the first is a success", post(limited).Code < 500, false)
		<-ended
		refused(t, post(h), 500)
		equal(t, "runs", w.runs.Load(), 1)
		equal(t, "listed as a request", w.doubts(t)["k"].HTTP, true)
		notAResponse := once.Call[struct{}, map[string]int]{Store: w.store, Name: "api"}.For("ann")
		equal(t, "another result is refused", notAResponse.Resolve(t.Context(), "k", 1, map[string]int{"id": 1}) != nil, true)
	})
}

func TestMiddlewareKnowsAMultipartBodyByItsParts(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		send := w.serving(t, w.byDefault(), nil)
		form := func(name, value string) int {
			var body strings.Builder
			parts := multipart.NewWriter(&body)
			is(t, parts.WriteField(name, value), nil)
			is(t, parts.Close(), nil)
			return send("POST /?201", "k", body.String(), "Content-Type", parts.FormDataContentType()).Code
		}
		equal(t, "statuses", [...]int{form("cents", "1"), form("cents", "1"), form("cents", "2"), form("euros", "1")}, [...]int{201, 201, 422, 422})
		equal(t, "runs", w.runs.Load(), 1)
	})
}

func TestMiddlewareReplaysInACodingThatTheRetryAccepts(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zip, "paid")
	is(t, zip.Close(), nil)
	onBoth(t, func(t *testing.T, w *world) {
		h, err := w.byDefault().Wrap(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
			_, _ = rw.Write(packed.Bytes())
		}))
		is(t, err, nil)
		post(h, "br, gzip")
		for accept, want := range map[string]string{"": "paid", "br": "paid", "gzip;q=0": "paid", "br, GZIP;q=0.5": "gzip" + packed.String()} {
			rec := post(h, accept)
			equal(t, accept, rec.Header().Get("Content-Encoding")+rec.Body.String(), want)
		}
	})
}

// putUnowned puts in a record as release 334ba21 wrote it: with no owner, and not listed.
func (w *world) putUnowned(t *testing.T, name, caller, key string, r claims.Record) {
	r.Key, r.Version, r.Fence, r.Run = claims.Key{Space: claims.NewSpace("once", "", name, caller), ID: key}, 1, 1, "old"
	is(t, (*claims.Handle)(w.store).Store().Claim(t.Context(), claims.Write{Record: r}), nil)
}

func TestADoubtWithNoOwnerIsListedOnceACallMeetsIt(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		digest, err := task.DigestJSON([]byte(`"in"`))
		is(t, err, nil)
		w.putUnowned(t, "pay", "", "k", claims.Record{State: claims.InProgress, Digest: digest, Unsure: true, LeaseUntil: 1})
		w.putUnowned(t, "outbox", "", "message", claims.Record{State: claims.InProgress, Unsure: true, Data: []byte("hello")})
		equal(t, "a message is a doubt", w.doubts(t)["message"].Key, "")
		_, found := w.doubts(t)["k"]
		equal(t, "found before a call", found, w.client == nil)
		doubt := as[*once.InDoubtError](t, fails(t, w.returning("again", nil), "k"))
		equal(t, "doubt", w.doubts(t)["k"], once.Doubt{InDoubtError: *doubt})
		equal(t, "its call", doubt.Name, "pay")
	})
}

func TestRecordsThatKnowTheirInputLessWellStillReplay(t *testing.T) {
	type money struct{ cents int }
	onBoth(t, func(t *testing.T, w *world) {
		digest, err := task.DigestJSON([]byte(`{}`))
		is(t, err, nil)
		w.putUnowned(t, "pay", "", "k", claims.Record{State: claims.Completed, Digest: digest, Data: []byte("7")})
		got, err := once.Call[money, int]{Store: w.store, Name: "pay", Do: func(_ context.Context, _ once.Key, m money) (int, error) {
			return m.cents, nil
		}}.Once(t.Context(), "k", money{100})
		is(t, err, nil)
		equal(t, "result", got, 7)

		const body = "--b\r\n\r\nx\r\n--b--\r\n"
		digest = sha256.Sum256(fmt.Appendf(nil, `POST "/" bytes %x`, task.Digest(sha256.Sum256([]byte(body)))))
		w.putUnowned(t, "api", "ann", "k", claims.Record{State: claims.Completed, Digest: digest, Data: []byte(`{"status":201}`)})
		equal(t, "status", w.serving(t, w.byDefault(), nil)("POST /", "k", body, "Content-Type", "multipart/mixed; boundary=b").Code, 201)
	})
}
