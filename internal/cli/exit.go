package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// A code means the same in every command that gives it.
const (
	exitFailure      = 1
	exitUsage        = 2
	exitNotFound     = 3
	exitRefused      = 4
	exitExpired      = 5
	exitPending      = 6
	exitNotDone      = 7
	exitInconclusive = 8
	exitAsking       = 9
	exitParked       = 10
	exitRunning      = 11
)

const exitCodes = `Exit codes: 0 success, 1 failure, 2 wrong usage, 3 what was named does not exist.`

// exitError is an error with an exit code of its own.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// action adapts a command's work. Its errors are failures unless they carry another code.
func action(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, coded := errors.AsType[exitError](err); err != nil && !coded {
			return exitError{exitFailure, err}
		}
		return err
	}
}
