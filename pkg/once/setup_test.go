package once_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/once"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// world is a store, a clock that tests can move forward, and a count of runs.
type world struct {
	store  *once.Store
	client *dynamodb.Client
	table  string
	tap    storetest.Tap
	skew   atomic.Int64
	runs   atomic.Int32
}

func onDynamoDB(t testing.TB) *world {
	w := &world{client: storetest.Client(t), table: storetest.TableName(t)}
	is(t, once.CreateTable(t.Context(), w.client, w.table), nil)
	w.store = once.DynamoDB(storetest.Client(t, w.tap.Install), w.table)
	return w
}

func onFile(t testing.TB) *world {
	store, err := once.Open(filepath.Join(t.TempDir(), "once.db"))
	is(t, err, nil)
	t.Cleanup(func() { _ = store.Close() })
	return &world{store: store}
}

func onBoth(t *testing.T, test func(*testing.T, *world)) {
	t.Run("dynamodb", func(t *testing.T) { test(t, onDynamoDB(t)) })
	t.Run("file", func(t *testing.T) { test(t, onFile(t)) })
}

func (w *world) now() time.Time       { return time.Now().Add(time.Duration(w.skew.Load())) }
func (w *world) pass(d time.Duration) { w.skew.Add(int64(d)) }

type call = once.Call[string, string]

// returning is a call that counts its runs, to a service that remembers keys for a day.
func (w *world) returning(out string, err error) call {
	return call{Store: w.store, Name: "pay", Options: once.Options{Now: w.now, KeyTTL: 24 * time.Hour}, Do: func(context.Context, once.Key, string) (string, error) {
		w.runs.Add(1)
		return out, err
	}}
}

// freeze starts c on key "k" and stops it inside Do. Thaw lets it end and returns its outcome.
func freeze(t *testing.T, c call) (key once.Key, thaw func() (string, error)) {
	entered, release, do := make(chan once.Key), make(chan struct{}), c.Do
	c.Do = func(ctx context.Context, key once.Key, in string) (string, error) {
		entered <- key
		<-release
		return do(ctx, key, in)
	}
	var out string
	var err error
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(entered)
		out, err = c.Once(t.Context(), "k", "in")
	})
	thaw = sync.OnceValues(func() (string, error) {
		close(release)
		wg.Wait()
		return out, err
	})
	t.Cleanup(func() { _, _ = thaw() })
	return <-entered, thaw
}

func gives(t *testing.T, c call, key, want string) {
	t.Helper()
	if got, err := c.Once(t.Context(), key, "in"); got != want || err != nil {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}

func fails(t *testing.T, c call, key string) error {
	t.Helper()
	got, err := c.Once(t.Context(), key, "in")
	if err == nil {
		t.Fatalf("got %.40q, want an error", got)
	}
	return err
}

func is(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, e)
	}
	return e
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
