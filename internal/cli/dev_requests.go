package cli

import (
	"cmp"
	"log/slog"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/api"
)

// requestMessage is the message of the record that is logged once for each request.
const requestMessage = "request"

// describeRequest puts what a person looks for first, and leaves out what goes without saying.
func describeRequest(r slog.Record) (colour, string) {
	c, lead, rest := normal, "", ""
	for a := range r.Attrs {
		switch value := a.Value.Resolve(); {
		case a.Key == "caller" && value.String() == api.LocalCaller:
		case a.Key == "duration" && value.Kind() == slog.KindDuration:
			rest += " in " + value.Duration().Round(10*time.Microsecond).String()
		case a.Key == "method" || a.Key == "task" || a.Key == "cause":
			lead += " " + word(value.String())
		case a.Key == "outcome":
			lead += "  " + word(value.String())
			c = outcomeColours[value.String()]
		default:
			rest += formatAttr("", a)
		}
	}
	if r.Level >= slog.LevelWarn {
		c = red
	}
	return cmp.Or(c, normal), strings.TrimSpace(lead + " " + rest)
}

var outcomeColours = map[string]colour{"replayed": green, "refused": yellow}
