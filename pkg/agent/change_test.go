package agent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

func TestARenamedEffectKeepsItsResultAndKey(t *testing.T) {
	for name, tc := range map[string]struct {
		from, to string
		changes  []agent.Change
	}{
		"one":             {"pay", "refund", []agent.Change{agent.Renamed("pay", "refund")}},
		"family":          {"pay/7", "refund/7", []agent.Change{agent.Renamed("pay/*", "refund/*")}},
		"into its family": {"pay/7", "pay/eu/7", []agent.Change{agent.Renamed("pay/*", "pay/eu/*")}},
		"chain":           {"a", "c", []agent.Change{agent.Renamed("a", "b"), agent.Renamed("b", "c")}},
		"chain's middle":  {"b", "c", []agent.Change{agent.Renamed("b", "c"), agent.Renamed("a", "b")}},
	} {
		check := func(s *shop, mishaps []mishap, keys ...agent.Key) {
			s.befall("lamp", mishaps...)
			s.deploy(s.buy(tc.from, "lamp"), nap("nap", time.Minute))
			s.Wake()
			s.deploy(s.buy(tc.to, "lamp"), nap("nap", time.Minute))
			s.declare(tc.changes...)
			s.wantDone(s.settle(), "lamp")
			same(s, "results", s.got, []string{"receipt for lamp"})
			same(s, "requests", s.keys, keys)
		}
		old := keyOf(tc.from)
		cases{
			name + "/recorded": func(s *shop) { check(s, nil, old) },
			name + "/crashed":  func(s *shop) { check(s, []mishap{after(crash(s.Rig))}, old, old) },
			name + "/not done": func(s *shop) { check(s, []mishap{instead(agent.Retry(nil, 0))}, old, old) },
			name + "/new task": func(s *shop) {
				s.deploy(s.buy(tc.to, "lamp"))
				s.declare(tc.changes...)
				s.wantDone(s.settle(), "lamp")
				same(s, "requests", s.keys, []agent.Key{keyOf(tc.to)})
			},
		}.run(t)
	}
}

func TestRenamingAnEffectThatDidNothingHoldsUpNoRecord(t *testing.T) {
	inShop(t, func(s *shop) {
		s.befall("lamp", instead(errThrottled))
		s.deploy(s.look("llm", "plan"), s.buy("pay", "lamp"))
		s.Wake()
		s.deploy(s.look("llm", "plan"), s.buy("wire", "lamp"), s.look("llm", "summary"))
		s.declare(agent.Renamed("pay", "wire"))
		s.wantDone(s.settle(), "lamp")
	})
}

func TestEveryKindOfStepCanBeRenamed(t *testing.T) {
	inShop(t, func(s *shop) {
		version := func(v string) move {
			return inTurn(s.look(v+"look", v), s.look(v+"look", v+"again"), s.lookUp(v+"tool", "oslo"), s.callback(v+"hook"),
				nap(v+"nap", time.Minute), child(v+"ship", "van"), s.approve(v+"approval", "lamp"), ask)
		}
		s.start(version("old/"))
		s.answer("yes")
		before := s.got
		s.deploy(version("new/"))
		s.declare(agent.Renamed("old/look", "new/look"), agent.Renamed("old/tool", "new/tool"), agent.Renamed("old/hook", "new/hook"),
			agent.Renamed("old/nap", "new/nap"), agent.Renamed("old/ship", "new/ship"), agent.Renamed("old/approval", "new/approval"))
		s.Send(agent.Text("yes"))
		s.wantDone(s.Wake(), "van", "lamp")
		same(s, "results", s.got, before)
		same(s, "records run", s.looks, 3)
	})
}

func TestARenamedGuardedEffectStaysInDoubt(t *testing.T) {
	inShop(t, func(s *shop) {
		s.befall("lamp", after(crash(s.Rig)))
		s.deploy(s.buyBy(s.effect(0), "pay", "lamp"))
		s.Wake()
		s.deploy(s.buyBy(s.effect(0), "wire", "lamp"))
		s.declare(agent.Renamed("pay", "wire"))
		s.WantParked(s.settle(), task.ParkInDoubt)
		s.must(s.Resolve("pay", `"found"`))
		s.wantDone(s.settle(), "lamp")
		same(s, "results", s.got, []string{"found"})
	})
}

func TestRetiredStepsHoldNothingUp(t *testing.T) {
	cases{
		"every kind": func(s *shop) {
			s.start(s.buy("fee/1", "fee"), child("ship", "van"), s.callback("hook"), ask)
			s.deploy(s.buy("pay", "lamp"))
			s.declare(agent.Retired("fee/*"), agent.Retired("ship"), agent.Retired("hook"), agent.Retired("ok"))
			s.wantDone(s.answer("yes"), "fee", "van", "lamp")
		},
		"after a renaming": func(s *shop) {
			s.start(s.buy("fee", "fee"), ask)
			s.deploy(ask)
			s.declare(agent.Renamed("fee", "charge"), agent.Retired("charge"))
			s.wantDone(s.answer("yes"), "fee")
		},
		"but only those": func(s *shop) {
			s.start(s.buy("fee", "fee"), s.buy("fees", "lamp"), s.buy("fee#17", "desk"), ask)
			s.deploy(ask)
			s.declare(agent.Retired("fee"))
			s.wantDiverged(s.answer("yes"), "", "fees", "fee#17")
		},
		"but a doubt stays": func(s *shop) {
			s.befall("fee", after(timeout))
			s.deploy(s.buy("fee", "fee"))
			s.Wake()
			s.deploy(s.buy("pay", "lamp"))
			s.declare(agent.Retired("fee"))
			s.wantInDoubt(s.settle(), task.Completed, []string{"pay"}, "fee")
		},
	}.run(t)
}

func TestAnAddedStepMayStartInFront(t *testing.T) {
	inShop(t, func(s *shop) {
		s.start(s.buy("pay", "lamp"), ask)
		s.deploy(s.buy("fee/1", "fee"), child("ship", "van"), s.buy("tip", "tip"), s.buy("pay", "lamp"), ask)
		s.declare(agent.Added("fee/*"), agent.Added("ship"))
		s.wantDiverged(s.answer("yes"), "tip", "pay", "ok")
		s.declare(agent.Added("bonus"), agent.Renamed("bonus", "tip"))
		s.wantDone(s.redrive(), "lamp", "fee", "van", "tip")
	})
}

func TestABadDeclarationParksBeforeAnyStep(t *testing.T) {
	for name, change := range map[string]agent.Change{
		"empty": {}, "to itself": agent.Renamed("a", "a"), "all retired": agent.Retired("*"), "all added": agent.Added("*"),
		"family to one": agent.Renamed("a/*", "b"), "one to family": agent.Renamed("a", "b/*"), "old name in use": agent.Renamed("pay", "b"),
	} {
		cases{name: func(s *shop) {
			s.deploy(s.buy("pay", "lamp"))
			s.declare(change)
			rec := s.settle()
			s.WantParked(rec, task.ParkAgentFault)
			same(s, "the fault names the field", strings.Contains(testkit.LastFault(rec).Error, "Agent.Changes"), true)
			s.wantBought()
		}}.run(t)
	}
}

func (s *shop) tryAccept(why string) error {
	rec := s.Task()
	_, err := s.Store.Apply(s.t.Context(), rec, task.Accept{Fence: rec.Fence, By: task.Actor{Who: "ann", Why: why, Request: s.Store.Nonce()}})
	return err
}

func (s *shop) accept(rec *store.Record) *store.Record {
	s.t.Helper()
	s.WantParked(rec, task.ParkDiverged)
	s.must(s.tryAccept("checked with the bank"))
	return s.settle()
}

func TestAnAcceptedDivergenceLetsTheTaskGoOn(t *testing.T) {
	cases{
		"a new effect": func(s *shop) {
			s.start(s.buy("pay", "lamp"), ask)
			s.deploy(s.buy("fee", "fee"), s.buy("pay", "lamp"), ask)
			s.wantDone(s.accept(s.answer("yes")), "lamp", "fee")
		},
		"a removed effect": func(s *shop) {
			s.start(s.buy("pay", "lamp"), ask)
			s.deploy(ask)
			s.wantDone(s.accept(s.answer("yes")), "lamp")
		},
		"other input": func(s *shop) {
			s.start(s.buy("pay", "lamp"), ask)
			s.deploy(s.buy("pay", "lamp, in EUR"), ask)
			s.wantDone(s.accept(s.answer("yes")), "lamp")
			same(s, "results", s.got, []string{"receipt for lamp"})
		},
		"a child's other words": func(s *shop) {
			s.start(child("ship", "van"), ask)
			s.deploy(child("ship", "a van"), ask)
			s.wantDone(s.accept(s.answer("yes")), "van")
		},
		"a shift": func(s *shop) {
			s.start(s.look("llm", "a"), ask)
			s.deploy(s.look("llm", "a"), s.look("llm", "b"), ask)
			s.wantDone(s.accept(s.answer("yes")))
			same(s, "results", s.got, []string{"a", "b"})
		},
		"a removed record": func(s *shop) {
			s.start(s.look("llm", "a"), s.look("llm", "b"), ask)
			s.deploy(s.look("llm", "a"), ask, s.buy("pay", "lamp"))
			s.wantDone(s.accept(s.answer("yes")), "lamp")
		},
		"a reworded question": func(s *shop) {
			s.start(s.approve("approval", "pencil"), ask)
			s.answer("yes")
			s.deploy(s.approve("approval", "a pencil"), ask)
			s.Want(s.accept(s.answer("yes")), task.InputRequired)
			s.wantDone(s.answer("no"), "pencil")
		},
	}.run(t)
}

func TestAcceptingSettlesNoDoubt(t *testing.T) {
	crashed := func(s *shop, v2 move) *store.Record {
		s.befall("lamp", after(crash(s.Rig)))
		s.deploy(s.buy("pay", "lamp"))
		s.Wake()
		s.deploy(v2)
		return s.accept(s.settle())
	}
	cases{
		"passed over": func(s *shop) { s.wantInDoubt(crashed(s, s.buy("fee", "fee")), task.Completed, []string{"fee"}, "pay") },
		"other input": func(s *shop) {
			s.WantParked(crashed(s, s.buy("pay", "desk")), task.ParkInDoubt)
			same(s, "requests", len(s.keys), 1)
		},
	}.run(t)
}

func TestAnAcceptanceCoversOnlyWhatTheOperatorSaw(t *testing.T) {
	check := func(s *shop, v2, v3 move, at string, unreached ...string) {
		s.start(s.buy("pay", "lamp"), ask)
		s.deploy(v2, ask)
		s.answer("yes")
		same(s, "accepting with no reason", task.CauseOf(s.tryAccept(" ")), task.InvalidInput)
		s.must(s.tryAccept("harmless"))
		s.deploy(v3, ask)
		s.wantDiverged(s.settle(), at, unreached...)
		s.wantBought("lamp")
	}
	cases{
		"another version": func(s *shop) { check(s, s.buy("fee", "fee"), s.buy("wire", "lamp"), "wire", "pay", "ok") },
		"a third input":   func(s *shop) { check(s, s.buy("pay", "lamps"), s.buy("pay", "desk"), "pay", "pay") },
		"another park": func(s *shop) {
			s.befall("lamp", after(timeout))
			s.deploy(s.buyBy(s.effect(0), "pay", "lamp"))
			s.WantParked(s.settle(), task.ParkInDoubt)
			same(s, "accepting a doubt", task.CauseOf(s.tryAccept("harmless")), task.InvalidInput)
		},
	}.run(t)
}
