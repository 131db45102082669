package holder

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/screen"
)

// terminal is a harness on its pseudo-terminal.
type terminal struct {
	pid           int
	master, slave *os.File
	drained       chan struct{}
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
	// Only a file that starts out non-blocking takes a read deadline.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err := errors.Join(err, syscall.SetNonblock(fd, true)); err != nil {
		return nil, err
	}
	t := &terminal{master: os.NewFile(uintptr(fd), "terminal"), slave: slave, drained: make(chan struct{})}
	attributes := &syscall.ProcAttr{
		Dir: l.Ref.Home, Env: l.Env, Files: []uintptr{slave.Fd(), slave.Fd(), slave.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	}
	if t.pid, err = syscall.ForkExec(l.Argv[0], l.Argv, attributes); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w (does a script start with a #! line that names an installed program?)", l.Argv[0], err)
	}
	go t.pump(show)
	return t, nil
}

// pump also answers the program's queries, as a real terminal would: some
// harnesses will not start until they know where the cursor is.
func (t *terminal) pump(show func([]byte)) {
	defer close(t.drained)
	var emulated *screen.Screen
	proc.Drain(t.master, func(p []byte) {
		show(p)
		if emulated == nil {
			emulated = screen.New(1, t.answer)
		}
		emulated.Feed(p)
	})
}

// answer gives up on a program that asks but does not read.
func (t *terminal) answer(p []byte) {
	if t.master.SetWriteDeadline(time.Now().Add(10*time.Millisecond)) == nil {
		_, _ = t.master.Write(p)
	}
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
