package agent

import (
	"github.com/onceward/onceward/internal/engine/step"
)

// Change declares how a step differs from the version of the agent that started a task. It goes in [Agent.Changes].
//
// Without one, a task parks as REPLAY_DIVERGED when the agent starts a new effect or child, or ends, before it has come
// to the effects that the task has recorded. Reordering recorded steps, adding records under new names, and adding
// effects after all that is recorded need none.
//
// A change is for every step of that name: effect, record, question, sleep, child or callback. A name that ends in *
// stands for all that start as it does, as "pay/*" does for "pay/PO-17".
type Change = step.Change

// Renamed declares that the step called from is now called to. A task that has met it under the old name keeps its
// outcome and its downstream key. No step may take the old name while this is declared.
func Renamed(from, to string) Change { return Change{From: from, To: to} }

// Retired declares that the agent no longer comes to the named step, and that nothing does its work under another name.
// If its effect is in doubt, the task still parks when it ends.
func Retired(name string) Change { return Change{From: name} }

// Added declares that the named effect or child is new work, and not a recorded step under another name. It may start in
// front of recorded steps, so tasks that are already past its place carry it out when they next run.
func Added(name string) Change { return Change{To: name} }
