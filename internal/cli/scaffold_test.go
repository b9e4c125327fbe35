package cli_test

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/cli"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func release() cli.Source {
	source, _ := cli.Published("v1.2.3", debug.Module{})
	return source
}

func project(dir string) cli.Project {
	return cli.Project{Dir: dir, Module: "example.org/billing", Name: "billing"}
}

func TestParse(t *testing.T) {
	for arg, want := range map[string]cli.Project{
		"billing":                    {Dir: "billing", Module: "example.com/billing", Name: "billing"},
		"fmt":                        {Dir: "fmt", Module: "example.com/fmt", Name: "fmt"},
		"my_agent.go":                {Dir: "my_agent.go", Module: "example.com/my_agent.go", Name: "my-agent-go"},
		"./my agents/billing/":       {Dir: filepath.Join("my agents", "billing"), Module: "example.com/billing", Name: "billing"},
		"github.com/acme/billing":    {Dir: "billing", Module: "github.com/acme/billing", Name: "billing"},
		"github.com/acme/billing/v2": {Dir: "billing", Module: "github.com/acme/billing/v2", Name: "billing"},
	} {
		if got, err := cli.ParseProject(arg); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", arg, got, err)
		}
	}
	for arg, want := range map[string]string{
		"":                       "empty",
		"9lives":                 "start with a letter",
		"two words":              "start with a letter",
		`a"b`:                    "start with a letter",
		"café":                   "start with a letter",
		"~/billing":              "has not expanded",
		"https://example.org/a":  "is a URL",
		"example.org/a b":        "For a directory",
		"testdata":               "passes over",
		"vendor":                 "cannot import",
		"con":                    "Windows",
		cli.Module:               "overlaps",
		cli.Module + "/agent":    "overlaps",
		strings.Repeat("a", 129): "129 characters",
	} {
		if _, err := cli.ParseProject(arg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", arg, err, want)
		}
	}
}

func TestOnlyAVersionThatOthersCanFetchIsPublished(t *testing.T) {
	const pseudo = "v0.0.0-20260101000000-0123456789ab"
	for version, want := range map[string]bool{"v1.2.3": true, "v0.1.0-rc.1": true, "v1.2.3+dirty": false, "(devel)": false, pseudo: false} {
		if _, got := cli.Published(version, debug.Module{Version: version}); got != want {
			t.Errorf("%s: got %t", version, got)
		}
	}
	if _, ok := cli.Published(pseudo, debug.Module{Version: pseudo, Sum: "h1:x"}); !ok {
		t.Error("a commit that was downloaded does not count as published")
	}
	if _, ok := cli.Published("v0.0.0", debug.Module{Version: "v0.0.0", Replace: &debug.Module{Path: "/clone"}}); ok {
		t.Error("the tool of a project that builds from a checkout counts as published")
	}
}

func TestCheckoutMustBeOnceward(t *testing.T) {
	other := t.TempDir()
	put(t, filepath.Join(other, "go.mod"), "module example.org/other\n")
	for dir, want := range map[string]string{"": "empty", t.TempDir(): "not a checkout", other: `"example.org/other"`} {
		if _, err := cli.Checkout(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", dir, err, want)
		}
	}
}

// These break when a shared file changes in a way that render does not follow.
func TestAProjectSharesTheRepositorysFilesUnderItsOwnName(t *testing.T) {
	dir := t.TempDir()
	if err := cli.WriteProject(onceward.Files(), project(dir), release()); err != nil {
		t.Fatal(err)
	}
	for name, wants := range map[string][]string{
		"samconfig.toml":         {`stack_name = "billing"`, `s3_prefix = "billing"`},
		"go.mod":                 {"module example.org/billing\n", "require " + cli.Module + " v1.2.3\n", "tool " + cli.Module + "/cmd/onceward\n"},
		"functions/send/main.go": {`"example.org/billing/card"`, "card.New()"},
		"functions/get/main.go":  {`"example.org/billing/card"`, "card.New()"},
		"cmd/billing/main.go":    {`Name: "billing"`},
		".gitignore":             {"/.onceward/", "/stack.gen.yaml\n"},
	} {
		for _, want := range wants {
			if !strings.Contains(read(t, dir, name), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestWriteLosesNothing(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "README.md")
	put(t, mine, "mine")
	for target, want := range map[string]string{dir: `it holds "README.md"`, mine: "is not a directory", filepath.Join(mine, "below"): "not a directory"} {
		if err := cli.WriteProject(onceward.Files(), project(target), release()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", target, err, want)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || read(t, mine) != "mine" {
		t.Errorf("the directory changed: %v", entries)
	}
}

func TestWriteAcceptsAnEmptyRepository(t *testing.T) {
	dir := t.TempDir()
	put(t, filepath.Join(dir, ".git", "HEAD"), "mine")
	if err := cli.WriteProject(onceward.Files(), project(dir), release()); err != nil || read(t, dir, ".git", "HEAD") != "mine" {
		t.Error(err)
	}
}

func TestAWriteThatFailsHalfwayRemovesWhatItMade(t *testing.T) {
	dir := t.TempDir()
	p := project(filepath.Join(dir, "new", "billing"))
	p.Name = strings.Repeat("a", 300) // too long for the directory under cmd, which is written after app
	if err := cli.WriteProject(onceward.Files(), p, release()); err == nil {
		t.Fatal("no error")
	}
	if entries, err := os.ReadDir(dir); len(entries) != 0 || err != nil {
		t.Errorf("left %v, %v", entries, err)
	}
}
