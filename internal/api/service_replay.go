package api

import (
	"context"

	"github.com/onceward/onceward/internal/task"
)

// Replays reports whether Send would answer req as a replay. It writes nothing. A key that has expired or
// a store that cannot tell is an error, since the message may have been accepted.
func (s *Service) Replays(ctx context.Context, req Send) (bool, error) {
	cmd, err := req.command()
	if err != nil {
		return false, err
	}
	rec, err := s.Get(ctx, cmd.Key)
	if task.CauseOf(err) == task.Unknown {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	change, err := task.Decide(&rec.Task, cmd, s.Store.Time(), s.Store.Policy)
	return change.Replayed, err
}
