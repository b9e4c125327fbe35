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

// settled admits nobody until the process has held its configuration against the table's settings. It asks the table
// only for a caller with good credentials, so a stack whose Auth is corrected before its first caller has nothing to undo.
type settled struct {
	api.Authenticator
	settle func(context.Context) error
}

func newSettled(a api.Authenticator, s *store.Store, d task.Deployment, readOnly bool) settled {
	return settled{a, untilDone(func(ctx context.Context) (err error) {
		d.Auth = strings.TrimSpace(string(a.Scheme().Kind) + " " + a.Scheme().Issuer)
		var settings task.Settings
		if !readOnly {
			settings, err = s.Adopt(ctx, d)
		} else if settings, _, err = s.Settings(ctx); err == nil {
			settings, err = settings.Adopt(d, s.Time())
		}
		if err == nil {
			settings.Apply(&s.Policy)
		}
		return err
	})}
}

func (s settled) Caller(r *http.Request) (string, error) {
	caller, err := s.Authenticator.Caller(r)
	if err == nil {
		err = s.settle(r.Context())
	}
	return caller, err
}
