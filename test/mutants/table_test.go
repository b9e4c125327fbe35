package main

import (
	"bytes"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheTableMatchesTheSource(t *testing.T) {
	const root = "../.."
	seen := map[string]bool{}
	for _, m := range table() {
		if seen[m.safeguard] || m.snippet == m.replacement || strings.HasSuffix(m.file, "_test.go") {
			t.Errorf("%s: it is listed twice, or changes nothing in the product", m)
		}
		seen[m.safeguard] = true

		source, err := m.source(root)
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), m.file, source, parser.SkipObjectResolution)
		}
		if err != nil {
			t.Errorf("%s: %v", m, err)
		}

		name, _, _ := strings.Cut(m.test.name, "/")
		files, err := filepath.Glob(filepath.Join(root, m.test.dir, "*_test.go"))
		if err != nil || !slices.ContainsFunc(files, func(file string) bool {
			data, err := os.ReadFile(file)
			return err == nil && bytes.Contains(data, []byte("\nfunc "+name+"("))
		}) {
			t.Errorf("%s: there is no test %s", m, m.test)
		}
	}
}
