package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// Module is Onceward's module path.
const Module = "github.com/onceward/onceward"

// Source is where a project gets Onceward from.
type Source struct {
	version, checkout string
}

// IsCheckout says whether Onceward is read from a directory, and so need not be fetched.
func (s Source) IsCheckout() bool { return s.checkout != "" }

func (s Source) String() string {
	if s.checkout != "" {
		return "the checkout at " + s.checkout
	}
	return "version " + s.version
}

// Published returns the source for a command of that version, if others can fetch it. Main is the main
// module of the command's build.
func Published(version string, main debug.Module) (Source, bool) {
	// Go gives a build from a clone a pseudo-version too, whether or not its commit was ever pushed. Only a
	// module that was downloaded has a sum. The version of a replaced module says nothing about its code.
	downloaded := main.Sum != "" && main.Version == version
	ok := main.Replace == nil && module.Check(Module, version) == nil && module.CanonicalVersion(version) == version &&
		(downloaded || !module.IsPseudoVersion(version))
	return Source{version: version}, ok
}

// Checkout returns the source for a copy of Onceward's repository in dir.
func Checkout(dir string) (Source, error) {
	if dir == "" {
		return Source{}, errors.New("the directory's name is empty")
	}
	// sam build compiles a copy of the project somewhere else, where a relative path leads nowhere.
	abs, err := filepath.Abs(dir)
	if err != nil {
		return Source{}, err
	}
	text, err := os.ReadFile(filepath.Join(abs, "go.mod"))
	if err != nil {
		return Source{}, fmt.Errorf("%s is not a checkout of Onceward: %w", dir, err)
	}
	if found := modfile.ModulePath(text); found != Module {
		return Source{}, fmt.Errorf("%s is not a checkout of Onceward: its module is %q", dir, found)
	}
	return Source{version: "v0.0.0", checkout: abs}, nil
}

// goMod requires Onceward alone, and makes its command a tool. From that, go mod tidy takes the versions
// that Onceward is tested with.
func (s Source) goMod(modulePath string, oncewards []byte) ([]byte, error) {
	own, err := modfile.ParseLax("go.mod", oncewards, nil)
	if err != nil {
		return nil, err
	}
	var f modfile.File
	err = errors.Join(f.AddModuleStmt(modulePath), f.AddGoStmt(own.Go.Version), f.AddRequire(Module, s.version),
		f.AddTool(Module+"/cmd/onceward"))
	if s.checkout != "" {
		err = errors.Join(err, f.AddReplace(Module, "", s.checkout, ""))
	}
	return modfile.Format(f.Syntax), err
}
