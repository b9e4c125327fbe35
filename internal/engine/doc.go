// Package engine does the work that is due on a task. It learns what that is from the task itself, so it does no harm to wake
// it early, late or twice.
//
// [Engine.Wake] reads a task and does one of three things. It claims the task and runs the agent, whose calls package step
// answers. It does the task's link work: reporting to its parent, and polling, timing out and canceling its children. Or it
// tidies up after a task that has ended.
//
// Wake-ups come from two places. [Engine.Announce] sends them for each write that the table's stream shows. [Engine.Sweep]
// reads the index of due tasks and sends those that the stream has lost, or that were too far off for the queue.
//
// Package step is apart because pkg/agent imports it, and this package imports pkg/agent.
package engine
