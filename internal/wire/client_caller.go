package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/onceward/onceward/internal/task"
)

// Caller returns the ID of the caller that the server takes the credentials for, or "" if it cannot say.
func (c *Conn) Caller(ctx context.Context) (string, error) {
	if !c.namesCaller {
		return "", nil
	}
	body, err := c.do(ctx, http.MethodGet, c.URL+CallerPath, nil)
	if e, ok := errors.AsType[*HTTPError](err); ok && (e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed) {
		return "", nil // a proxy passes on only A2A's own routes
	} else if err != nil {
		return "", err
	}
	var caller Caller
	if err := json.Unmarshal(body, &caller); err != nil || task.CheckKey("", caller.ID) != nil {
		return "", fmt.Errorf("the reply of %s names no caller", CallerPath)
	}
	return caller.ID, nil
}
