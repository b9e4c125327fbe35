package main

// settings keep a changed parameter or a restore from repeating anything.
var settings = []mutant{
	{
		guarantee: "G4", safeguard: "a new table has a namespace of its own",
		file: "internal/store/settings.go", test: test{"pkg/serverless", "TestTwoStacksOfOneNameHaveKeysOfTheirOwn"},
		snippet:     "len(callers) == 0 {",
		replacement: "len(callers) < 0 {",
	},
	{
		guarantee: "G4", safeguard: "a table keeps its namespace",
		file: "internal/task/settings.go", test: test{"pkg/serverless", "TestATableInUseKeepsItsNamespace"},
		snippet:     `if s.Namespace == "" {`,
		replacement: `if d.Namespace != "" {`,
	},
	{
		guarantee: "G1", safeguard: "a table refuses another way to name its callers",
		file: "internal/task/settings.go", test: test{"pkg/serverless", "TestAnotherAuthIsRefusedOnceACallerWasAdmitted"},
		snippet:     "s.Auth != d.Auth {",
		replacement: "false {",
	},
	{
		guarantee: "G8", safeguard: "a key from before a raise of the tombstone keeps the shorter one",
		file: "internal/task/policy.go", test: simulation,
		snippet:     "if keyTime <= p.Shorter.Until {",
		replacement: "if false {",
	},
	{
		guarantee: "G4", safeguard: "a task from before a restore parks before a guarded effect",
		file: "internal/task/run.go", test: simulation,
		snippet:     "\td.noteRestore()\n",
		replacement: "",
	},
	{
		guarantee: "G4", safeguard: "a restored task's child is in the same doubt",
		file: "internal/task/link.go", test: test{"pkg/agent", "TestTheChildOfARestoredTaskParksToo"},
		snippet:     ", Unrecorded: h.Unrecorded.inherited()",
		replacement: "",
	},
}
