package ddblocal

import (
	"io"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// startTethered runs argv in scratch until stop is called or this process ends.
// Windows ends a job's processes when its last handle closes, and this process holds the only one.
func startTethered(argv []string, scratch string, output io.Writer) (cmd *exec.Cmd, stop func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, nil, err
	}
	cmd = exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = scratch, output, output
	if err := startInJob(cmd, job); err != nil {
		_ = windows.CloseHandle(job)
		return nil, nil, err
	}
	return cmd, func() { _ = windows.CloseHandle(job) }, nil
}

func startInJob(cmd *exec.Cmd, job windows.Handle) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(cmd.Process.Pid))
	if err == nil {
		err = windows.AssignProcessToJobObject(job, process)
		_ = windows.CloseHandle(process)
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}
