//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```")
	// invocation finds the command, or a project's build of it, where a shell would run it.
	invocation = regexp.MustCompile(`(?m)(?:^ *|&& |<\()(?:\w+=\S+ )*(?:onceward|go run \./cmd/\w+) (.*)`)
	inlineCall = regexp.MustCompile("`onceward ([^`\n]+)`")
	shellWord  = regexp.MustCompile(`'[^']*'|"[^"]*"|[#|&)]|[^\s)]+`)
)

// arguments splits the rest of a shell line into words, up to the end of its first command.
func arguments(line string) (args []string) {
	for _, word := range shellWord.FindAllString(line, -1) {
		if slices.Contains([]string{"#", "|", "&", ")"}, word) {
			break
		}
		args = append(args, strings.Trim(word, `'"`))
	}
	return args
}

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// With --help the command does nothing, but it still refuses an unknown subcommand, flag or value.
func TestEveryCommandInTheDocsIsAccepted(t *testing.T) {
	run(t, nil, 2, "unknown flag", "tasks", "list", "--praked", "--help")
	run(t, nil, 2, "unknown command", "tasks", "lst", "--help")

	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no docs: %v", err)
	}
	var lines []string
	for _, path := range append(pages, "../../README.md", "../../SECURITY.md", "../../CONTRIBUTING.md") {
		page := readPage(t, path)
		calls := inlineCall.FindAllStringSubmatch(page, -1)
		for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
			calls = append(calls, invocation.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1)...)
		}
		for _, call := range calls {
			lines = append(lines, call[1])
		}
	}
	if !slices.Contains(lines, "tasks check --stack billing && sam deploy") {
		t.Errorf("a known command is not among %q", lines)
	}
	slices.Sort(lines)
	for _, line := range slices.Compact(lines) {
		// A last flag that lacks its value takes the first --help.
		run(t, nil, 0, "Usage:", append(arguments(line), "--help", "--help")...)
	}
}

// The server gets a free port in place of 8080, and net/http posts what curl would.
func TestTheReadmesFirstCommandsWork(t *testing.T) {
	blocks := shellBlock.FindAllStringSubmatch(readPage(t, "../../README.md"), -1)
	var dev *server
	var body string
	for _, block := range blocks[:2] {
		for _, call := range invocation.FindAllStringSubmatch(block[1], -1) {
			if args := arguments(call[1]); args[0] == "dev" {
				dev = startDev(t, args[1:]...)
			} else {
				run(t, nil, 0, "", args...)
			}
		}
		if _, data, ok := strings.Cut(block[1], "curl -s 127.0.0.1:8080 -d "); ok {
			body = arguments(data)[0]
		}
	}
	if dev == nil || body == "" {
		t.Fatal("the README's first two blocks do not start dev and call it with curl")
	}

	curl := func(want ...string) {
		reply, err := http.Post(dev.url, "application/x-www-form-urlencoded", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		got, err := io.ReadAll(reply.Body)
		for _, text := range want {
			if err != nil || !strings.Contains(string(got), text) {
				t.Fatalf("want %s, got %s (%v)", text, got, err)
			}
		}
	}
	curl(`"replayed":false`)
	dev.await("completed")
	curl(`"replayed":true`, `"receipt"`)
}
