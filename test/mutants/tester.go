package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// tester runs tests in the module at root.
type tester struct {
	root  string
	seeds int
}

var errSurvived = errors.New("the test passes without the safeguard")

// violation is how the simulation reports a broken guarantee. It has other ways to fail, which catch nothing.
var violation = regexp.MustCompile(`seed \d+ breaks G\d+: .*`)

// control runs t on the product as it is.
func (r tester) control(ctx context.Context, t test) error {
	passed, output, err := r.run(ctx, t)
	if err == nil && !passed {
		return fmt.Errorf("%s fails with the safeguard in place:\n%s", t, output)
	}
	return err
}

// try runs m's test on m, and says how it failed.
func (r tester) try(ctx context.Context, m mutant) (evidence string, err error) {
	source, err := m.source(r.root)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	mutated, overlay := filepath.Join(dir, filepath.Base(m.file)), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.file: mutated}})
	if err := errors.Join(err, os.WriteFile(mutated, []byte(source), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}

	passed, output, err := r.run(ctx, m.test, "-overlay", overlay)
	switch found := violation.FindString(output); {
	case err != nil:
		return "", err
	case passed:
		return "", errSurvived
	case m.test != simulation:
		return m.test.String() + " fails", nil
	case found == "":
		return "", fmt.Errorf("the simulation fails, but names no broken guarantee:\n%s", output)
	default:
		return "simulation: " + found, nil
	}
}

// run returns an error unless t ran and came to a verdict of its own.
func (r tester) run(ctx context.Context, t test, flags ...string) (passed bool, output string, err error) {
	args := append([]string{"test", "-json", "-count=1", "-vet=off", "-failfast", "-timeout=5m", "-run", t.pattern()}, flags...)
	args = append(args, "./"+t.dir)
	if t == simulation {
		// One schedule at a time, so that the first to fail is always the same.
		args = append(args, "-cpu=1", "-seeds", strconv.Itoa(r.seeds))
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = r.root, &stderr
	stdout, exit := cmd.Output()

	var text strings.Builder
	var verdict string
	var unbuilt, panicked bool
	for events := json.NewDecoder(bytes.NewReader(stdout)); events.More(); {
		var e struct{ Action, Test, Output string }
		if err := events.Decode(&e); err != nil {
			return false, "", fmt.Errorf("read the output of go test: %w", err)
		}
		text.WriteString(e.Output)
		unbuilt = unbuilt || e.Action == "build-fail"
		panicked = panicked || strings.HasPrefix(e.Output, "panic: ") || strings.HasPrefix(e.Output, "fatal error: ")
		if e.Test == t.name && (e.Action == "pass" || e.Action == "fail") {
			verdict = e.Action
		}
	}
	const most = 4 << 10
	output = text.String() + stderr.String()
	output = strings.TrimSpace(output[:min(len(output), most)])
	switch {
	case unbuilt:
		return false, "", fmt.Errorf("it does not compile:\n%s", output)
	case panicked:
		return false, "", fmt.Errorf("%s panics or times out:\n%s", t, output)
	case verdict == "" && exit == nil:
		return false, "", fmt.Errorf("%s does not exist, or is skipped", t)
	case verdict == "" || (verdict == "pass" && exit != nil):
		return false, "", fmt.Errorf("go test fails outside %s: %w\n%s", t, exit, output)
	}
	return verdict == "pass", output, nil
}
