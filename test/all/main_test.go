package main

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestEveryTestIsInAListedModule(t *testing.T) {
	tree := os.DirFS("../..")
	found := map[string]bool{}
	err := fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." && (d.Name()[0] == '.' || d.Name() == "testdata") {
			return fs.SkipDir
		}
		for dir := name; strings.HasSuffix(name, "_test.go") && dir != "."; {
			dir = path.Dir(dir)
			if _, err := fs.Stat(tree, path.Join(dir, "go.mod")); err == nil {
				found[dir] = true
				break
			}
		}
		return err
	})
	if err != nil || len(found) != len(modules) || slices.ContainsFunc(modules, func(dir string) bool { return !found[dir] }) {
		t.Errorf("the modules with tests are %v, and those listed %q (%v)", found, modules, err)
	}
}
