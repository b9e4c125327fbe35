package cli

import (
	"testing"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/inbox"
)

func TestAnEventsLineShowsEffectsAndWithdrawals(t *testing.T) {
	for want, e := range map[string]inbox.Event{
		"withdrawn artifact draft": {Artifacts: []agent.Output{{Name: "draft"}}, Withdrawn: true},
		`canceled happened=pay in-doubt="a\nb" delegated=ship`: {
			State: agent.Canceled, Effects: &inbox.Effects{Happened: []string{"pay"}, InDoubt: []string{"a\nb"}, Delegated: []string{"ship"}},
		},
	} {
		if got := describeReceived(e); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
