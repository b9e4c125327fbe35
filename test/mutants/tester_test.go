package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const guard = `package guard

func Allowed(n int) bool { return n < 10 }

func Unchecked() int { return 1 }
`

const guardTest = `package guard

import "testing"

func TestLimit(t *testing.T) {
	t.Run("ten", func(t *testing.T) {
		if Allowed(10) {
			t.Error("10 is allowed")
		}
	})
}

func TestBroken(t *testing.T) { t.Error("always") }
`

func TestOnlyATestThatTheMutationMakesFailIsACatch(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{"go.mod": "module guard\n", "guard.go": guard, "guard_test.go": guardTest} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ snippet, replacement, test, want string }{
		{"n < 10", "true", "TestLimit/ten", "1 of 1 mutants caught"},
		{"return 1", "return 2", "TestLimit", "SURVIVED"},
		{"n < 11", "true", "TestLimit", "0 times"},
		{"return", "", "TestLimit", "2 times"},
		{"n < 10", "m < 10", "TestLimit", "does not compile"},
		{"n < 10", "true", "TestLimit/te", "does not exist"},
		{"n < 10", "true", "TestBroken", "fails with the safeguard in place"},
		{"return n < 10", "panic(n)", "TestLimit", "panics"},
	} {
		t.Run(c.want, func(t *testing.T) {
			var out strings.Builder
			m := mutant{file: "guard.go", snippet: c.snippet, replacement: c.replacement, test: test{".", c.test}}
			err := tester{root: root}.tryAll(t.Context(), &out, []mutant{m})
			if !strings.Contains(out.String(), c.want) || (err == nil) != strings.HasSuffix(c.want, "caught") {
				t.Errorf("got %v after:\n%s", err, &out)
			}
		})
	}
	if data, err := os.ReadFile(filepath.Join(root, "guard.go")); err != nil || string(data) != guard {
		t.Errorf("the source has changed: %v\n%s", err, data)
	}
}
