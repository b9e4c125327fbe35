package main

var cutShortTurn = test{"pkg/agent/executor", "TestATurnThatIsCutShortParksUntilItIsRedriven"}

// turns keep an executor that has no steps from doing its work twice.
var turns = []mutant{
	{
		guarantee: "G4", safeguard: "a turn that was cut short parks",
		file: "internal/task/turn.go", test: cutShortTurn,
		snippet:     "if t.Attempts <= 1 || len(t.Intents) > 0 {",
		replacement: "if true {",
	},
	{
		guarantee: "G4", safeguard: "a run's word that it did nothing holds for that run alone",
		file: "internal/task/turn.go", test: cutShortTurn,
		snippet:     " && e.Fence == t.Fence-1",
		replacement: "",
	},
}
