package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
)

// AdoptOrphans makes this process the parent of its orphaned descendants, so
// that none can leave its tree.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func processes() []process {
	names, _ := files.Subdirs("/proc")
	return inspectAll(names)
}

func inspectAll(ids []string) []process {
	var found []process
	for _, id := range ids {
		if pid, err := strconv.Atoi(id); err == nil {
			if p, alive := inspect(pid); alive {
				found = append(found, p)
			}
		}
	}
	return found
}

func inspect(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields after the program's name are state, parent, ... and, 20th, start time.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" || fields[0] == "X" {
		return process{}, false
	}
	parent, _ := strconv.Atoi(fields[1])
	return process{pid: pid, parent: parent, started: fields[19]}, true
}

func environment(pid int) environ.Env {
	raw, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return strings.Split(string(raw), "\x00")
}

// childFinder uses the kernel's own lists where it has them, which keeps the
// cost of a stop apart from the number of processes on the host.
func childFinder() func(pid int) []process {
	if !files.Exists("/proc/thread-self/children") {
		return childrenByScan()
	}
	return func(pid int) []process {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		var ids []string
		for _, list := range lists {
			raw, _ := os.ReadFile(list)
			ids = append(ids, strings.Fields(string(raw))...)
		}
		return inspectAll(ids)
	}
}
