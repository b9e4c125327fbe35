package task

import (
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

func adopt(t *testing.T, s Settings, d Deployment, now Time) Settings {
	t.Helper()
	s, err := s.Adopt(d, now)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestATableKeepsItsNamespaceAndRefusesAnotherAuth(t *testing.T) {
	s := adopt(t, Settings{}, Deployment{Namespace: "first", Auth: "jwt https://a.example"}, scriptStart)
	if again := adopt(t, s, Deployment{Namespace: "second"}, scriptStart); again != s || s.Namespace != "first" {
		t.Errorf("the settings went from %+v to %+v", s, again)
	}
	for _, auth := range []string{"iam", "jwt https://b.example"} {
		if _, err := s.Adopt(Deployment{Auth: auth}, scriptStart); err == nil || !strings.Contains(err.Error(), auth) {
			t.Errorf("%s: got %v", auth, err)
		}
	}
}

func TestARestoreIsFoundOnce(t *testing.T) {
	later := scriptStart.Add(day)
	live := adopt(t, Settings{}, Deployment{Table: "a"}, scriptStart)
	restored := adopt(t, live, Deployment{Table: "b"}, later)
	if live.RestoredAt != 0 || restored.RestoredAt != later || adopt(t, restored, Deployment{Table: "b", Restored: true}, later.Add(day)) != restored {
		t.Errorf("live %+v, restored %+v", live, restored)
	}
	if s := adopt(t, Settings{}, Deployment{Table: "b", Restored: true}, later); s.RestoredAt != later {
		t.Errorf("a backup with no settings gives %+v", s)
	}
}

func TestALongerTombstoneRevivesNoKey(t *testing.T) {
	at := func(days int) Time { return scriptStart.Add(time.Duration(days) * day) }
	var s Settings
	for _, deploy := range []struct{ day, tombstoneDays int }{{0, 10}, {100, 30}, {105, 365}} {
		s = adopt(t, s, Deployment{Tombstone: time.Duration(deploy.tombstoneDays) * day}, at(deploy.day))
	}
	p := Policy{Tombstone: s.Tombstone}
	s.Apply(&p)
	for _, c := range []struct {
		minted, now int
		forgotten   bool
	}{{50, 106, true}, {99, 108, false}, {99, 109, true}, {104, 134, true}, {106, 400, false}, {106, 471, true}} {
		if got := p.Forgotten(at(c.minted), at(c.now)); got != c.forgotten {
			t.Errorf("a key of day %d counts as forgotten on day %d: %t", c.minted, c.now, got)
		}
	}
}
