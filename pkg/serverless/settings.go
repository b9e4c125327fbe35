package serverless

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// deployment reads what the function's table is to remember.
func (e *environment) deployment(table string, p task.Policy) task.Deployment {
	d := task.Deployment{Namespace: getenv("ONCEWARD_NAMESPACE"), Name: getenv("ONCEWARD_STACK"), Table: table, Tombstone: p.Tombstone}
	// A restored table can take the name of one that was deleted, but never its stream.
	if stream := getenv("ONCEWARD_RESTORED_STREAM"); stream != "" {
		d.Table, d.Restored = table+"/"+stream, true
	}
	return d
}

// untilDone returns a function that calls f, one caller at a time, until f has once succeeded.
func untilDone(f func(context.Context) error) func(context.Context) error {
	var mu sync.Mutex
	done := false
	return func(ctx context.Context) (err error) {
		mu.Lock()
		defer mu.Unlock()
		if !done {
			err = f(ctx)
			done = err == nil
		}
		return err
	}
}

// settled admits nobody until the process has held its configuration against the table's settings. It writes them
// only for a caller with good credentials, so a stack whose Auth is corrected before its first caller has nothing to undo.
type settled struct {
	api.Authenticator
	store      *store.Store
	deployment task.Deployment
	readOnly   bool

	mu   sync.Mutex
	done bool
}

func (s *settled) Caller(r *http.Request) (string, error) {
	s.mu.Lock()
	if s.done {
		s.mu.Unlock()
		return s.Authenticator.Caller(r)
	}
	defer s.mu.Unlock()

	// Checking credentials may take a request too, and a cold start need not wait for the two in turn.
	ctx, cancel := context.WithCancel(r.Context())
	var read sync.WaitGroup
	defer read.Wait()
	defer cancel()
	var stored task.Settings
	var readErr error
	read.Go(func() { stored, _, readErr = s.store.Settings(ctx) })
	caller, err := s.Authenticator.Caller(r)
	if err != nil {
		return "", err
	}
	if read.Wait(); readErr != nil {
		return "", readErr
	}

	d := s.deployment
	d.Auth = strings.TrimSpace(string(s.Scheme().Kind) + " " + s.Scheme().Issuer)
	settings, err := stored.Adopt(d, s.store.Time())
	if err == nil && !s.readOnly && (settings != stored || stored.Namespace == "") {
		settings, err = s.store.Adopt(ctx, d)
	}
	if err != nil {
		return "", err
	}
	settings.Apply(&s.store.Policy)
	s.done = true
	return caller, nil
}
