package cli

import (
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"path"
	"strings"
)

// This file writes a new module with an agent of its own. What such a module has in common with this
// repository comes from the repository's own files, and the rest from the directory project.

// The suffix .in keeps Go's tools and git from taking these files for this repository's.
//
//go:embed all:project
var project embed.FS

// ExampleMessage is a message that a new project's agent completes.
const ExampleMessage = "pay 12.00 for invoice A-1"

// render returns the text of each of a project's files, by its path.
func render(repository fs.FS, p Project, source Source) (map[string]string, error) {
	files := map[string]string{}
	fill := strings.NewReplacer("{{name}}", p.Name, "{{module}}", p.Module, "{{example}}", ExampleMessage)
	err := fs.WalkDir(project, "project", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := project.ReadFile(name)
		name = strings.TrimSuffix(strings.TrimPrefix(name, "project/"), ".in")
		if path.Dir(name) == "cmd" {
			name = path.Join("cmd", p.Name, path.Base(name))
		}
		files[name] = fill.Replace(string(text))
		return err
	})
	shared := func(name string) string {
		text, readErr := fs.ReadFile(repository, name)
		err = errors.Join(err, readErr)
		return string(text)
	}

	files["samconfig.toml"] = strings.ReplaceAll(shared("samconfig.toml"), `"onceward"`, `"`+p.Name+`"`)
	ownCard := strings.NewReplacer(Module+"/examples/refund/card", p.Module+"/card", "card.Refund()", "card.New()")
	for _, function := range []string{"send", "get", "webhook"} {
		name := path.Join("functions", function, "main.go")
		files[name] = ownCard.Replace(shared(name))
	}
	// With these sums, go mod tidy accepts only the code that Onceward was tested with. It drops the unused.
	files["go.sum"] = shared("go.sum")
	oncewards := shared("go.mod")
	if err != nil {
		return nil, err
	}
	goMod, err := source.goMod(p.Module, []byte(oncewards))
	if err != nil {
		return nil, err
	}
	files["go.mod"] = string(goMod)

	// The order of imports depends on the module's path.
	for name, text := range files {
		if path.Ext(name) == ".go" {
			formatted, err := format.Source([]byte(text))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			files[name] = string(formatted)
		}
	}
	return files, nil
}
