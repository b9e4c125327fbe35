package agent_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/pkg/agent"
)

func TestARenamedEffectParksAndIsPaidOnce(t *testing.T) {
	eitherKind(t, func(s *shop, keyTTL time.Duration) {
		v1 := inTurn(s.buyBy(s.effect(keyTTL), "pay", "lamp"), ask)
		s.start(v1)
		s.deploy(s.buyBy(s.effect(keyTTL), "pay-refund", "lamp"), ask)
		s.wantDiverged(s.answer("yes"), "pay-refund", "pay", "ok")
		s.wantDiverged(s.redrive(), "pay-refund", "pay", "ok")
		s.deploy(v1)
		s.wantDone(s.redrive(), "lamp")
	})
}

func TestARenameAfterACrashInsideAnEffectParks(t *testing.T) {
	eitherKind(t, func(s *shop, keyTTL time.Duration) {
		s.befall("lamp", after(crash(s.Rig)))
		s.deploy(s.buyBy(s.effect(keyTTL), "pay", "lamp"))
		s.Wake()
		s.deploy(s.buyBy(s.effect(keyTTL), "pay-refund", "lamp"))
		s.wantDiverged(s.settle(), "pay-refund", "pay")
		s.wantBought("lamp")
	})
}

func TestNothingNewStartsInFrontOfWhatIsRecorded(t *testing.T) {
	for name, tc := range map[string]struct {
		v1, v2    func(s *shop) move
		at        string
		unreached []string
	}{
		"a renamed child":        {func(*shop) move { return child("a", "lamp") }, func(*shop) move { return child("b", "lamp") }, "b", []string{"a", "ok"}},
		"a child for an effect":  {func(s *shop) move { return s.buy("a", "lamp") }, func(*shop) move { return child("a", "lamp") }, "a", []string{"a", "ok"}},
		"an effect for a child":  {func(*shop) move { return child("a", "lamp") }, func(s *shop) move { return s.buy("a", "lamp") }, "a", []string{"a", "ok"}},
		"a child's other words":  {func(*shop) move { return child("a", "lamp") }, func(*shop) move { return child("a", "lamps") }, "a", []string{"a"}},
		"an effect's other item": {func(s *shop) move { return s.buy("a", "lamp") }, func(s *shop) move { return s.buy("a", "desk") }, "a", []string{"a"}},
		"an effect before a question": {
			func(s *shop) move { return s.buy("a", "lamp") },
			func(s *shop) move { return inTurn(s.buy("a", "lamp"), s.buy("b", "desk")) }, "b", []string{"ok"},
		},
	} {
		cases{name: func(s *shop) {
			s.start(tc.v1(s), ask)
			s.deploy(tc.v2(s), ask)
			s.wantDiverged(s.answer("yes"), tc.at, tc.unreached...)
			s.wantBought("lamp")
		}}.run(t)
	}
}

func TestAnEffectThatDidNothingIsStillNew(t *testing.T) {
	inShop(t, func(s *shop) {
		s.befall("desk", instead(errThrottled))
		s.deploy(s.buy("a", "lamp"), s.buy("b", "desk"))
		s.Wake()
		s.deploy(s.buy("b", "lamp"))
		s.wantDiverged(s.settle(), "b", "a")
		s.wantBought("lamp")
	})
}

func TestARenamedCallbackOrQuestionHoldsUpTheNextEffect(t *testing.T) {
	cases{
		"callback": func(s *shop) {
			s.start(s.callback("hook"), ask)
			s.deploy(s.callback("webhook"), ask, s.buy("pay", "lamp"))
			s.wantDiverged(s.answer("yes"), "pay", "hook")
			s.wantBought()
		},
		"question": func(s *shop) {
			s.start(s.approve("approval", "lamp"))
			s.deploy(s.approve("consent", "lamp"))
			s.Want(s.answer("no"), task.InputRequired)
			s.wantDiverged(s.answer("yes"), "buy/lamp", "approval")
			s.wantBought()
		},
		"removed question": func(s *shop) {
			s.start(s.approve("approval", "lamp"))
			s.deploy(s.buy("buy/lamp", "lamp"))
			s.wantDiverged(s.answer("no"), "buy/lamp", "approval")
			s.wantBought()
		},
	}.run(t)
}

func TestATaskDoesNotEndWithoutReachingWhatItDid(t *testing.T) {
	for name, end := range map[string]move{
		"returns":   inTurn(),
		"completes": func(ctx context.Context) error { return agent.Complete(ctx, agent.Text("nothing to pay")) },
		"rejects":   func(context.Context) error { return agent.Reject("no") },
		"fails":     func(context.Context) error { return &agent.Failure{Message: "no"} },
	} {
		cases{name: func(s *shop) {
			s.start(s.buy("pay", "lamp"), child("ship", "van"), ask)
			s.deploy(ask, end)
			s.wantDiverged(s.answer("yes"), "", "pay", "ship")
		}}.run(t)
	}
}

func TestAChangedInputParksAndGoesOnAfterAFixedDeploy(t *testing.T) {
	// anyCard takes every failure for a decline.
	anyCard := func(s *shop, item string) move {
		return func(ctx context.Context) error {
			err := s.buy("card/1", item)(ctx)
			if _, declined := errors.AsType[*agent.Failure](err); declined {
				return s.buy("card/2", item)(ctx)
			}
			return err
		}
	}
	check := func(s *shop) {
		s.deploy(anyCard(s, "lamp, in EUR"), ask)
		s.wantDiverged(s.settle(), "card/1", "card/1")
		s.deploy(anyCard(s, "lamp"))
		s.wantDone(s.redrive(), "lamp")
	}
	cases{
		"recorded": func(s *shop) {
			s.start(anyCard(s, "lamp"), ask)
			s.Send(agent.Text("yes"))
			check(s)
		},
		"in flight": func(s *shop) {
			s.befall("lamp", after(crash(s.Rig)))
			s.deploy(anyCard(s, "lamp"))
			s.Wake()
			check(s)
		},
	}.run(t)
}

func TestAPlannersRepeatWithOtherInputFailsOnEveryRun(t *testing.T) {
	inShop(t, func(s *shop) {
		s.start(s.buy("pay", "lamp"), func(ctx context.Context) error {
			wantFailure(s.t, s.buy("pay", "desk")(ctx), agent.CodeInputMismatch)
			return nil
		}, ask)
		s.wantDone(s.answer("yes"), "lamp")
	})
}

func TestACallInFrontOfItsNamesakeParks(t *testing.T) {
	cases{
		"before a question": func(s *shop) {
			s.start(s.look("llm", "price"), ask)
			s.deploy(s.look("llm", "tone"), s.look("llm", "price"), ask)
			s.wantDiverged(s.answer("yes"), "llm", "ok")
			same(s, "records run", s.looks, 1)
		},
		"before a sleep": func(s *shop) {
			s.deploy(s.look("llm", "price"), nap("nap", time.Minute))
			s.Wake()
			s.deploy(s.look("llm", "tone"), s.look("llm", "price"), nap("nap", time.Minute))
			s.wantDiverged(s.settle(), "llm", "nap")
		},
		"before Wait": func(s *shop) {
			waits := func(moves ...move) move {
				return func(ctx context.Context) error {
					_, w, err := agent.Callback(ctx, "approver", time.Minute)
					if err = errors.Join(err, inTurn(moves...)(ctx)); err == nil {
						_, err = agent.Wait(ctx, w)
					}
					return err
				}
			}
			s.deploy(waits(s.look("llm", "price")))
			s.Wake()
			s.deploy(waits(s.look("llm", "tone"), s.look("llm", "price")))
			s.wantDiverged(s.settle(), "llm", "wait")
		},
		"before a throttled effect": func(s *shop) {
			s.befall("lamp", instead(errThrottled))
			s.deploy(s.look("llm", "price"), s.buy("pay", "lamp"))
			s.Wake()
			s.deploy(s.look("llm", "tone"), s.look("llm", "price"), s.buy("pay", "lamp"))
			s.wantDiverged(s.settle(), "llm", "pay")
			s.wantBought()
			s.wantDone(s.accept(s.Task()), "lamp")
		},
		"before a record that fails": func(s *shop) {
			read := func(ctx context.Context) error { return record(ctx, "read", timeout) }
			s.deploy(s.look("llm", "price"), read)
			s.Wake()
			s.deploy(s.look("llm", "tone"), s.look("llm", "price"), read)
			s.wantDiverged(s.settle(), "llm", "read")
		},
		"a sleep": func(s *shop) {
			s.start(nap("nap", time.Minute), ask)
			s.deploy(nap("nap", time.Second), nap("nap", time.Minute), ask)
			s.wantDiverged(s.answer("yes"), "nap", "ok")
		},
	}.run(t)
}

func TestARecordRemovedInFrontOfItsNamesakeParks(t *testing.T) {
	check := func(s *shop, at string, last move) {
		s.start(s.look("llm", "tone"), s.look("llm", "price"), ask)
		s.deploy(s.look("llm", "price"), ask, last)
		s.wantDiverged(s.answer("yes"), at, "llm")
		s.wantBought()
	}
	cases{
		"at an effect": func(s *shop) { check(s, "pay", s.buy("pay", "lamp")) },
		"at the end":   func(s *shop) { check(s, "", inTurn()) },
	}.run(t)
}

func TestAnAnswerGoesOnlyToTheContentThatWasAsked(t *testing.T) {
	cases{
		"swapped while open": func(s *shop) {
			s.start(s.approve("approval", "pencil"), s.approve("approval", "laptop"))
			s.deploy(s.approve("approval", "laptop"), s.approve("approval", "pencil"))
			rec := s.answer("yes")
			s.Want(rec, task.InputRequired)
			same(s, "question", rec.StatusMessage().Parts[0].Text, "laptop?")
			s.wantBought()
			s.wantDone(s.answer("no"), "pencil")
		},
		"swapped once answered": func(s *shop) {
			s.start(s.approve("approval", "pencil"), s.approve("approval", "laptop"), ask)
			s.answer("yes")
			s.answer("no")
			s.deploy(s.approve("approval", "laptop"), s.approve("approval", "pencil"), ask)
			s.wantDone(s.answer("yes"), "pencil")
		},
		"reworded while open": func(s *shop) {
			s.start(s.approve("approval", "pencil"))
			s.deploy(s.approve("approval", "laptop"))
			s.Want(s.answer("yes"), task.InputRequired)
			s.wantBought()
			s.wantDone(s.answer("yes"), "laptop")
		},
		"the same words twice": func(s *shop) {
			s.start(s.approve("approval", "pencil"), s.approve("approval", "pencil"))
			s.Want(s.answer("no"), task.InputRequired)
			s.wantDone(s.answer("yes"), "pencil")
		},
	}.run(t)
}

func TestARewordedQuestionParksOnceTheTaskHasGoneOn(t *testing.T) {
	inShop(t, func(s *shop) {
		s.start(s.approve("approval", "pencil"), ask)
		s.answer("yes")
		s.deploy(s.approve("approval", "a pencil"), ask)
		s.wantDiverged(s.answer("yes"), "approval", "approval", "buy/pencil", "ok")
		s.wantBought("pencil")
	})
}

func TestBuyingFromTheFirstToFinishBuysOnce(t *testing.T) {
	inShop(t, func(s *shop) {
		race := func(first, second string) move {
			return inTurn(together(s.look(first, first), inTurn(dawdle(time.Millisecond), s.look(second, second))),
				func(ctx context.Context) error { return s.buy("buy/"+s.got[0], s.got[0])(ctx) }, ask)
		}
		s.start(race("acme", "zenith"))
		s.deploy(race("zenith", "acme"))
		s.wantDiverged(s.answer("yes"), "buy/zenith", "buy/acme", "ok")
		s.wantBought("acme")
	})
}

func TestASleepPutInFrontOfACrashedEffectLeavesItInDoubt(t *testing.T) {
	inShop(t, func(s *shop) {
		s.Store.Policy.Lease = time.Second
		pay := s.buyBy(s.effect(5*time.Second), "pay", "lamp")
		s.befall("lamp", after(crash(s.Rig)))
		s.deploy(pay)
		s.Wake()
		s.deploy(nap("nap", 7*time.Second), pay)
		s.WantParked(s.settle(), task.ParkInDoubt)
		same(s, "requests", s.keys, []agent.Key{keyOf("pay")})
	})
}

func TestHarmlessDeploysNeedNoDeclaration(t *testing.T) {
	inShop(t, func(s *shop) {
		s.start(s.look("unused", ""), s.look("plan", "old"), s.buy("a", "lamp"), child("b", "van"), s.buy("c", "desk"), ask)
		s.deploy(s.look("new", "fresh"), ask, s.buy("c", "desk"), nap("nap", time.Minute), child("b", "van"), s.buy("a", "lamp"),
			s.look("plan", "new"), s.look("plan", "more"), s.buy("d", "rug"), child("e", "truck"), awaitCallback)
		s.answer("yes")
		s.Drain(3 * day)
		s.wantDone(s.Task(), "lamp", "van", "desk", "rug", "truck")
		same(s, "results", s.got, []string{"fresh", "receipt for desk", "receipt for lamp", "old", "more", "receipt for rug"})
	})
}

func TestOnlyADelegatedTaskHasAParent(t *testing.T) {
	var parents []string
	var sent agent.Message
	r := begin(t, func(ctx context.Context, t agent.Task) error {
		if t.Message.Text() == "go" {
			return child("pay", "approved")(ctx)
		}
		parents, sent = append(parents, t.ParentID), t.Message
		return nil
	})
	r.Drain(time.Hour)
	direct := testkit.NewRig(t, r.Engine.Agent.Run)
	direct.Send(sent.Parts...)
	direct.Want(direct.Settle(), task.Completed)
	if want := []string{testkit.Key.ID, ""}; !slices.Equal(parents, want) {
		t.Errorf("the parents are %q, want %q", parents, want)
	}
}

func TestRaisingKeyTTLDoesNotMakeAnOldKeyLast(t *testing.T) {
	b := &bank{mishaps: []func() error{timeout}}
	r := begin(t, b.pays(b.effect(time.Minute)))
	r.Wake()
	r.Pass(time.Hour)
	r.Engine.Agent.Run = b.pays(b.effect(day))
	r.WantParked(r.Wake(), task.ParkInDoubt)
	b.wantCalls(t, 1)
}

func TestAnAcceptanceEndsForAStepThatIsReached(t *testing.T) {
	cases{"with one Version": func(s *shop) {
		s.start(s.buy("pay", "lamp"), ask)
		s.deploy(s.buy("fee", "stamp"), s.buy("pay", "lamp"), ask, ask)
		s.Engine.Agent.Version = "(devel)"
		s.wantDiverged(s.answer("yes"), "fee", "pay", "ok")
		s.accept(s.Task())
		s.deploy(s.buy("fee", "stamp"), s.buy("pay-2", "lamp"), ask, ask)
		s.Engine.Agent.Version = "(devel)"
		s.wantDiverged(s.answer("yes"), "pay-2", "pay", "ok", "ok")
		s.wantBought("lamp", "stamp")
	}}.run(t)
}

func TestRetiringANameThatIsStillCalledHidesNoShift(t *testing.T) {
	cases{"a record": func(s *shop) {
		s.start(s.look("llm", "tone"), s.look("llm", "price"), ask)
		s.deploy(s.look("llm", "price"), ask, s.buy("pay", "lamp"))
		s.Engine.Agent.Changes = []agent.Change{agent.Retired("llm")}
		s.wantDiverged(s.answer("yes"), "pay", "llm")
	}}.run(t)
}

func TestEqualCallsOfRecordForMayComeAndGo(t *testing.T) {
	tool := func(ctx context.Context) error {
		_, err := agent.RecordFor(ctx, "tool", 2, func(_ context.Context, n int) (int, error) { return n, nil })
		return err
	}
	check := func(s *shop, calls ...move) {
		s.start(tool, tool, ask)
		s.deploy(append(calls, ask, s.buy("pay", "lamp"))...)
		s.wantDone(s.answer("yes"), "lamp")
	}
	cases{"fewer": func(s *shop) { check(s, tool) }, "more": func(s *shop) { check(s, tool, tool, tool) }}.run(t)
}
