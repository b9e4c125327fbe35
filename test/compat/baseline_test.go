package compat

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/onceward/onceward/internal/testkit/storetest"
)

var rewrite = flag.Bool("rewrite", false, "write the fixtures and baselines before checking them")

func TestMain(m *testing.M) { storetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func output(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	// As a release is built, whose cached packages this then shares.
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath "+os.Getenv("GOFLAGS")), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

func writeLines(t *testing.T, path string, lines []string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// missing returns the lines of want that are not in got.
func missing(want, got []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(got, line) })
}

// baseline fails on additions too: until one is recorded, nothing would notice its removal.
func baseline(t *testing.T, name string, offered []string) {
	t.Helper()
	slices.Sort(offered)
	path := filepath.Join("testdata", name)
	if *rewrite {
		writeLines(t, path, offered)
	}
	recorded := readLines(t, path)
	if gone := missing(recorded, offered); len(gone) > 0 {
		t.Errorf("Removed or changed, which breaks users. Put these back:\n%s", strings.Join(gone, "\n"))
	}
	if added := missing(offered, recorded); len(added) > 0 {
		t.Errorf("Not in %s. To promise these for good, run `make baseline`:\n%s", path, strings.Join(added, "\n"))
	}
}

var (
	helpCommand = regexp.MustCompile(`^  ([a-z-]+) `)
	helpFlag    = regexp.MustCompile(`^ +(?:(-\w), )?(--[a-z0-9-]+)( \S+)?  +(?:.*\(default ([^()]+)\)$)?`)
)

// listCommand reads a command's help as a user does, and then that of each command beneath it.
func listCommand(t *testing.T, program string, words ...string) []string {
	name, section := strings.Join(append([]string{"onceward"}, words...), " "), ""
	lines := []string{name}
	for line := range strings.SplitSeq(string(output(t, program, append(slices.Clone(words), "--help")...)), "\n") {
		if !strings.HasPrefix(line, " ") {
			section = line
		}
		if m := helpCommand.FindStringSubmatch(line); m != nil && section == "Available Commands:" && m[1] != "help" && m[1] != "completion" {
			lines = append(lines, listCommand(t, program, append(slices.Clone(words), m[1])...)...)
		}
		m := helpFlag.FindStringSubmatch(line)
		if m == nil || !strings.HasSuffix(section, "Flags:") || m[2] == "--help" {
			continue
		}
		option := name + " " + m[2]
		if m[3] != "" {
			option += " VALUE"
		}
		if lines = append(lines, option); m[1] != "" {
			lines = append(lines, option+" is also "+m[1])
		}
		if m[4] != "" {
			value, _, _ := strings.Cut(m[4], ", which ")
			lines = append(lines, option+" defaults to "+value)
		}
	}
	return lines
}

func TestBaselineOfTheCommandLine(t *testing.T) {
	program := filepath.Join(t.TempDir(), "onceward.exe")
	output(t, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, module+"cmd/onceward")
	baseline(t, "cli.txt", listCommand(t, program))
}

func TestBaselineOfTheTemplate(t *testing.T) {
	var template struct {
		Parameters map[string]struct {
			Type     string   `yaml:"Type"`
			Default  *string  `yaml:"Default"`
			Values   []string `yaml:"AllowedValues"`
			Pattern  string   `yaml:"AllowedPattern"`
			MinValue string   `yaml:"MinValue"`
			MaxValue string   `yaml:"MaxValue"`
		} `yaml:"Parameters"`
		Resources map[string]struct {
			Type string `yaml:"Type"`
		} `yaml:"Resources"`
		Outputs map[string]yaml.Node `yaml:"Outputs"`
	}
	text, err := os.ReadFile("../../template.yaml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &template))
	var lines []string
	for name, p := range template.Parameters {
		if p.Default == nil {
			t.Errorf("Parameter %s has no default, so an existing stack could not be updated as it is.", name)
			continue
		}
		lines = append(lines, fmt.Sprintf("parameter %s is a %s and defaults to %q", name, p.Type, *p.Default))
		for _, value := range p.Values {
			lines = append(lines, fmt.Sprintf("parameter %s may be %q", name, value))
		}
		for rule, value := range map[string]string{"matches": p.Pattern, "is at least": p.MinValue, "is at most": p.MaxValue} {
			if value != "" {
				lines = append(lines, fmt.Sprintf("parameter %s %s %s", name, rule, value))
			}
		}
	}
	// Under another logical ID, CloudFormation would make a new, empty table.
	for name, r := range template.Resources {
		if r.Type == "AWS::DynamoDB::Table" {
			lines = append(lines, "table "+name)
		}
	}
	for name := range template.Outputs {
		lines = append(lines, "output "+name)
	}
	baseline(t, "template.txt", lines)
}
