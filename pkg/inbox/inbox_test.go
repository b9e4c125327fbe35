package inbox_test

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

func TestAnEventIsKnownByNameSenderTaskAndSeq(t *testing.T) {
	eachStore(t, func(t *testing.T, store *once.Store) {
		long, keys := strings.Repeat("é", 127), map[once.Key]bool{}
		for _, name := range []string{"", "audit"} {
			r := newReceiver(t, inbox.Config{Store: store, Name: name, Senders: []inbox.Sender{
				{Name: "billing", Secrets: []string{secret}}, {Name: "support", Secrets: []string{secretOf("support")}},
			}})
			for _, status := range []int{handled, duplicate} {
				for _, body := range []string{working("t", 1), working("t", 11), working("t1", 1), working("t/1", 1), working(long+"a", 1), working(long+"b", 1)} {
					r.want(status, signed(secret, body))
					r.want(status, signed(secretOf("support"), body))
				}
			}
			for i, e := range r.wantCalls(12) {
				if keys[e.Key] = true; e.Sender != []string{"billing", "support"}[i%2] {
					t.Errorf("event %d is from %q", i, e.Sender)
				}
			}
		}
		if len(keys) != 24 {
			t.Errorf("24 events have %d keys", len(keys))
		}
	})
}

// A change of this key would have every deployed inbox handle its events again.
func TestTheKeyIsKeptForGood(t *testing.T) {
	r := newReceiver(t, inbox.Config{Store: fileStore(t)})
	r.want(handled, signed(secret, working("t-1", 1)))
	if got := r.wantCalls(1)[0].Key; got != "ow_bce75a6ed93440f7a8ddce8ab7f16809" {
		t.Errorf("got %s", got)
	}
}

func TestUnsignedHeadersDoNotMakeAnEventNew(t *testing.T) {
	r := newReceiver(t, inbox.Config{Store: fileStore(t)})
	r.want(handled, with(signed(secret, working("t-1", 1)), "Onceward-Sequence: 2"))
	r.want(duplicate, with(signed(secret, working("t-1", 1)), "Onceward-Sequence: 3"))
	r.want(handled, signed(secret, working("t-1", 2)))
}

func TestAnEventIsMarkedOnlyAfterSuccess(t *testing.T) {
	eachStore(t, func(t *testing.T, store *once.Store) {
		failures := []func(context.Context) error{
			func(context.Context) error { return errors.New("hush") },
			func(context.Context) error { return &once.Failure{Code: "hush"} },
			func(context.Context) error { return once.ErrExpired },
			func(context.Context) error { panic("hush") },
			func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		}
		calls := 0
		r := newReceiver(t, inbox.Config{Store: store, Timeout: 10 * time.Millisecond, Handle: func(ctx context.Context, _ inbox.Event) error {
			if calls++; calls <= len(failures) {
				return failures[calls-1](ctx)
			}
			return nil
		}})
		for range failures {
			if w := r.want(http.StatusInternalServerError, signed(secret, working("t-1", 1))); strings.Contains(w.Body.String(), "hush") {
				t.Errorf("the sender saw %s", w.Body)
			}
		}
		r.want(handled, signed(secret, working("t-1", 1)))
		r.want(duplicate, signed(secret, working("t-1", 1)))
		if events := r.wantCalls(len(failures) + 1); events[0].Key != events[len(failures)].Key {
			t.Error("a retry had another key")
		}
	})
}

func TestRacingDuplicatesOnTwoReplicasAreHandledOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, store *once.Store) {
		var calls, fresh atomic.Int64
		c := inbox.Config{Store: store, Handle: func(context.Context, inbox.Event) error { calls.Add(1); return nil }}
		replicas := []*receiver{newReceiver(t, c), newReceiver(t, c)}
		var racers sync.WaitGroup
		for i := range 20 {
			racers.Go(func() {
				status := http.StatusServiceUnavailable
				for try := 0; status == http.StatusServiceUnavailable && try < 10; try++ {
					status = replicas[i%2].answer(signed(secret, working("t-1", 1))).Code
				}
				if status == handled {
					fresh.Add(1)
				} else if status != duplicate {
					t.Errorf("got %d", status)
				}
			})
		}
		racers.Wait()
		if calls.Load() != 1 || fresh.Load() != 1 {
			t.Errorf("%d calls, %d answered as handled", calls.Load(), fresh.Load())
		}
	})
}

// Success for the duplicate would let the task's next event overtake the one under way.
func TestASlowCallOutlastsItsSenderAndItsDuplicateIsNotAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		r := newReceiver(t, inbox.Config{Store: fileStore(t), Handle: func(ctx context.Context, _ inbox.Event) error {
			<-release
			return ctx.Err()
		}})
		connection, hangUp := context.WithCancel(t.Context())
		var first sync.WaitGroup
		first.Go(func() { r.want(handled, signed(secret, working("t-1", 1)).WithContext(connection)) })
		synctest.Wait()
		hangUp()
		time.Sleep(3 * time.Minute) // three leases
		if w := r.want(http.StatusServiceUnavailable, signed(secret, working("t-1", 1))); w.Header().Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		close(release)
		first.Wait()
		r.want(duplicate, signed(secret, working("t-1", 1)))
		r.wantCalls(1)
	})
}

func TestMarksAndRetriesOutlastARestartAndMonths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "inbox.db")
		for restarts, want := range [][2]int{{handled, http.StatusInternalServerError}, {duplicate, handled}} {
			store, err := once.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			r := newReceiver(t, inbox.Config{Store: store, Handle: func(_ context.Context, e inbox.Event) error {
				if e.Seq == 2 && restarts == 0 {
					return errors.New("down")
				}
				return nil
			}})
			r.want(want[0], signed(secret, working("t-1", 1)))
			r.want(want[1], signed(secret, working("t-1", 2)))
			if err := store.Close(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(360 * 24 * time.Hour)
		}
	})
}

func TestAStoreFaultLosesNoEvent(t *testing.T) {
	var tap storetest.Tap
	r := newReceiver(t, inbox.Config{Store: tableStore(t, tap.Install)})
	tap.Inject(func(storetest.Request) storetest.Fault { return storetest.Fail("AccessDeniedException") })
	if w := r.want(http.StatusServiceUnavailable, signed(secret, working("t-1", 1))); strings.Contains(w.Body.String(), "Exception") {
		t.Errorf("the sender saw %s", w.Body)
	}
	r.wantCalls(0)

	// The claim, and then the mark, loses its reply.
	for seq := 1; seq <= 2; seq++ {
		writes := 0
		tap.Inject(storetest.Once(func(storetest.Request) bool { writes++; return writes == seq }, storetest.LoseReply()))
		r.want(handled, signed(secret, working("t-1", seq)))
		r.want(duplicate, signed(secret, working("t-1", seq)))
		r.wantCalls(seq)
	}
}

// To the store this is a crash between Handle and the mark.
func TestAnUnmarkedEventIsHandledAgainUnderTheSameKey(t *testing.T) {
	var tap storetest.Tap
	store := tableStore(t, tap.Install)
	dying := newReceiver(t, inbox.Config{Store: store, Lease: time.Second, Handle: func(context.Context, inbox.Event) error {
		tap.Inject(func(storetest.Request) storetest.Fault { return storetest.Fail("AccessDeniedException") })
		return nil
	}})
	dying.want(handled, signed(secret, working("t-1", 1)))
	tap.Inject(nil)
	// A refusal of the repeat neither marks the event nor leaves it in doubt.
	refusing := newReceiver(t, inbox.Config{Store: store, Handle: func(context.Context, inbox.Event) error {
		return &once.Failure{Code: "UNAUTHORIZED"}
	}})
	refusing.want(http.StatusInternalServerError, signed(secret, working("t-1", 1)))
	next := newReceiver(t, inbox.Config{Store: store})
	next.want(handled, signed(secret, working("t-1", 1)))
	if first, second := dying.wantCalls(1)[0].Key, next.wantCalls(1)[0].Key; first != second {
		t.Errorf("the keys are %s and %s", first, second)
	}
}

func TestRequestsToDynamoDB(t *testing.T) {
	var tap storetest.Tap
	r := newReceiver(t, inbox.Config{Store: tableStore(t, tap.Install)})
	for _, c := range []struct {
		secret           string
		status, requests int
	}{{secretOf("other"), http.StatusUnauthorized, 0}, {secret, handled, 2}, {secret, duplicate, 1}} {
		tap.Reset()
		if r.want(c.status, signed(c.secret, working("t-1", 1))); tap.Count() != c.requests {
			t.Errorf("%d took %d requests, want %d", c.status, tap.Count(), c.requests)
		}
	}
}
