package agenttest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

type version func(*world) agent.Func

func upgrade(v1, v2 version, changes ...agent.Change) agenttest.Scenario {
	return agenttest.Scenario{
		Message: []agent.Part{agent.Text("A-1")},
		Answers: slices.Repeat([]agenttest.Answer{{About: "laptop", Parts: []agent.Part{agent.Text("no")}}, agenttest.Reply("ok", "yes"), {About: "pencil", Parts: []agent.Part{agent.Text("yes")}}}, 2),
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			w := &world{Trial: trial, ids: map[agent.Key]string{}}
			trial.Replaces(agent.Agent{Run: v1(w)})
			return agent.Agent{Run: v2(w), Changes: changes}, nil
		},
	}
}

func paysAs(name string) version {
	return func(w *world) agent.Func { return inTurn(once(w.pay(), name), askOnce) }
}

func paysWith[I any](in I) version {
	return func(w *world) agent.Func {
		pay := agent.Effect[I, string]{KeyTTL: time.Hour, Do: func(ctx context.Context, key agent.Key, _ I) (string, error) {
			return w.pay().Do(ctx, key, "A-1")
		}}
		return inTurn(func(ctx context.Context, _ agent.Task) error {
			_, err := pay.Once(ctx, "pay", in)
			return err
		}, askOnce)
	}
}

func reads(names ...string) version {
	return func(*world) agent.Func {
		return inTurn(func(ctx context.Context, _ agent.Task) error {
			for _, name := range names {
				if _, err := agent.Record(ctx, name, random); err != nil {
					return err
				}
			}
			return nil
		}, askOnce)
	}
}

// approves buys each item that the caller agrees to, which is never the laptop.
func approves(items ...string) version {
	return func(w *world) agent.Func {
		w.Check(func(o agenttest.Outcome) error {
			if !slices.Equal(o.Effects, []string{"buy/pencil"}) {
				return fmt.Errorf("the effects are %q", o.Effects)
			}
			return nil
		})
		return func(ctx context.Context, _ agent.Task) error {
			for _, item := range items {
				answer, err := agent.Ask(ctx, "approval", 0, agent.Text("Buy a "+item+"?"))
				if err == nil && answer.Text() == "yes" {
					_, err = w.pay().Once(ctx, "buy/"+item, item)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
	}
}

func emit(name string) agent.Func {
	return func(ctx context.Context, _ agent.Task) error { return agent.Artifact(ctx, name, agent.Text(name)) }
}

func does(parts ...agent.Func) version { return func(*world) agent.Func { return inTurn(parts...) } }

func TestAChangeIsCaughtUntilItIsDeclared(t *testing.T) {
	type order struct{ ID string }
	type wider struct{ ID, Note string }
	type omitting struct {
		ID   string
		Note string `json:",omitzero"`
	}
	mailsFirst := func(w *world) agent.Func { return inTurn(once(w.mail(), "mail"), paysAs("pay")(w)) }
	paysLast := func(name string) version {
		return func(w *world) agent.Func { return inTurn(askOnce, once(w.pay(), name)) }
	}
	inChild := func(v version) version {
		return func(w *world) agent.Func { return family(oversee("job", agent.Peer{}, 0), v(w)) }
	}
	for name, c := range map[string]struct {
		wrong, right agenttest.Scenario
		kind         agenttest.ProblemKind
		says         []string
	}{
		"a renamed effect": {
			upgrade(paysAs("pay"), paysAs("pay-refund")), upgrade(paysAs("pay"), paysAs("pay-refund"), agent.Renamed("pay", "pay-refund")),
			agenttest.Diverged, []string{"REPLAY_DIVERGED", `agent.Renamed("pay", "pay-refund")`, "fakes_test.go:", "trial: new version deployed after writing the intent"},
		},
		"a renamed effect in a child": {
			upgrade(inChild(paysAs("a")), inChild(paysAs("b"))), upgrade(inChild(paysAs("a")), inChild(paysAs("b")), agent.Renamed("a", "b")),
			agenttest.Diverged, []string{`child "job" parks`, `agent.Renamed("a", "b")`},
		},
		"a renaming declared as a retirement": {
			upgrade(paysLast("a"), paysLast("b"), agent.Retired("a")), upgrade(paysLast("a"), paysLast("b"), agent.Renamed("a", "b")),
			agenttest.TwoKeys, []string{`"paid A-1" happened twice`, `agent.Renamed("a", "b")`},
		},
		"a new field in the input": {
			upgrade(paysWith(order{"A-1"}), paysWith(wider{ID: "A-1"})), upgrade(paysWith(order{"A-1"}), paysWith(omitting{ID: "A-1"})),
			agenttest.Diverged, []string{`{"ID":"A-1"}`, `{"ID":"A-1","Note":""}`, "omitzero", "deploy_test.go:"},
		},
		"a record in front of its namesake": {
			upgrade(reads("model"), reads("model", "model")), upgrade(reads("model"), reads("triage", "model")),
			agenttest.Diverged, []string{`record "model" (call 2)`, "a name of its own"},
		},
		"an effect in front": {
			upgrade(paysAs("pay"), mailsFirst), upgrade(paysAs("pay"), mailsFirst, agent.Added("mail")),
			agenttest.Diverged, []string{`agent.Added("mail")`},
		},
		"swapped questions": {
			upgrade(approves("pencil", "laptop"), approves("laptop", "pencil")),
			upgrade(approves("pencil", "laptop"), approves("laptop", "pencil"), agent.Retired("approval")),
			agenttest.Diverged, []string{`"tasks check" would report`, "other content", `agent.Retired("approval")`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := agenttest.Explore(t.Context(), c.wrong)
			wantProblem(t, report, err, c.kind, c.says)
			wantDeploys(t, agenttest.Prove(t, c.right))
		})
	}
}

func wantDeploys(t *testing.T, report agenttest.Report) {
	t.Helper()
	if !slices.ContainsFunc(report.Trials, func(name string) bool { return strings.HasPrefix(name, "new version deployed after writing the pause") }) {
		t.Errorf("no deploy at a pause among %q", report.Trials)
	}
}

func TestARemovedEffectMustBeRetired(t *testing.T) {
	v1 := func(w *world) agent.Func { return inTurn(once(w.mail(), "mail"), askOnce) }
	report, err := agenttest.Explore(t.Context(), upgrade(v1, does(askOnce)))
	wantProblem(t, report, err, agenttest.Diverged, []string{`agent.Retired("mail")`, "fakes_test.go:"})
	wantDeploys(t, agenttest.Prove(t, upgrade(v1, does(askOnce), agent.Retired("mail"))))
}

func TestASleepInFrontOfAnOpenEffectPutsItInDoubt(t *testing.T) {
	doubted := false
	forgetful := func(claimed time.Duration, first ...agent.Func) version {
		return func(w *world) agent.Func {
			w.Check(func(o agenttest.Outcome) error {
				doubted = doubted || strings.Contains(fmt.Sprint(o.Faults), "remembers keys for only") && len(first) > 0
				return nil
			})
			pay := effect{KeyTTL: claimed, Do: func(ctx context.Context, key agent.Key, order string) (string, error) {
				w.mu.Lock()
				if at, err := time.Parse(time.RFC3339, w.ids["at"]); err != nil || w.Now().Sub(at) > 24*time.Hour {
					w.ids = map[agent.Key]string{"at": w.Now().Format(time.RFC3339)}
				}
				w.mu.Unlock()
				return w.pay().Do(ctx, key, order)
			}}
			return inTurn(append(first, once(pay, "pay"), askOnce)...)
		}
	}
	wantDeploys(t, agenttest.Prove(t, upgrade(forgetful(24*time.Hour), forgetful(24*time.Hour, sleep))))
	if !doubted {
		t.Error("no trial put the payment in doubt")
	}
	report, err := agenttest.Explore(t.Context(), upgrade(forgetful(365*24*time.Hour), forgetful(365*24*time.Hour, sleep)))
	wantProblem(t, report, err, agenttest.RanTwice, []string{`"paid A-1" happened twice`})
}

func TestTheArtifactsAreThoseOfTheVersionThatEndsTheTask(t *testing.T) {
	v2 := func(w *world) agent.Func {
		w.Check(func(o agenttest.Outcome) error {
			if o.String() != `completed, artifact "paid" "paid"` {
				return fmt.Errorf("the task is %s", o)
			}
			return nil
		})
		return inTurn(askOnce, emit("paid"))
	}
	wantDeploys(t, agenttest.Prove(t, upgrade(does(emit("draft"), askOnce), v2)))
}

func TestAnOutcomeThatNeitherVersionHasIsAProblem(t *testing.T) {
	writes := func(format string) version {
		return does(func(ctx context.Context, t agent.Task) error {
			got, err := agent.Record(ctx, "plan", func(context.Context) (string, error) { return format, nil })
			if err == nil && got != format {
				return agent.Reject("unreadable")
			}
			return err
		}, askOnce)
	}
	report, err := agenttest.Explore(t.Context(), upgrade(writes("xml"), writes("json")))
	wantProblem(t, report, err, agenttest.OtherOutcome, []string{"the task is rejected", "old version alone it is completed"})
}

func TestAnOldVersionThatCannotRunIsReported(t *testing.T) {
	if _, err := agenttest.Explore(t.Context(), upgrade(func(*world) agent.Func { return nil }, does())); err == nil || !strings.Contains(err.Error(), "Trial.Replaces") {
		t.Errorf("got %v", err)
	}
	report, err := agenttest.Explore(t.Context(), upgrade(does(func(context.Context, agent.Task) error { panic("boom") }), does()))
	wantProblem(t, report, err, agenttest.Unfinished, []string{"boom", "trial: the old version"})
}
