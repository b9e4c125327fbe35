package agent

import (
	"context"

	"github.com/onceward/onceward/internal/engine/step"
)

// Predates reports whether the task had gone past this point under a version of the agent that lacked the call. Use it
// to give such a task the rule that it started under, when a deploy changes what is accepted or what an effect is given.
//
// The answer is a [Record] of that name, so it is the same on every run. Call it before the agent starts goroutines.
func Predates(ctx context.Context, name string) (bool, error) {
	r, err := step.From(ctx)
	if err != nil {
		return false, err
	}
	return Record(ctx, name, func(context.Context) (bool, error) { return r.Behind(), nil })
}
