// Package engine does the work that a task is due. It learns what that is from the task itself, so it does no harm to wake
// it early, late or twice.
//
// [Runner.Wake] reads a task and does one of three things. It claims the task and runs the agent, whose calls package step
// answers. It does the task's link work: reporting to its parent, and polling, timing out and canceling its children. Or it
// tidies up after a task that has ended.
//
// Package step is apart because pkg/agent imports it, and this package imports pkg/agent.
package engine
