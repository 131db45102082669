package proc

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"oats.example/oats/internal/environ"
)

// AdoptOrphans does nothing: macOS hands every orphan to launchd.
func AdoptOrphans() error { return nil }

const zombie = 5

func processes() []process {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var found []process
	for i := range table {
		if p, alive := describe(&table[i]); alive {
			found = append(found, p)
		}
	}
	return found
}

func inspect(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return describe(info)
}

func describe(info *unix.KinfoProc) (process, bool) {
	p := process{pid: int(info.Proc.P_pid), parent: int(info.Eproc.Ppid), started: fmt.Sprint(info.Proc.P_starttime)}
	return p, info.Proc.P_stat != zombie
}

// environment includes the arguments, which the kernel lists with it.
func environment(pid int) environ.Env {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(raw), "\x00")
}

func childFinder() func(pid int) []process { return childrenByScan() }
