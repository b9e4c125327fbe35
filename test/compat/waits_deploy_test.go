package compat

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/agent"
)

func TestStoredWaitsFitTheAgentThatMadeThem(t *testing.T) {
	inBubble(t, waitsDir, "new", func(d *deployment) {
		w := loadWaits(d)
		for _, s := range waits {
			want := step.Fits
			if slices.Contains([]string{"executor-crashed", "leased", "leased/forgotten"}, s.id) {
				want = step.Undecided // their runs died, and had stored no intents
			}
			equal(w.t, s.id, w.Engine.Check(w.t.Context(), w.load(s.id)).Fit, want)
		}
		equal(w.t, "calls to the outside", w.calls, nil)
	})
}

func TestACancelNamesAKeyedEffectThatWasStoredWithNoIntent(t *testing.T) {
	inBubble(t, waitsDir, "new", func(d *deployment) {
		w := loadWaits(d)
		for _, id := range []string{"backoff", "forgotten"} {
			_, err := w.Service.Cancel(w.t.Context(), key(id))
			must(w.t, err)
			equal(w.t, id, w.load(id).Effects(), &task.Effects{Happened: []string{"pay"}, InDoubt: []string{"notify"}, Delegated: []string{}})
			report, err := operator.Direct{Store: w.Store, Namespace: "test"}.Show(w.t.Context(), operator.Ref{Caller: caller, ID: id})
			must(w.t, err)
			equal(w.t, id+"'s key", report.Parked.Key, step.Key("test", key(id), "notify"))
		}
	})
}

func TestARenamedEffectThatWasSentWithNoIntentKeepsItsKey(t *testing.T) {
	inBubble(t, waitsDir, "new", func(d *deployment) {
		w, stories := loadWaits(d), []string{"backoff", "leased"}
		w.Engine.Agent.Changes = []agent.Change{agent.Renamed("notify", "tell")}
		w.Engine.Agent.Run = func(ctx context.Context, t agent.Task) error {
			if _, err := w.send(ctx, t.ID, "pay"); err != nil {
				return err
			}
			_, err := w.send(ctx, t.ID, "tell")
			return err
		}
		time.Sleep(2 * time.Minute)
		for _, id := range stories {
			must(w.t, w.Engine.Wake(w.t.Context(), key(id)))
			equal(w.t, id, describe(w.load(id)), "completed")
		}
		equal(w.t, "calls", len(w.calls), len(stories))
		for _, call := range w.calls {
			if !slices.Contains(readLines(w.t, filepath.Join(waitsDir, "calls.txt")), strings.Replace(call, "tell", "notify", 1)) {
				w.t.Errorf("another key than the writer's: %s", call)
			}
		}
	})
}
