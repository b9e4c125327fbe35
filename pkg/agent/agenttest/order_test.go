package agenttest_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

// buyer gets quotes at once and buys from the first. Left to the scheduler, that is always a, live and in a replay.
func buyer(w *world, recorded bool) agent.Func {
	return func(ctx context.Context, t agent.Task) error {
		quotes, asked := make(chan string, 3), make(chan struct{})
		var wg sync.WaitGroup
		defer wg.Wait()
		for _, shop := range []string{"a", "b", "c"} {
			wg.Go(func() {
				if shop != "a" {
					<-asked
					time.Sleep(time.Millisecond)
				} else {
					close(asked)
				}
				_, _ = agent.Record(ctx, "quote/"+shop, func(context.Context) (int, error) { return 5, nil })
				quotes <- shop
			})
		}
		first := <-quotes
		if recorded {
			var err error
			if first, err = agent.Record(ctx, "choice", func(context.Context) (string, error) { return first, nil }); err != nil {
				return err
			}
		}
		return once(w.pay(), "buy/"+first)(ctx, t)
	}
}

func TestBuyingFromTheFirstQuoteIsCaught(t *testing.T) {
	build := func(w *world) agent.Func { return buyer(w, false) }
	report, err := agenttest.Explore(t.Context(), scenario(build))
	wantProblem(t, report, err, agenttest.TwoKeys, []string{`one run called effect "buy/`, `a later one called effect "buy/`, "which goroutine finishes first"})
}

func TestEachOrderReallyComesAbout(t *testing.T) {
	var trials [][]string
	report := agenttest.Prove(t, scenario(func(w *world) agent.Func {
		var seen []string
		w.Cleanup(func() { trials = append(trials, seen) })
		read := func(name string) agent.Func {
			return func(ctx context.Context, _ agent.Task) error {
				_, err := agent.RecordFor(ctx, "tool", name, func(context.Context, string) (int, error) { return 1, nil })
				w.mu.Lock()
				defer w.mu.Unlock()
				seen = append(seen, name)
				return err
			}
		}
		return func(ctx context.Context, t agent.Task) error { return together(ctx, t, read("a"), read("b")) }
	}))
	var got []string
	for _, seen := range trials[len(trials)-4:] {
		got = append(got, strings.Join(seen, ""))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"abba", "abba", "baab", "baab"}) {
		t.Errorf("the orders were %q in %q", got, report.Trials[len(report.Trials)-4:])
	}
}

func TestRightConcurrentAgentsPassInEveryOrder(t *testing.T) {
	chunk := func(text string) agent.Func {
		return func(ctx context.Context, _ agent.Task) error {
			return agent.ArtifactChunk(ctx, "log", false, agent.Text(text))
		}
	}
	dawdle := func(context.Context, agent.Task) error {
		time.Sleep(30 * time.Millisecond)
		return nil
	}
	all := func(branches ...agent.Func) agent.Func {
		return func(ctx context.Context, t agent.Task) error { return together(ctx, t, branches...) }
	}
	for name, build := range map[string]func(*world) agent.Func{
		"the choice is recorded": func(w *world) agent.Func { return inTurn(buyer(w, true), askOnce) },
		"a chunk after each effect": func(w *world) agent.Func {
			return all(inTurn(receipt(w.pay(), "a"), chunk("a")), inTurn(receipt(w.mail(), "b"), chunk("b")))
		},
		"one effect called twice at once": func(w *world) agent.Func { return all(once(w.mail(), "mail"), once(w.mail(), "mail")) },
		"a goroutine that is slow to reach its recorded step": func(w *world) agent.Func {
			return all(inTurn(dawdle, receipt(w.pay(), "a")), inTurn(sleep, receipt(w.pay(), "b")))
		},
		"a slow goroutine beside a new effect": func(w *world) agent.Func {
			runs := 0
			return func(ctx context.Context, t agent.Task) error {
				w.mu.Lock()
				runs++
				a, b := receipt(w.pay(), "a"), receipt(w.pay(), "b")
				if runs == 1 {
					b = inTurn(dawdle, b)
				} else {
					a = inTurn(dawdle, a)
				}
				w.mu.Unlock()
				return together(ctx, t, a, b)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			agenttest.Prove(t, scenario(build, agenttest.Reply("ok", "yes")))
		})
	}
}
