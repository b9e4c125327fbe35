package cli

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// maxComplaints is how many of Go's are shown. It repeats one cause for every package that needs a module.
const maxComplaints = 3

// TidyProject fetches a written project's dependencies, and completes its go.mod.
func TidyProject(ctx context.Context, p Project) error {
	cmd := exec.CommandContext(ctx, "go", "mod", "tidy")
	cmd.Dir = p.Dir
	// A git that Go has started may hold the output open after an interrupt.
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err == nil {
		return nil
	}
	var shown string
	// A complaint goes on in indented lines, and its cause comes last.
	for line := range strings.Lines(strings.ReplaceAll(string(out), "\n\t", " ")) {
		progress := strings.HasPrefix(line, "go: downloading ") || strings.HasPrefix(line, "go: finding ")
		if !progress && strings.Count(shown, "\n") < maxComplaints {
			shown += "\n" + strings.TrimSpace(line)
		}
	}
	return fmt.Errorf("go mod tidy: %w%s", err, shown)
}
