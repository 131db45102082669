package holder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"weak"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/events"
)

// terminal is a harness on its pseudo-terminal.
type terminal struct {
	pid           int
	master, slave *os.File
	drained       chan struct{}
	// input waits for the program to read. Nobody else ever waits for that.
	input chan func()
	// batch is the buffer of gather, for as long as nothing collects it.
	batch weak.Pointer[[128 << 10]byte]
}

// startTerminal starts the harness, and passes all that it writes to show.
func startTerminal(l Launch, show func([]byte)) (*terminal, error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	defer blocking.Close()
	if err := pty.Setsize(blocking, &pty.Winsize{Cols: screen.Columns, Rows: screen.Rows}); err != nil {
		return nil, err
	}
	// Without this, Backspace takes back one byte of a character.
	if settings, err := unix.IoctlGetTermios(int(slave.Fd()), getTermios); err == nil {
		settings.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(int(slave.Fd()), setTermios, settings) // The terminal works without.
	}
	// Only a file that starts out non-blocking takes a read deadline.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err := errors.Join(err, syscall.SetNonblock(fd, true)); err != nil {
		return nil, err
	}
	t := &terminal{master: os.NewFile(uintptr(fd), "terminal"), slave: slave, drained: make(chan struct{}), input: make(chan func(), 1024)}
	attributes := &syscall.ProcAttr{
		Dir: l.Ref.Home, Env: l.Env, Files: []uintptr{slave.Fd(), slave.Fd(), slave.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	}
	if t.pid, err = syscall.ForkExec(l.Argv[0], l.Argv, attributes); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w (does a script start with a #! line that names an installed program?)", l.Argv[0], err)
	}
	go func() {
		defer close(t.drained)
		proc.Drain(t.master, func(p []byte) { show(t.gather(p)) })
	}()
	go func() {
		for write := range t.input {
			write()
		}
	}()
	return t, nil
}

// gather adds what else there is to read by now. A terminal hands a flood over
// in pieces of 4 KiB at most, and each would cost a message to every viewer.
func (t *terminal) gather(p []byte) []byte {
	if len(p) < 1<<10 {
		return p
	}
	batch := t.batch.Value()
	if batch == nil {
		batch = new([128 << 10]byte)
		t.batch = weak.Make(batch)
	}
	end := copy(batch[:], p)
	t.ioctl(func(fd int) {
		for n := 1; n > 0 && end < len(batch); end += max(n, 0) {
			n, _ = syscall.Read(fd, batch[end:])
		}
	})
	return batch[:end]
}

// enqueue reports false if the program has left too much unread.
func (t *terminal) enqueue(write func()) bool {
	select {
	case t.input <- write:
		return true
	default:
		return false
	}
}

// send types p, after all that was sent before.
func (t *terminal) send(p []byte) bool {
	return t.enqueue(func() { _, _ = t.master.Write(p) }) // It fails only once the harness has ended.
}

// ioctl does nothing on a terminal that is closed.
func (t *terminal) ioctl(call func(fd int)) {
	if raw, err := t.master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { call(int(fd)) })
	}
}

func (t *terminal) resize(size events.Size) {
	t.ioctl(func(fd int) {
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(size.Columns), Row: uint16(size.Rows)})
	})
}

// readsLines reports whether the kernel edits the program's input, a line at a time.
func (t *terminal) readsLines() (canonical bool) {
	t.ioctl(func(fd int) {
		settings, err := unix.IoctlGetTermios(fd, getTermios)
		canonical = err == nil && settings.Lflag&unix.ICANON != 0
	})
	return canonical
}

// leader returns the arguments of the leader of the foreground process group.
func (t *terminal) leader() []string {
	var pid int
	t.ioctl(func(fd int) { pid, _ = unix.IoctlGetInt(fd, unix.TIOCGPGRP) })
	return arguments(pid)
}

func (t *terminal) occupant() string {
	if takesCommands(t.leader()) {
		return events.OccupantShell
	}
	return events.OccupantHarness
}

// takesCommands reports whether a process is a shell that would run what is typed, and not one that runs a script.
func takesCommands(argv []string) bool {
	shells := strings.Fields("sh bash zsh fish dash ash ksh mksh csh tcsh nu login")
	if len(argv) == 0 || !slices.Contains(shells, strings.TrimPrefix(filepath.Base(argv[0]), "-")) {
		return false
	}
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case slices.Contains([]string{"-o", "+o", "-O", "--rcfile", "--init-file"}, arg):
			i++
		case strings.HasPrefix(arg, "--"):
		case !strings.HasPrefix(arg, "-") || strings.Contains(arg, "c"):
			return false
		case strings.Contains(arg, "s"):
			return true
		}
	}
	return true
}

func (t *terminal) open() bool { return t.slave != nil }

// close takes the last output and hangs up. Until now we kept the slave open,
// so that a harness which reopens its terminal finds it there.
func (t *terminal) close() {
	_ = t.master.SetReadDeadline(time.Now())
	<-t.drained
	_, _ = t.slave.Close(), t.master.Close()
	t.slave = nil
}
