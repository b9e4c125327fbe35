//go:build unix

package cli

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsAPastedLineBackExactly(t *testing.T) {
	words := []string{"a-1", "", "it's $HOME `pwd` *", "می\u200cخواهم", "%s\x1b[2J'"}
	line := pasteLine(words)
	got, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+line).Output()
	if err != nil || string(got) != strings.Join(words, "\n")+"\n" || plain(line) != line {
		t.Errorf("%q is read as %q (%v)", line, got, err)
	}
}
