//go:build unix

package ddblocal

import (
	"io"
	"os/exec"
	"syscall"
)

// macOS has no parent-death signal, so a shell watches a pipe that only this process can write to.
// The kernel closes the pipe however this process ends. SIGKILL is safe: SQLite commits each write.
const watchdog = `
scratch=$1; shift
exec 3<&0
"$@" </dev/null 3<&- &
child=$!
{ read -r _ <&3; kill -9 "$child"; } >/dev/null 2>&1 &
watcher=$!
wait "$child" 2>/dev/null
kill "$watcher" 2>/dev/null
rm -rf "$scratch"
`

// startTethered runs argv in scratch until stop is called or this process ends.
func startTethered(argv []string, scratch string, output io.Writer) (cmd *exec.Cmd, stop func(), err error) {
	cmd = exec.Command("/bin/sh", append([]string{"-c", watchdog, "ddblocal", scratch}, argv...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = scratch, output, output
	// Its own group keeps Ctrl-C away, so that the parent still has a database while it shuts down.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	return cmd, func() { _ = pipe.Close() }, cmd.Start()
}
