package agenttest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

func together(ctx context.Context, t agent.Task, branches ...agent.Func) error {
	errs := make([]error, len(branches))
	var wg sync.WaitGroup
	for i, branch := range branches {
		wg.Go(func() { errs[i] = branch(ctx, t) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func inTurn(parts ...agent.Func) agent.Func {
	return func(ctx context.Context, t agent.Task) error {
		for _, part := range parts {
			if err := part(ctx, t); err != nil {
				return err
			}
		}
		return nil
	}
}

// receipt carries out an effect on its own name, and emits the result.
func receipt(e effect, name string) agent.Func {
	return func(ctx context.Context, _ agent.Task) error {
		id, err := e.Once(ctx, name, name)
		if err != nil {
			return err
		}
		return agent.Artifact(ctx, name, agent.Text(id))
	}
}

func sleep(ctx context.Context, _ agent.Task) error { return agent.Sleep(ctx, "wait", 30*24*time.Hour) }

// nag asks until the answer is yes.
func nag(ctx context.Context, _ agent.Task) error {
	for {
		answer, err := agent.Ask(ctx, "approval", time.Hour, agent.Text("Pay?"))
		if f, ok := errors.AsType[*agent.Failure](err); ok && f.Code == agent.CodeTimeout {
			err = agent.ArtifactChunk(ctx, "reminders", false, agent.Text("reminded"))
		}
		if err != nil || answer.Text() == "yes" {
			return err
		}
	}
}

var nagged = []agenttest.Answer{agenttest.Reply("approval", "what?"), {Question: "approval"}, agenttest.Reply("", "yes")}

func TestRightAgentsPass(t *testing.T) {
	for name, build := range map[string]func(*world) agent.Func{
		"every kind of effect": func(w *world) agent.Func {
			return inTurn(receipt(w.pay(), "a"), receipt(w.mail(), "b"), receipt(w.reconciled(w.mail()), "c"), receipt(w.reconciled(w.pay()), "d"))
		},
		"questions, a timeout and a sleep past the key's life": func(w *world) agent.Func {
			return inTurn(receipt(w.pay(), "deposit"), nag, sleep, receipt(w.pay(), "rest"))
		},
		"concurrent steps and a pause among them": func(w *world) agent.Func {
			return func(ctx context.Context, t agent.Task) error {
				return together(ctx, t, inTurn(receipt(w.pay(), "a"), receipt(w.mail(), "b")),
					receipt(w.reconciled(w.mail()), "c"), inTurn(receipt(w.mail(), "d"), sleep, receipt(w.pay(), "e")))
			}
		},
		"a loop whose names, length and end come from records": func(w *world) agent.Func {
			return func(ctx context.Context, t agent.Task) error {
				for turn := 0; ; turn++ {
					plan, err := agent.Record(ctx, "model", random)
					switch {
					case err != nil:
						return err
					case turn > 0 && plan < "G":
						return agent.Reject(plan)
					case turn == 3:
						return nil
					}
					if err := agent.Progress(ctx, agent.Text(time.Now().String())); err != nil {
						return err
					}
					if err := receipt(w.pay(), "pay/"+plan)(ctx, t); err != nil {
						return err
					}
				}
			}
		},
		"a name called again with other input": func(w *world) agent.Func {
			return inTurn(once(w.pay(), "pay"), once(w.pay(), "pay"), func(ctx context.Context, _ agent.Task) error {
				_, err := w.pay().Once(ctx, "pay", "B-2")
				return err
			})
		},
		"a service that throttles and then refuses": func(*world) agent.Func {
			calls := 0
			return once(effect{Do: func(context.Context, agent.Key, string) (string, error) {
				if calls++; calls < 3 {
					return "", agent.Retry(errors.New("HTTP 429"), time.Hour)
				}
				return "", &agent.Failure{Code: "REFUSED", Message: "No."}
			}}, "mail")
		},
		"a lost reply and an operator": func(w *world) agent.Func {
			w.Operator(func(string) json.RawMessage { return json.RawMessage(`"found"`) })
			return receipt(effect{Do: func(ctx context.Context, key agent.Key, to string) (string, error) {
				_, _ = w.mail().Do(ctx, key, to)
				return "", errors.New("connection reset")
			}}, "mail")
		},
	} {
		t.Run(name, func(t *testing.T) {
			if report := agenttest.Prove(t, scenario(build, nagged...)); len(report.Trials) < 10 {
				t.Errorf("only these trials ran: %q", report.Trials)
			}
		})
	}
}

func TestEveryFaultStrikesAtEveryPoint(t *testing.T) {
	built, cleaned := 0, 0
	report := agenttest.Prove(t, scenario(func(w *world) agent.Func {
		built++
		w.Cleanup(func() { cleaned++ })
		return once(w.mail(), "mail")
	}))
	want := []string{"every message and run twice at once"}
	const do = `effect "mail"`
	for _, form := range []string{"killed %s %s", "frozen %s %s, woken after a rival finished"} {
		for _, what := range []string{"writing the claim", "writing the intent of " + do, do, "writing the outcome of " + do, "writing the task's end"} {
			want = append(want, fmt.Sprintf(form, "before", what), fmt.Sprintf(form, "after", what))
		}
	}
	want = append(want, "killed before "+do+", parked and redriven", "killed after "+do+", parked and redriven")
	if !slices.Equal(report.Trials, want) || built != len(want)+1 || cleaned != built {
		t.Errorf("built %d agents and cleaned up %d for the trials\n%q, want\n%q", built, cleaned, report.Trials, want)
	}
}

func TestAStaleRunReallyWakesAndARedriveReallyWaits(t *testing.T) {
	var late, redriven bool
	agenttest.Prove(t, scenario(func(w *world) agent.Func {
		start, finished := w.Now(), false
		w.Check(func(agenttest.Outcome) error {
			redriven = redriven || w.Now().Sub(start) > 24*time.Hour
			return nil
		})
		pay := w.pay()
		pay.Do = func(ctx context.Context, key agent.Key, order string) (string, error) {
			late = late || (finished && w.Now().Sub(start) >= time.Minute)
			return w.pay().Do(ctx, key, order)
		}
		return inTurn(once(pay, "pay"), func(context.Context, agent.Task) error {
			finished = true
			return nil
		})
	}))
	if !late || !redriven {
		t.Errorf("a payment came after the task's end: %t; a task outlasted its key: %t", late, redriven)
	}
}

func TestSameReplacesTheComparison(t *testing.T) {
	s := scenario(func(w *world) agent.Func {
		return func(ctx context.Context, _ agent.Task) error { return agent.Artifact(ctx, "id", agent.Text(w.ID())) }
	})
	s.Same = func(baseline, got agenttest.Outcome) bool { return baseline.State == got.State }
	agenttest.Prove(t, s)
	s.Same = func(agenttest.Outcome, agenttest.Outcome) bool { return false }
	if report, err := agenttest.Explore(t.Context(), s); err != nil || len(report.Problems) != 1 {
		t.Errorf("got %v and the error %v", report.Problems, err)
	}
}

func TestRun(t *testing.T) {
	build := func(w *world) agent.Func { return inTurn(nag, sleep, once(w.pay(), "pay")) }
	got := agenttest.Run(t, scenario(build, nagged...))
	if got.String() != `completed, artifact "reminders" "reminded"` || len(got.Said) != 3 || !slices.Equal(got.Effects, []string{"pay"}) {
		t.Errorf("got %+v", got)
	}
	got = agenttest.Run(t, scenario(func(*world) agent.Func {
		return func(ctx context.Context, t agent.Task) error {
			_, err := agent.Ask(ctx, "approval", 0, agent.Text("Pay "+t.Message.Text()+"?"))
			return err
		}
	}))
	if got.State != agent.InputRequired || got.Message.Text() != "Pay A-1?" {
		t.Errorf("got %+v", got)
	}
	got = agenttest.Run(t, scenario(func(*world) agent.Func {
		return func(context.Context, agent.Task) error { return errors.New("down") }
	}))
	if got.Parked != "ATTEMPTS_EXHAUSTED" || len(got.Faults) != 20 || got.Faults[0] != "down" {
		t.Errorf("got %+v", got)
	}
}

func TestTheOutcomeHasWhatACallerLearns(t *testing.T) {
	got := agenttest.Run(t, scenario(func(w *world) agent.Func {
		return inTurn(once(w.pay(), "pay"), func(context.Context, agent.Task) error { return &agent.Failure{Message: "Out of stock."} })
	}))
	if got.State != agent.Failed || !slices.Equal(got.Happened, []string{"pay"}) || len(got.InDoubt) > 0 {
		t.Errorf("got %#v", got)
	}
	got = agenttest.Run(t, scenario(func(*world) agent.Func {
		return once(effect{Do: func(context.Context, agent.Key, string) (string, error) { return "", errors.New("HTTP 504") }}, "mail")
	}))
	if got.Parked != "EFFECT_IN_DOUBT" || got.ParkedAt != "mail" {
		t.Errorf("got %#v", got)
	}
}

func TestACrashLosesTheSameHoweverSlowTheAgentIs(t *testing.T) {
	var sent []int
	build := func(slowTrial int) func(*world) agent.Func {
		return func(w *world) agent.Func {
			trial := len(sent)
			sent = append(sent, 0)
			return inTurn(once(effect{KeyTTL: time.Hour, Do: func(ctx context.Context, key agent.Key, order string) (string, error) {
				w.mu.Lock()
				sent[trial]++
				w.mu.Unlock()
				return w.pay().Do(ctx, key, order)
			}}, "pay"), func(context.Context, agent.Task) error {
				if trial == slowTrial {
					time.Sleep(300 * time.Millisecond)
				}
				return nil
			})
		}
	}
	trial := 1 + slices.Index(agenttest.Prove(t, scenario(build(-1))).Trials, "killed before writing the task's end")
	quick := sent[trial]
	sent = nil
	if agenttest.Prove(t, scenario(build(trial))); quick != 2 || sent[trial] != 2 {
		t.Errorf("the quick agent sent its key %d times and the slow one %d, want 2", quick, sent[trial])
	}
}
