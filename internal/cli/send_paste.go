package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/pkg/agent"
)

// answerCommand returns the command that answers a task's question, or "" if it asks none.
func answerCommand(cmd *cobra.Command, taskID string, state agent.State, question int64) string {
	if !state.Waiting() {
		return ""
	}
	return commandFor(cmd, "send", append(givenFlags(cmd, "outbox", "outbox-table", "dynamodb", "caller"),
		"--task", taskID, "--answers", strconv.FormatInt(question, 10), "TEXT")...)
}

// commandFor returns a line to paste, which runs another command against cmd's server.
func commandFor(cmd *cobra.Command, name string, args ...string) string {
	return pasteLine(slices.Concat([]string{cmd.Root().Name(), name}, givenFlags(cmd, "url", "sigv4", "token"), args))
}

// givenFlags repeats those of the flags that were given, with a placeholder for the token.
func givenFlags(cmd *cobra.Command, names ...string) (words []string) {
	for _, name := range names {
		switch flag := cmd.Flags().Lookup(name); {
		case flag == nil || !flag.Changed:
		case name == "token":
			words = append(words, "--token", "TOKEN")
		case flag.NoOptDefVal == "":
			words = append(words, "--"+name, flag.Value.String())
		case flag.Value.String() == flag.NoOptDefVal:
			words = append(words, "--"+name)
		}
	}
	return words
}

// pasteLine quotes words so that a shell reads them back exactly, and a terminal acts on none.
func pasteLine(words []string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		switch {
		case bareWord.MatchString(w):
			quoted[i] = w
		case plain(w) == w:
			quoted[i] = shellQuote(w)
		default:
			var octal strings.Builder
			for _, b := range []byte(w) {
				fmt.Fprintf(&octal, `\%03o`, b)
			}
			quoted[i] = `"$(printf '` + octal.String() + `')"`
		}
	}
	return strings.Join(quoted, " ")
}
