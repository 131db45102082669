// Package proc is the one way to run a subprocess, and to find and end
// processes that OATS started.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"oats.example/oats/internal/environ"
)

// Cmd is a program to run in a process group of its own.
type Cmd struct {
	Argv []string
	Dir  string
	// Env is its whole environment, on whose PATH Argv[0] is looked up.
	Env   environ.Env
	Stdin []byte
	// Timeout, if set, is when the whole group is killed.
	Timeout time.Duration
	// Limit is how many bytes of standard output it may print before the group
	// is killed. With none, standard output is treated as standard error.
	Limit int
}

// Result is what a program printed: all of Stdout, and the end of Stderr.
type Result struct {
	Stdout []byte
	Stderr string
}

// ExitError says that a program ran and did not exit 0.
type ExitError struct {
	// Code is -1 when a signal ended it, and Signal then says which.
	Code   int
	Signal syscall.Signal
	status string
	stderr string
}

func (e *ExitError) Error() string {
	if e.stderr == "" {
		return e.status
	}
	return e.status + ": " + e.stderr
}

// ErrTimeout and ErrOutput say why a program was killed.
var (
	ErrTimeout = errors.New("timed out")
	ErrOutput  = errors.New("printed too much")
)

const stderrTail = 2048

// Script returns the argument list that runs a file as a shell would, so that
// it needs no #! line. One that is not executable is read by sh.
func Script(file string, args ...string) []string {
	if _, executable := environ.Env(nil).LookPath(file); !executable {
		return append([]string{"/bin/sh", file}, args...)
	}
	return append([]string{"/bin/sh", "-c", `exec "$0" "$@"`, file}, args...)
}

// Run runs c to its end. It does not wait for children that c leaves behind,
// even if they hold its output open.
func Run(ctx context.Context, c Cmd) (Result, error) {
	path, found := c.Env.LookPath(c.Argv[0])
	if !found && filepath.IsAbs(c.Argv[0]) {
		return Result{}, fmt.Errorf("%s is not an executable file", c.Argv[0])
	} else if !found {
		return Result{}, fmt.Errorf("%s is not on the PATH", c.Argv[0])
	}
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	if c.Timeout > 0 {
		timer := time.AfterFunc(c.Timeout, func() { kill(fmt.Errorf("%w after %s", ErrTimeout, c.Timeout)) })
		defer timer.Stop()
	}
	var stdout, stderr []byte
	keepTail := func(p []byte) {
		stderr = append(stderr, p...)
		stderr = stderr[max(0, len(stderr)-stderrTail):]
	}
	keepAll := func(p []byte) {
		if len(stdout)+len(p) > c.Limit {
			kill(fmt.Errorf("%w: more than %d MiB", ErrOutput, c.Limit>>20))
			return
		}
		stdout = append(stdout, p...)
	}
	cmd := exec.CommandContext(ctx, path, c.Argv[1:]...)
	cmd.Dir, cmd.Env = c.Dir, c.Env
	// A session of its own also keeps it from prompting on a foreground daemon's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		// The tree has the children that have left the group, and the group has the orphans.
		err := EndTree(cmd.Process.Pid, 0)
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		return err
	}
	if c.Stdin != nil {
		cmd.Stdin = bytes.NewReader(c.Stdin)
	}
	if c.Limit == 0 {
		keepAll = nil
	}
	err := collect(cmd, keepAll, keepTail)
	result := Result{Stdout: stdout, Stderr: strings.TrimSpace(strings.ToValidUTF8(string(stderr), ""))}
	if cause := context.Cause(ctx); cause != nil {
		return result, cause
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		ended, _ := exit.Sys().(syscall.WaitStatus) // It is one on Linux and macOS.
		return result, &ExitError{Code: exit.ExitCode(), Signal: ended.Signal(), status: exit.String(), stderr: result.Stderr}
	}
	return result, err
}

// collect runs cmd and passes on its output. Without a stdout sink, both
// streams go to stderr.
func collect(cmd *exec.Cmd, stdout, stderr func([]byte)) error {
	errPipe, err := newPipe(stderr)
	if err != nil {
		return err
	}
	defer errPipe.finish()
	cmd.Stdout, cmd.Stderr = errPipe.w, errPipe.w
	if stdout != nil {
		outPipe, err := newPipe(stdout)
		if err != nil {
			return err
		}
		defer outPipe.finish()
		cmd.Stdout = outPipe.w
	}
	return cmd.Run()
}

// pipe feeds a sink until finish is called.
type pipe struct {
	r, w    *os.File
	drained chan struct{}
}

func newPipe(sink func([]byte)) (*pipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &pipe{r: r, w: w, drained: make(chan struct{})}
	go func() {
		defer r.Close()
		Drain(r, sink)
		close(p.drained)
		// A child left in the background must not die of a broken pipe.
		Drain(r, func([]byte) {})
	}()
	return p, nil
}

func (p *pipe) finish() {
	_ = p.w.Close()
	_ = p.r.SetReadDeadline(time.Now()) // It fails only if the reader has finished.
	<-p.drained
}

// Drain feeds sink from a pipe or terminal until it ends or its read deadline
// passes. After the deadline it still takes what was waiting to be read.
func Drain(f *os.File, sink func([]byte)) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := f.Read(buffer)
		if n > 0 {
			sink(buffer[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			return
		}
	}
	raw, err := f.SyscallConn()
	if err != nil || f.SetReadDeadline(time.Time{}) != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		// The bound is the largest pipe buffer, so that a busy writer cannot keep us.
		for taken := 0; taken <= 1<<20; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			sink(buffer[:n])
			taken += n
		}
	})
}
