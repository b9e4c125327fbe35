package task

import (
	"fmt"
	"time"
)

// Settings is what a table remembers of the deployments that have used it. Keys, callers' names and tombstones outlive
// a deploy, so whatever they rest on is kept beside them, where no parameter can change it by mistake.
type Settings struct {
	// Namespace is part of every downstream key. It is set once.
	Namespace string `cbor:"1,keyasint,omitempty"`
	// Auth says how callers get their names. It is set by the first caller that is admitted.
	Auth string `cbor:"2,keyasint,omitempty"`
	// Table is where these settings were last seen. Finding them elsewhere means that the table has been restored, and
	// RestoredAt is when that was last found.
	Table      string `cbor:"3,keyasint,omitempty"`
	RestoredAt Time   `cbor:"4,keyasint,omitempty"`
	// Tombstone is the latest deployment's.
	Tombstone time.Duration `cbor:"5,keyasint,omitempty"`
	Shorter   Shorter       `cbor:"6,keyasint,omitzero"`
}

// Shorter says that keys minted up to a time may have got a shorter tombstone than today's.
type Shorter struct {
	Tombstone time.Duration `cbor:"1,keyasint"`
	Until     Time          `cbor:"2,keyasint"`
}

// Deployment is how a process is configured. A zero field says nothing.
type Deployment struct {
	// Namespace is for a table that has none yet. Without it, one is made from Name.
	Namespace, Name string
	Auth, Table     string
	// Restored says that the table is a restored one, which its settings cannot tell if the backup had none.
	Restored  bool
	Tombstone time.Duration
}

// rollout is how long processes of an earlier deployment may go on working.
const rollout = time.Hour

// Adopt returns the settings of a table that had s, once d has used it. It refuses a deployment that would give callers
// other names: their tasks would be hidden, and each retry would run again.
func (s Settings) Adopt(d Deployment, now Time) (Settings, error) {
	if s.Auth != "" && d.Auth != "" && s.Auth != d.Auth {
		return s, fmt.Errorf("the table's callers were named by %q, and this deployment uses %q, under which their retries would run again. "+
			"Set Auth and JwtIssuer back. To change them, let every caller finish its pending messages, then run: settings --forget-auth", s.Auth, d.Auth)
	}
	if s.Auth == "" {
		s.Auth = d.Auth
	}
	if s.Namespace == "" {
		s.Namespace = d.Namespace
	}
	if d.Table != "" && d.Table != s.Table {
		if s.Table != "" || d.Restored {
			s.RestoredAt = now
		}
		s.Table = d.Table
	}
	if s.Tombstone != 0 && d.Tombstone > s.Tombstone {
		// What an earlier raise has left counts until today's tombstone would have run out too.
		if s.Shorter.Until.Add(s.Tombstone) <= now || s.Shorter.Tombstone > s.Tombstone {
			s.Shorter.Tombstone = s.Tombstone
		}
		s.Shorter.Until = now.Add(rollout)
	}
	if d.Tombstone != 0 {
		s.Tombstone = d.Tombstone
	}
	return s, nil
}

// Apply gives p what the lifecycle needs to know of the table's past.
func (s Settings) Apply(p *Policy) { p.Shorter, p.RestoredAt = s.Shorter, s.RestoredAt }
