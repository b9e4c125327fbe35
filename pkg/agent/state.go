package agent

import (
	"github.com/onceward/onceward/internal/task"
)

// State is a task's state, spelled as in A2A 0.3.
type State string

// The states. A task that sleeps, waits for children, backs off or is parked is Working.
const (
	Submitted     State = "submitted"
	Working       State = "working"
	InputRequired State = "input-required"
	AuthRequired  State = "auth-required"
	Completed     State = "completed"
	Failed        State = "failed"
	Rejected      State = "rejected"
	Canceled      State = "canceled"
)

// Ended reports whether no further state can follow s.
func (s State) Ended() bool { return task.State(s).Ended() }

// Waiting reports whether a task in state s has asked its caller a question.
func (s State) Waiting() bool { return task.State(s).Waiting() }
