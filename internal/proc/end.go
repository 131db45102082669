package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
)

// process is a live process. Its id and start time together identify it.
type process struct {
	pid, parent int
	started     string
}

func (p process) alive() bool {
	now, alive := inspect(p.pid)
	return alive && now.started == p.started
}

// signal reaches p only, not a later process that was given its id.
func (p process) signal(sig syscall.Signal) {
	// Where the system allows, the handle pins the process before it is checked.
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	if p.alive() {
		_ = handle.Signal(sig) // It may have ended by itself.
	}
	_ = handle.Release()
}

// EndMarked ends every process that carries the variable name=value, and waits
// until none is left. A second's grace lets git take its lock files away.
func EndMarked(name, value string) error {
	return end(time.Second, []syscall.Signal{syscall.SIGTERM}, func() []process {
		return slices.DeleteFunc(processes(), func(p process) bool {
			return p.pid == os.Getpid() || environment(p.pid).Get(name) != value
		})
	})
}

// EndDescendants ends everything below this process: politely first, and by
// force after grace. It spares daemons and holders, with all below them.
func EndDescendants(grace time.Duration) error {
	return end(grace, []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM}, func() []process {
		children := childFinder()
		return withDescendants(children(os.Getpid()), children)
	})
}

// EndTree does the same for another process and all below it.
func EndTree(pid int, grace time.Duration) error {
	var known []process
	if p, alive := inspect(pid); alive {
		known = []process{p}
	}
	return end(grace, []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM}, func() []process {
		// An orphan leaves the tree, so those found before are remembered.
		known = withDescendants(slices.DeleteFunc(known, func(p process) bool { return !p.alive() }), childFinder())
		return known
	})
}

// SessionsIn returns the session marks of the harnesses that were launched
// for a home, or that now run in it because it has been moved there.
func SessionsIn(home string) (marks []string) {
	for _, p := range processes() {
		env := environment(p.pid)
		mark, launchedFor := env.Get(environ.SessionMark), env.Get("OATS_INSTANCE_HOME")
		if mark == "" || slices.Contains(marks, mark) {
			continue
		}
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.pid))
		if launchedFor == home || dir == home && filepath.Base(launchedFor) == filepath.Base(home) && !files.Exists(launchedFor) {
			marks = append(marks, mark)
		}
	}
	return marks
}

// HasChildren reports whether a process has a live child.
func HasChildren(pid int) bool { return len(childFinder()(pid)) > 0 }

func withDescendants(queue []process, children func(pid int) []process) (found []process) {
	for seen := map[int]bool{}; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !seen[p.pid] && environment(p.pid).Get(environ.Detached) == "" {
			seen[p.pid], found, queue = true, append(found, p), append(queue, children(p.pid)...)
		}
	}
	return found
}

// end polls, since the targets are not our children and may fork meanwhile.
func end(grace time.Duration, polite []syscall.Signal, find func() []process) error {
	const patience = 5 * time.Second
	start, asked := time.Now(), map[int]bool{}
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		left := find()
		if len(left) == 0 {
			// A process that changes parent or program during a scan can be missed by it.
			if left = find(); len(left) == 0 {
				return nil
			}
		}
		if time.Since(start) > grace+patience {
			return fmt.Errorf("process %d survives SIGKILL", left[0].pid)
		}
		for _, p := range left {
			if time.Since(start) >= grace {
				p.signal(syscall.SIGKILL)
			} else if !asked[p.pid] {
				asked[p.pid] = true
				for _, sig := range polite {
					p.signal(sig)
				}
			}
		}
		time.Sleep(pause)
	}
}

// childrenByScan looks children up in one list of all processes.
func childrenByScan() func(pid int) []process {
	byParent := map[int][]process{}
	for _, p := range processes() {
		byParent[p.parent] = append(byParent[p.parent], p)
	}
	return func(pid int) []process { return byParent[pid] }
}
