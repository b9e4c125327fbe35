package main

import (
	"os"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/cli"
)

func TestInitSaysWhatToDoNext(t *testing.T) {
	for _, c := range []struct {
		name, version string
		args          []string
		env           map[string]string
		code          int
		written       bool
		wants         []string
	}{
		{name: "files only", version: "v1.2.3", args: []string{"my agents/billing", "--no-tidy"}, written: true,
			wants: []string{"version v1.2.3", "cd 'my agents/billing'\n  go mod tidy\n"}},
		{name: "offline", version: "v1.2.3", args: []string{"my agents/billing"}, env: map[string]string{"GOPROXY": "off"}, code: 1, written: true,
			wants: []string{"is written, but", "GOPROXY=off", "cd 'my agents/billing' && go mod tidy", "go mod edit -replace"}},
		{name: "no Go", version: "v1.2.3", args: []string{"my agents/billing"}, env: map[string]string{"PATH": ""}, code: 1, written: true,
			wants: []string{"Install Go"}},
		{name: "unpublished", version: "(devel)", args: []string{"my agents/billing"}, code: 2, wants: []string{"add --checkout DIR"}},
		{name: "wrong checkout", version: "v1.2.3", args: []string{"my agents/billing", "--checkout", "."}, code: 2, wants: []string{"not a checkout"}},
		{name: "bad name", version: "v1.2.3", args: []string{"my agents/9"}, code: 2, wants: []string{"start with a letter"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			var out strings.Builder
			if code := cli.Run(t.Context(), cli.App{Version: c.version, Files: onceward.Files()}, append([]string{"init"}, c.args...), &out, &out); code != c.code {
				t.Errorf("exit %d, want %d: %s", code, c.code, &out)
			}
			for _, want := range c.wants {
				if !strings.Contains(out.String(), want) {
					t.Errorf("no %q in:\n%s", want, &out)
				}
			}
			if strings.Contains(out.String(), `\t`) {
				t.Errorf("an escaped tab in:\n%s", &out)
			}
			if _, err := os.Stat("my agents"); (err == nil) != c.written {
				t.Errorf("want written to be %t: %v", c.written, err)
			}
		})
	}
}
