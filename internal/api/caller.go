package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// MaxCallerBytes bounds every caller's name.
const MaxCallerBytes = 255

// CheckCallerName refuses a name that an operator may not give a caller. Names derived from a JWT or from IAM
// start with their mode and a colon, so a given name has no colon, and cannot become one of them.
func CheckCallerName(name string) error {
	switch {
	case name == "":
		return errors.New("a caller's name cannot be empty")
	case len(name) > MaxCallerBytes:
		return fmt.Errorf("a caller's name has %d bytes and the limit is %d", len(name), MaxCallerBytes)
	case !printable(name) || strings.TrimSpace(name) != name:
		return fmt.Errorf("the caller's name %q must be printable UTF-8 with no space at either end", name)
	case strings.Contains(name, ":"):
		return fmt.Errorf("the caller's name %q cannot have a colon, which marks JWT and IAM callers", name)
	}
	return nil
}

// derived names a caller that another system identifies. An identity that is too long or not printable
// goes by its hash, under a prefix of its own so that no other identity can spell it.
func derived(mode SchemeKind, identity string) string {
	if name := string(mode) + ":" + identity; len(name) <= MaxCallerBytes && printable(name) {
		return name
	}
	return fmt.Sprintf("%s-sha256:%x", mode, sha256.Sum256([]byte(identity)))
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}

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
