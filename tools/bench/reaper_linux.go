package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const reapedVariable = "OATS_BENCH_REAPED"

// underReaper calls work in a second process, whose orphans this one reaps at
// once, as a desktop's init does. A container's may take a second, and
// agent-deck's remove would spend it waiting for a process that has ended.
func underReaper(work func() error) error {
	if os.Getenv(reapedVariable) != "" {
		return work()
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a reaper: %w", err)
	}
	child, err := os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{Env: append(os.Environ(), reapedVariable+"=1"), Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	for err == nil || errors.Is(err, unix.EINTR) {
		var status unix.WaitStatus
		var pid int
		if pid, err = unix.Wait4(-1, &status, 0, nil); pid == child.Pid && status.ExitStatus() == 0 {
			return nil
		} else if pid == child.Pid {
			return errors.New("the run failed")
		}
	}
	return err
}
