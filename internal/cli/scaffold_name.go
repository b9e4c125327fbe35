package cli

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// Project says where a new module goes and what it is called. None of its Go packages is named after it, so
// its name need not be a Go identifier.
type Project struct {
	// Dir is the directory to write.
	Dir string
	// Module is the module's path.
	Module string
	// Name is that of the command, the card and the stack. It needs no quoting in Go, TOML or a shell.
	Name string
}

// maxName is CloudFormation's limit on a stack's name.
const maxName = 128

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*$`)

// ParseProject reads a name, a directory or a module path. As in Go, a module path starts with a host name.
func ParseProject(arg string) (Project, error) {
	var p Project
	var last string
	first, _, nested := strings.Cut(arg, "/")
	switch {
	case arg == "":
		return p, errors.New("the name is empty")
	case strings.Contains(arg, "://"):
		return p, errors.New("the name is a URL: give a module path, such as github.com/acme/billing")
	case strings.HasPrefix(arg, "~"):
		return p, fmt.Errorf("the shell has not expanded the ~ in %q: spell the directory out", arg)
	case nested && strings.Index(first, ".") > 0 && !strings.Contains(first, `\`):
		p.Module = strings.TrimSuffix(arg, "/")
		if err := module.CheckPath(p.Module); err != nil {
			return p, fmt.Errorf("%w. For a directory, start with ./", err)
		}
		unversioned, _, _ := module.SplitPathVersion(p.Module)
		last = path.Base(unversioned)
		p.Dir = last
	default:
		p.Dir = filepath.Clean(arg)
		abs, err := filepath.Abs(p.Dir)
		if err != nil {
			return p, err
		}
		// A bare name could be one of the standard library's, or a word that the go command reserves.
		last = filepath.Base(abs)
		p.Module = "example.com/" + last
	}
	p.Name = strings.NewReplacer("_", "-", ".", "-").Replace(last)

	switch {
	case !validName.MatchString(last):
		return p, fmt.Errorf("%q cannot name a stack: start with a letter, and use only A-Z, a-z, 0-9, '-', '_' and '.'", last)
	case len(last) > maxName:
		return p, fmt.Errorf("the name has %d characters, and a stack's may have %d", len(last), maxName)
	case p.Name == "testdata":
		return p, errors.New(`the go command passes over directories called "testdata": choose another name`)
	case slices.Contains(strings.Split(p.Module, "/"), "vendor"):
		return p, errors.New(`Go cannot import a path with "vendor" in it: choose another name`)
	case p.Module == Module || strings.HasPrefix(Module, p.Module+"/") || strings.HasPrefix(p.Module, Module+"/"):
		return p, fmt.Errorf("%s overlaps Onceward's own module path: choose another", p.Module)
	}
	return p, module.CheckPath(p.Module)
}
