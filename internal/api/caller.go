package api

import (
	"net/http"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// serveCaller tells callers who they are, so that an outbox can keep each message with its own. It touches no task.
func (c *call) serveCaller() error {
	if err := c.authenticate(); err != nil {
		return err
	}
	body, err := wire.Marshal(wire.Caller{ID: task.Derive("caller", c.caller).String()})
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, body)
}
