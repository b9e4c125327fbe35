package task

import "slices"

// UnrecordedEffects is what a head knows of effects that may have been sent and have no intent. A restore of the table forgets
// intents, and release 334ba21 wrote none for keyed effects. The zero value says that there are none.
type UnrecordedEffects struct {
	// Since is the claim time of the oldest run that may have left a keyed effect unrecorded.
	Since Time `cbor:"1,keyasint,omitempty"`
	// Until is when the latest such run stopped. It is zero while that run holds the lease.
	Until Time `cbor:"2,keyasint,omitempty"`
	// Unsure names the keyed effects that are known to have ended without an outcome.
	Unsure []string `cbor:"3,keyasint,omitempty"`
	// Blind is set once such a run has vanished without saying which effects it had started. A pause alone does not
	// clear it, since a deploy may have put that in front of them.
	Blind bool `cbor:"4,keyasint,omitempty"`
	// RestoredAt is set if a restore may have forgotten runs of the task. Those may have started any kind of effect.
	RestoredAt Time `cbor:"5,keyasint,omitempty"`
	// Passed is set once a later run has recorded an effect, and so has come to where the run that vanished was.
	Passed bool `cbor:"6,keyasint,omitempty"`
}

// UnnamedEffect stands, among the intents of an ended task, for whatever a run that vanished may have sent.
const UnnamedEffect = "(unnamed)"

// Unaccounted reports whether a run that stores no intents holds the lease, or has vanished and not been caught up with.
func (x *UnrecordedEffects) Unaccounted() bool {
	return x.Since != 0 && x.RestoredAt == 0 && !x.Passed && (x.Blind || x.Until == 0)
}

// Covers reports whether the named keyed effect may have been sent with no intent.
func (x *UnrecordedEffects) Covers(name string) bool { return x.Blind || x.Names(name) }

// Names reports whether it is known to have been.
func (x *UnrecordedEffects) Names(name string) bool { return slices.Contains(x.Unsure, name) }

// cutOff notes that the run which holds the lease has lost it.
func (x *UnrecordedEffects) cutOff(now Time) {
	if x.Since != 0 && x.RestoredAt == 0 {
		x.Blind, x.Until = true, now
	}
}

// noteRestore notes what a restore may have forgotten of the task: all that it did after its last entry from before the
// restore. That goes for a task that was made since as well, if its key is older, because it may be a second making.
func (d *decision) noteRestore() {
	h, restoredAt := &d.Head, d.policy.RestoredAt
	since := Earliest(h.CreatedAt, h.KeyTime)
	if since >= restoredAt || h.Unrecorded.RestoredAt >= restoredAt {
		return
	}
	for i := range d.before.Journal {
		if at := d.before.Journal[i].At; at < restoredAt {
			since = max(since, at)
		}
	}
	x := &h.Unrecorded
	x.Since, x.Until, x.Blind, x.RestoredAt = Earliest(x.Since, since), restoredAt, true, restoredAt
}

// inherited returns the UnrecordedEffects of a child that the task makes: the restore may have forgotten that very child.
func (x *UnrecordedEffects) inherited() UnrecordedEffects {
	if x.RestoredAt == 0 {
		return UnrecordedEffects{}
	}
	return UnrecordedEffects{Since: x.Since, Until: x.Until, Blind: true, RestoredAt: x.RestoredAt}
}

// endRun clears x if nothing is left of it when a run ends in good order. It takes a pause or a finish to show
// that the agent has started all that the run which vanished could have.
func (x *UnrecordedEffects) endRun(kind EndKind) {
	if len(x.Unsure) == 0 && (!x.Blind || (x.Passed && x.RestoredAt == 0 && kind <= Pause)) {
		*x = UnrecordedEffects{}
	}
}

// intendUnrecorded gives an intent to each effect that is known to be in doubt and has none, so that a task which
// ends stays parked for it. Only the key of a step at which the task parked is known here.
func (d *decision) intendUnrecorded(state State) {
	h := &d.Head
	x := h.Unrecorded
	if p := h.Parked; p != nil && p.Step.Kind == EffectStep && h.Intent(p.Step.Name) == nil && x.Covers(p.Step.Name) && p.SettlesAt != 0 {
		h.Intents = append(h.Intents, Intent{Name: p.Step.Name, Key: p.Key, Input: p.Input, SettlesAt: p.SettlesAt, KeyedSince: x.Since})
	}
	for _, name := range x.Unsure {
		if h.Intent(name) == nil {
			h.Intents = append(h.Intents, Intent{Name: name, SettlesAt: x.Until.Add(d.policy.Lease), KeyedSince: x.Since})
		}
	}
	if x.Blind && x.Unaccounted() && len(h.Intents) == 0 && state != Completed {
		h.Intents = append(h.Intents, Intent{Name: UnnamedEffect, SettlesAt: x.Until.Add(d.policy.Lease), KeyedSince: x.Since})
	}
	h.Unrecorded.Unsure = nil
	h.Unrecorded.endRun(Finish)
}
