package procurement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/agent/agenttest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

func TestNoCrashOrRaceRepeatsAnEffect(t *testing.T) {
	db, table := storetest.Client(t), storetest.TableName(t)
	if err := ddbregistry.CreateTable(t.Context(), db, table); err != nil {
		t.Fatal(err)
	}
	want := []string{"3 DOCK-1 left", "1 MON-27 left", "bought 2 MON-27", "mailed desk@example.com: Equipment"}
	report := agenttest.Prove(t, agenttest.Scenario{
		Message:  []agent.Part{agent.Text("We need 2 docks and 3 monitors.")},
		Answers:  []agenttest.Answer{agenttest.Reply("approve/MON-27", "approve")},
		Registry: ddbregistry.New(db, table),
		New: func(trial *agenttest.Trial) (agent.Agent, error) {
			w := newWorld(t, `take {"sku":"DOCK-1","quantity":2} & `+buyMonitors, buyMonitors+` & `+email)
			trial.Cleanup(w.server.Close)
			trial.Check(func(agenttest.Outcome) error {
				if done := w.done(); !slices.Equal(done, want) {
					return fmt.Errorf("the world shows %q, want %q", done, want)
				}
				return nil
			})
			return w.agent, nil
		},
	})
	equal(t, "state", report.Baseline.State, agent.Completed)
}
