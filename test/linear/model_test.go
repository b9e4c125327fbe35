package linear

import (
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

// questions is how many the agent asks before it completes.
const questions = 3

type verb string

const (
	send   verb = "send"   // a message that may make the task
	answer verb = "answer" // a message that may only continue it
	cancel verb = "cancel"
	get    verb = "get"
	claim  verb = "claim" // from a wake-up until the agent starts, or until it is clear that it will not
	finish verb = "finish"
)

type input struct {
	Verb        verb
	ID, Content string
	Answers     int64
	Run         int64
	// Impatient is set for a worker whose clock says that every other's lease has expired.
	Impatient bool
}

// The verdicts, besides the causes of refusals.
const (
	ok       = "ok"
	replayed = "replayed"
	idle     = "idle"
	// unknown is that of a call which may or may not have taken effect.
	unknown = "UNAVAILABLE"
)

type output struct {
	Verdict string
	// View is zero if the reply showed no task.
	View view
}

// view is what a caller sees of a task.
type view struct {
	State string
	Seq   int64
	// Messages holds "id=content;" for each accepted message, in order.
	Messages string
}

type state struct {
	view
	holder int64
}

func (s state) ended() bool { return s.State == "completed" || s.State == "canceled" }

func (s state) become(name string) state {
	s.State, s.Seq, s.holder = name, s.Seq+1, 0
	return s
}

// apply is the contract for one task, with one call at a time.
func (s state) apply(in input) (state, string) {
	switch {
	case in.Verb == claim:
		if s.State == "submitted" {
			s = s.become("working")
		}
		if s.State != "working" || (s.holder != 0 && !in.Impatient) {
			return s, idle
		}
		s.holder = in.Run
		return s, ok
	case in.Verb == finish && s.holder != in.Run:
		return s, ok
	case in.Verb == finish && strings.Count(s.Messages, ";") > questions:
		return s.become("completed"), ok
	case in.Verb == finish:
		return s.become("input-required"), ok
	case s.State == "" && in.Verb != send:
		return s, "TASK_UNKNOWN"
	case in.Verb == get, in.Verb == cancel && s.State == "canceled":
		return s, ok
	case in.Verb == cancel && s.ended():
		return s, "TASK_TERMINAL"
	case in.Verb == cancel:
		return s.become("canceled"), ok
	}
	return s.receive(in)
}

func (s state) receive(in input) (state, string) {
	next := "working"
	switch {
	case s.State == "":
		next = "submitted"
	case strings.Contains(s.Messages, in.ID+"="+in.Content+";"):
		return s, replayed
	case strings.Contains(s.Messages, in.ID+"="):
		return s, "KEY_CONFLICT"
	case s.ended():
		return s, "TASK_TERMINAL"
	case in.Answers != 0 && (s.State != "input-required" || in.Answers != s.Seq):
		return s, "STALE_ANSWER"
	case s.State != "input-required":
		return s, "TASK_BUSY"
	}
	s.Messages += in.ID + "=" + in.Content + ";"
	return s.become(next), ok
}

var model = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{state{}} },
	Step: func(before, in, out any) []any {
		after, verdict := before.(state).apply(in.(input))
		switch out := out.(output); {
		case out.Verdict == unknown:
			return []any{before, after}
		case out.Verdict == verdict && (out.View == view{} || out.View == after.view):
			return []any{after}
		}
		return nil
	},
}).ToModel()

func TestModelRejectsBadHistories(t *testing.T) {
	type call struct {
		in  input
		out output
	}
	first := call{input{Verb: send, ID: "m0", Content: "a"}, output{Verdict: ok}}
	claimed := func(run int64, impatient bool) call {
		return call{input{Verb: claim, Run: run, Impatient: impatient}, output{Verdict: ok}}
	}
	finished := call{input{Verb: finish, Run: 1}, output{Verdict: ok}}
	canceled := call{input{Verb: cancel}, output{Verdict: ok}}
	answered := func(id, verdict string) call {
		return call{input{Verb: answer, ID: id, Content: "a"}, output{Verdict: verdict}}
	}
	saw := func(name string, seq int64) call {
		return call{input{Verb: get}, output{ok, view{name, seq, "m0=a;"}}}
	}
	for name, c := range map[string]struct {
		before    []call
		good, bad call
	}{
		"one key makes two tasks":      {[]call{first}, call{first.in, output{Verdict: replayed}}, first},
		"an accepted task is lost":     {[]call{first}, saw("submitted", 1), call{input{Verb: get}, output{Verdict: "TASK_UNKNOWN"}}},
		"a read is stale":              {[]call{first, canceled}, saw("canceled", 2), saw("submitted", 1)},
		"two runs hold one lease":      {[]call{first, claimed(1, false)}, claimed(2, true), claimed(2, false)},
		"a run undoes a cancel":        {[]call{first, claimed(1, false), canceled, finished}, saw("canceled", 3), saw("input-required", 4)},
		"a fenced run asks":            {[]call{first, claimed(1, false), claimed(2, true), finished}, saw("working", 2), saw("input-required", 3)},
		"a question takes two answers": {[]call{first, claimed(1, false), finished, answered("m1", ok)}, answered("m2", "TASK_BUSY"), answered("m2", ok)},
		"an unknown outcome is undone": {[]call{first, {canceled.in, output{Verdict: unknown}}, saw("canceled", 2)}, saw("canceled", 2), saw("submitted", 1)},
	} {
		for want, last := range map[bool]call{true: c.good, false: c.bad} {
			var history []porcupine.Operation
			for i, c := range append(c.before, last) {
				history = append(history, porcupine.Operation{Input: c.in, Output: c.out, Call: int64(2 * i), Return: int64(2*i + 1)})
			}
			if got := porcupine.CheckOperations(model, history); got != want {
				t.Errorf("%s: ending in %+v, linearizable is %t", name, last, got)
			}
		}
	}
}
