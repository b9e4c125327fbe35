package claims_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/store/embedded"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(space, id string) claims.Write {
	return claims.Write{Record: claims.Record{
		Key: claims.Key{Space: claims.NewSpace(space), ID: id}, Version: 1, Fence: 1, Run: rand.Text(), State: claims.InProgress,
	}}
}

func openFile(t *testing.T, path string) claims.Store {
	s, err := embedded.OpenClaims(path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestContract(t *testing.T) {
	client, bare, stack := storetest.Client(t), storetest.TableName(t), storetest.TableName(t)
	must(t, ddb.CreateTable(t.Context(), client, ddb.BareTable(bare)))
	must(t, ddb.CreateTable(t.Context(), client, ddb.TaskTable(stack)))
	must(t, ddb.CreateTable(t.Context(), client, ddb.BareTable(stack)))
	for name, s := range map[string]claims.Store{
		"file": openFile(t, filepath.Join(t.TempDir(), "db")), "bare table": ddb.NewClaims(client, bare), "stack table": ddb.NewClaims(client, stack),
	} {
		for rule, test := range map[string]func(*testing.T, claims.Store){
			"one claim wins": oneClaimWins, "commit compares": commitCompares, "content": content, "unfinished": unfinished, "limits": limits,
		} {
			t.Run(name+"/"+rule, func(t *testing.T) { test(t, s) })
		}
	}
}

func oneClaimWins(t *testing.T, s claims.Store) {
	var wins atomic.Int32
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() {
			err := s.Claim(t.Context(), write("race", "k"))
			if c, ok := errors.AsType[*claims.Conflict](err); err == nil {
				wins.Add(1)
			} else if !ok || c.Current.Version != 1 {
				t.Errorf("a loser got %v", err)
			}
		})
	}
	wg.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d claims won", wins.Load())
	}
	must(t, s.Claim(t.Context(), write("another space", "k")))
}

func commitCompares(t *testing.T, s claims.Store) {
	first, next := write("commit", "k#é"), write("commit", "k#é")
	next.Record.Version, next.Record.Data, next.Record.Digest, next.Record.Unsure = 2, []byte("x"), task.Digest{7}, true
	if err := s.Commit(t.Context(), first.Record, next); !errors.Is(err, claims.ErrNotFound) {
		t.Fatalf("commit with no record: %v", err)
	}
	must(t, s.Claim(t.Context(), first))
	otherVersion := first.Record
	otherVersion.Version = 5
	for _, prev := range []claims.Record{otherVersion, write("commit", "k#é").Record} {
		if c, ok := errors.AsType[*claims.Conflict](s.Commit(t.Context(), prev, next)); !ok || !reflect.DeepEqual(c.Current, first.Record) {
			t.Fatalf("a stale commit got %+v", c)
		}
	}
	must(t, s.Commit(t.Context(), first.Record, next))
	if got, err := s.Read(t.Context(), next.Record.Key); err != nil || !reflect.DeepEqual(got, next.Record) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func content(t *testing.T, s claims.Store) {
	for _, size := range []int{0, claims.MaxInlineBytes, claims.MaxInlineBytes + 1, claims.MaxPayloadBytes} {
		data, w := make([]byte, size), write("content", rand.Text())
		_, _ = rand.Read(data)
		w.Attach(data, false, 0)
		must(t, s.Claim(t.Context(), w))
		r, err := s.Read(t.Context(), w.Record.Key)
		must(t, err)
		if got, err := claims.Content(t.Context(), s, r); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
	r := write("content", "gone").Record
	r.Payload = claims.PayloadRef{ID: "x", Size: 1}
	if _, err := s.Payload(t.Context(), r); !errors.Is(err, claims.ErrPayloadGone) {
		t.Errorf("a missing payload: %v", err)
	}
}

func unfinished(t *testing.T, s claims.Store) {
	for _, id := range []string{"c", "ab", "done", "a"} {
		w := write("outbox", id)
		w.Listing = claims.List
		must(t, s.Claim(t.Context(), w))
		if id == "done" {
			w.Listing = claims.Unlist
			must(t, s.Commit(t.Context(), w.Record, w))
			w.Listing = claims.List
			if s.Claim(t.Context(), w) == nil {
				t.Fatal("a second claim won")
			}
		}
	}
	must(t, s.Claim(t.Context(), write("outbox", "never listed")))
	for after, want := range map[string][]string{"": {"a", "ab"}, "a": {"ab", "c"}, "ab": {"c"}, "c": nil} {
		if got, err := s.Unfinished(t.Context(), claims.NewSpace("outbox"), after, 2); err != nil || !slices.Equal(got, want) {
			t.Errorf("after %q: %v, %v; want %v", after, got, err, want)
		}
	}
}

func limits(t *testing.T, s claims.Store) {
	large := write("limits", "k")
	large.Attach(make([]byte, claims.MaxPayloadBytes+1), false, 0)
	for _, w := range []claims.Write{write("limits", ""), write("limits", "\xff"), large} {
		if err := s.Claim(t.Context(), w); !errors.Is(err, claims.ErrInvalid) {
			t.Errorf("key %q: %v", w.Record.Key.ID, err)
		}
	}
}

func TestFileSurvivesReopeningAndDeletesWhatIsOverdue(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "db"), task.At(time.Now())
	s, w := openFile(t, path), write("ttl", "k")
	w.Record.ForgetAt = now + 20
	w.Attach([]byte("secret"), true, now+10)
	must(t, s.Claim(t.Context(), w))
	must(t, s.Close())
	s = openFile(t, path)
	for _, step := range []struct {
		at              task.Time
		payload, record error
	}{{9, nil, nil}, {10, claims.ErrPayloadGone, nil}, {20, claims.ErrPayloadGone, claims.ErrNotFound}} {
		other := write("ttl", rand.Text())
		other.Now = now + step.at
		must(t, s.Claim(t.Context(), other))
		_, payload := s.Payload(t.Context(), w.Record)
		if _, record := s.Read(t.Context(), w.Record.Key); !errors.Is(payload, step.payload) || !errors.Is(record, step.record) {
			t.Errorf("at %d: payload %v, record %v", step.at, payload, record)
		}
	}
}
