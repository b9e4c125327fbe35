// Package lambda turns the events of AWS into calls, and wires the parts of each function together. A deployment and the
// dev server use the same handlers.
package lambda
