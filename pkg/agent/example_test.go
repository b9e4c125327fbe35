package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
)

// play gives an agent one task, crashes it at every point, and prints how the task ends and what went wrong.
func play(run agent.Func, message string, answers ...agenttest.Answer) {
	playAgent(agent.Agent{Run: run}, message, answers...)
}

func playAgent(a agent.Agent, message string, answers ...agenttest.Answer) {
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Text(message)},
		Answers: answers,
		New:     func(*agenttest.Trial) (agent.Agent, error) { return a, nil },
	})
}

func explore(s agenttest.Scenario) {
	report, err := agenttest.Explore(context.Background(), s)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(report.Baseline)
	for _, p := range report.Problems {
		fmt.Println(p)
	}
}

// After a crash Do runs again with the same key, so a service that honours keys pays once.
func ExampleEffect_Once() {
	payments := map[agent.Key]string{}
	pay := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do: func(_ context.Context, key agent.Key, order string) (string, error) {
			if payments[key] == "" {
				fmt.Println("paying", order)
				payments[key] = "receipt for " + order
			}
			return payments[key], nil
		},
	}
	play(func(ctx context.Context, t agent.Task) error {
		order := t.Message.Text()
		receipt, err := pay.Once(ctx, "pay/"+order, order)
		if err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text(receipt))
	}, "A-1")
	// Output:
	// paying A-1
	// completed, saying "receipt for A-1"
}

func ExampleAsk() {
	run := func(ctx context.Context, t agent.Task) error {
		answer, err := agent.Ask(ctx, "approval", 48*time.Hour, agent.Text("Refund "+t.Message.Text()+"?"))
		if agent.IsFailure(err, agent.CodeTimeout) {
			return agent.Reject("Nobody approved it in two days.")
		}
		if err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text("The answer was "+answer.Text()+"."))
	}
	play(run, "A-1", agenttest.Reply("approval", "yes"))
	play(run, "A-2")
	// Output:
	// completed, saying "The answer was yes."
	// rejected, saying "Nobody approved it in two days."
}

// The effect "pay" has become "refund", the step "notify" is gone, and the effect "audit" is new. A task that has already
// paid keeps its receipt, and does not pay again. The example of [agenttest.Trial.Replaces] tests such a deploy.
func ExampleRenamed() {
	refund := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do:     func(_ context.Context, _ agent.Key, order string) (string, error) { return "receipt for " + order, nil },
	}
	audit := agent.Effect[string, bool]{Do: func(context.Context, agent.Key, string) (bool, error) { return true, nil }}
	v2 := agent.Agent{
		Changes: []agent.Change{
			agent.Renamed("pay/*", "refund/*"), // a trailing * matches every name with that prefix
			agent.Retired("notify"),
			agent.Added("audit"),
		},
		Run: func(ctx context.Context, t agent.Task) error {
			order := t.Message.Text()
			if _, err := audit.Once(ctx, "audit", order); err != nil {
				return err
			}
			receipt, err := refund.Once(ctx, "refund/"+order, order)
			if err != nil {
				return err
			}
			return agent.Complete(ctx, agent.Text(receipt))
		},
	}
	playAgent(v2, "A-1")
	// Output: completed, saying "receipt for A-1"
}

// Parallel calls of one tool each get their own result, in whatever order a later run makes them.
func ExampleRecordFor() {
	forecast := func(_ context.Context, city string) (string, error) { return "rain in " + city, nil }
	play(func(ctx context.Context, t agent.Task) error {
		cities := strings.Fields(t.Message.Text())
		forecasts := make([]string, len(cities))
		var g errgroup.Group
		for i, city := range cities {
			g.Go(func() (err error) {
				forecasts[i], err = agent.RecordFor(ctx, "forecast", city, forecast)
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text(strings.Join(forecasts, ", ")))
	}, "Oslo Rome")
	// Output: completed, saying "rain in Oslo, rain in Rome"
}

// The task's first run rolls the die. The run after the sleep gets the same number from the journal.
func ExampleRecord() {
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Text("roll")},
		New: func(*agenttest.Trial) (agent.Agent, error) {
			rolls := 0
			return agent.Agent{Run: func(ctx context.Context, _ agent.Task) error {
				n, err := agent.Record(ctx, "roll", func(context.Context) (int, error) { rolls++; return rolls, nil })
				if err != nil {
					return err
				}
				if err := agent.Sleep(ctx, "pause", time.Hour); err != nil {
					return err
				}
				return agent.Complete(ctx, agent.Text(fmt.Sprint("roll ", n)))
			}}, nil
		},
	})
	// Output: completed, saying "roll 1"
}

// No function runs while the task sleeps.
func ExampleSleep() {
	play(func(ctx context.Context, _ agent.Task) error {
		if err := agent.Sleep(ctx, "cooling-off", 14*24*time.Hour); err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text("Two weeks have passed."))
	}, "A-1")
	// Output: completed, saying "Two weeks have passed."
}

func ExampleAskAuth() {
	play(func(ctx context.Context, _ agent.Task) error {
		if _, err := agent.AskAuth(ctx, "access", time.Hour, agent.Text("Grant access to your calendar, then reply.")); err != nil {
			return err
		}
		return agent.Complete(ctx, agent.Text("Booked."))
	}, "book a room", agenttest.Reply("access", "granted"))
	// Output: completed, saying "Booked."
}

// The mail service takes no keys, and its reply is lost. Reconcile finds the mail, so it is not sent again.
func ExampleEffect_reconcile() {
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Text("ann@example.com")},
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			sent := map[string]bool{}
			mail := agent.Effect[string, string]{
				Do: func(_ context.Context, _ agent.Key, to string) (string, error) {
					trial.Happened("mailed " + to)
					sent[to] = true
					return "", errors.New("connection reset")
				},
				Reconcile: func(_ context.Context, _ agent.Key, to string) (string, bool, error) {
					return "found in the sent folder", sent[to], nil
				},
			}
			return agent.Agent{Run: func(ctx context.Context, t agent.Task) error {
				result, err := mail.Once(ctx, "mail", t.Message.Text())
				if err != nil {
					return err
				}
				return agent.Complete(ctx, agent.Text(result))
			}}, nil
		},
	})
	// Output: completed, saying "found in the sent folder"
}

// Retry says that the request certainly did nothing, so even a guarded effect may run again.
func ExampleRetry() {
	explore(agenttest.Scenario{
		Message: []agent.Part{agent.Text("ann@example.com")},
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			opens := trial.Now().Add(time.Minute)
			mail := agent.Effect[string, bool]{Do: func(_ context.Context, _ agent.Key, to string) (bool, error) {
				if trial.Now().Before(opens) {
					return false, agent.Retry(errors.New("rate limited"), time.Minute)
				}
				trial.Happened("mailed " + to)
				return true, nil
			}}
			return agent.Agent{Run: func(ctx context.Context, t agent.Task) error {
				_, err := mail.Once(ctx, "mail", t.Message.Text())
				return err
			}}, nil
		},
	})
	// Output: completed
}

// A Failure is saved like a result, so the agent can handle it in the same way on every run.
func ExampleFailure() {
	charge := agent.Effect[string, string]{
		KeyTTL: 24 * time.Hour,
		Do: func(context.Context, agent.Key, string) (string, error) {
			return "", &agent.Failure{Code: "DECLINED", Message: "The card was declined.", Stored: true}
		},
	}
	play(func(ctx context.Context, t agent.Task) error {
		_, err := charge.Once(ctx, "charge", t.Message.Text())
		if agent.IsFailure(err, "DECLINED") {
			return agent.Reject("Try another card.")
		}
		return err
	}, "A-1")
	// Output: rejected, saying "Try another card."
}

// A new task gets the new rule. A task that an earlier version took past this point would keep the old one.
func ExamplePredates() {
	play(func(ctx context.Context, t agent.Task) error {
		old, err := agent.Predates(ctx, "order-prefix")
		if err != nil {
			return err
		}
		if !old && !strings.HasPrefix(t.Message.Text(), "A-") {
			return agent.Reject("An order starts with A-.")
		}
		return nil
	}, "17")
	// Output: rejected, saying "An order starts with A-."
}

// The agent reports progress, streams one artifact in chunks, and attaches files as another.
func ExampleArtifactChunk() {
	play(func(ctx context.Context, t agent.Task) error {
		if err := agent.Progress(ctx, agent.Text("Writing the report.")); err != nil {
			return err
		}
		words := strings.Fields(t.Message.Text())
		for i, word := range words {
			if err := agent.ArtifactChunk(ctx, "report", i == len(words)-1, agent.Text(word)); err != nil {
				return err
			}
		}
		return agent.Artifact(ctx, "sources",
			agent.File("totals.csv", "text/csv", []byte("A-1,1200")),
			agent.FileURL("scan.pdf", "application/pdf", "https://files.example.com/scan.pdf"))
	}, "all paid")
	// Output: completed, artifact "report" "all" "paid", artifact "sources" file "totals.csv" file "scan.pdf"
}

func ExampleKey_UUID() {
	fmt.Println(agent.Key("ow_04fbbb77675c46018070c446a492148f").UUID())
	// Output: 04fbbb77-675c-4601-8070-c446a492148f
}
