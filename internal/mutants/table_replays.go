package main

// replays hold a run to what earlier runs recorded, whatever has been deployed since.
var replays = []mutant{
	{
		guarantee: "G4", safeguard: "no new effect starts while a recorded one is unreached",
		file: "internal/step/effect.go", test: simulation,
		snippet:     "return c.checkNew(c.about, c.Name)",
		replacement: "return nil",
	},
	{
		guarantee: "G4", safeguard: "an open intent must be reached like a recorded effect",
		file: "internal/step/past.go", test: simulation,
		snippet:     "binding: !p.startsChild(name), ",
		replacement: "",
	},
	{
		guarantee: "G4", safeguard: "a task does not end while an effect that happened is unreached",
		file: "internal/step/run.go", test: simulation,
		snippet:     "if err := r.checkEnd(); err != nil {",
		replacement: "if err := error(nil); err != nil {",
	},
	{
		guarantee: "G4", safeguard: "other input on a run's first call of a name parks",
		file: "internal/step/replay.go", test: simulation,
		snippet:     "return m.id == at.Step }",
		replacement: "return false }",
	},
	{
		guarantee: "G4", safeguard: "a key is not sent again with other input",
		file: "internal/step/doubt.go", test: simulation,
		snippet:     "case in.Input != c.about.Input:",
		replacement: "case false:",
	},
	{
		guarantee: "G4", safeguard: "a record in front of its namesakes parks",
		file: "internal/step/record.go", test: simulation,
		snippet:     "return r.checkShift(c.id)",
		replacement: "return nil",
	},
	{
		guarantee: "G4", safeguard: "an answer belongs to the content of its question",
		file: "internal/step/pause.go", test: simulation,
		snippet:     "q.content == content && ",
		replacement: "content == content && ",
	},
	{
		guarantee: "G4", safeguard: "a renamed step keeps the name under which the task met it",
		file: "internal/step/call.go", test: simulation,
		snippet:     "id.Name = r.storedName(kind, name)",
		replacement: "",
	},
	{
		guarantee: "G4", safeguard: "an accepted divergence excuses steps for one version of the agent",
		file: "internal/step/trail.go", test: simulation,
		snippet:     "m.excused = m.excused || parked.Agent == version",
		replacement: "m.excused = true",
	},
	{
		guarantee: "G6", safeguard: "a new effect waits for goroutines that are still replaying",
		file: "internal/step/replay.go", test: simulation,
		snippet:     "for quiet := false; ; {",
		replacement: "for quiet := true; ; {",
	},
	{
		guarantee: "G6", safeguard: "a second call of a running effect waits for the first",
		file: "internal/step/effect.go", test: simulation,
		snippet:     "input: e.Input, queues: true",
		replacement: "input: e.Input",
	},
	{
		guarantee: "G7", safeguard: "an artifact that an earlier run has emitted is not emitted again",
		file: "internal/step/artifact.go", test: simulation,
		snippet:     "slices.Index(o.shown, want); i >= 0 {",
		replacement: "slices.Index(o.shown, want); false {",
	},
	{
		guarantee: "G7", safeguard: "an artifact that differs from an earlier run's is replaced from its start",
		file: "internal/step/artifact.go", test: simulation,
		snippet:     "if o.want == o.have {\n\t\t\tnews",
		replacement: "if true {\n\t\t\tnews",
	},
	{
		guarantee: "G7", safeguard: "an artifact that the last run has not emitted is withdrawn",
		file: "internal/step/artifact.go", test: simulation,
		snippet:     "if o.want != o.have {",
		replacement: "if o.want != o.have && o.chunks != nil {",
	},
	{
		guarantee: "G6", safeguard: "a task that has acted parks on output that is refused",
		file: "internal/step/run.go", test: simulation,
		snippet:     "if r.acted && r.failsOnOutput(&end) {",
		replacement: "if false {",
	},
	{
		guarantee: "G6", safeguard: "text that is cut inside a character is repaired",
		file: "internal/step/artifact.go", test: simulation,
		snippet:     "chunk.Repaired()",
		replacement: "chunk",
	},
	{
		guarantee: "G9", safeguard: "an agent is told its task's parent",
		file: "internal/run/execute.go", test: simulation,
		snippet:     "t.ParentID = rec.Parent.ID",
		replacement: "",
	},
	{
		guarantee: "G9", safeguard: "no new child starts while a recorded step is unreached",
		file: "internal/step/link.go", test: test{"pkg/agent", "TestNothingNewStartsInFrontOfWhatIsRecorded"},
		snippet:     "return r.checkNew(c.about, name)",
		replacement: "return nil",
	},
	{
		guarantee: "G4", safeguard: "a record that is left over from its namesakes parks",
		file: "internal/step/replay.go", test: test{"pkg/agent", "TestARecordRemovedInFrontOfItsNamesakeParks"},
		snippet:     "r.calls[unnumbered(m.id)] > 0",
		replacement: "false",
	},
	{
		guarantee: "G4", safeguard: "a run that pauses in Wait leaves a mark",
		file: "internal/step/wait.go", test: test{"pkg/agent", "TestACallInFrontOfItsNamesakeParks"},
		snippet:     "case r.steps[wait] == nil:",
		replacement: "case false:",
	},
	{
		guarantee: "G4", safeguard: "a question is not asked anew once the task has gone on",
		file: "internal/step/pause.go", test: test{"pkg/agent", "TestARewordedQuestionParksOnceTheTaskHasGoneOn"},
		snippet:     "if err := r.checkReworded(id); err != nil {",
		replacement: "if err := error(nil); err != nil {",
	},
	{
		guarantee: "G4", safeguard: "a record can be known by its input",
		file: "internal/step/record.go", test: test{"pkg/agent", "TestRecordForGivesEachInputItsOwnResultInAnyOrder"},
		snippet:     "name, inputMark, digest)",
		replacement: "name, inputMark, len(digest))",
	},
	{
		guarantee: "G4", safeguard: "a dry run runs no step",
		file: "internal/step/call.go", test: test{"pkg/agent", "TestCheckFindsWhatWouldDivergeAndTouchesNothing"},
		snippet:     "if err == nil && c.Dry {",
		replacement: "if false {",
	},
}
