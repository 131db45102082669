package servers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/socket"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// The far end prints one line, the mark and a greeting. Then it carries the
// bus, or it reads the length of a [Call], the call, and that one's input.
const (
	greetingMark = "oats-server/1 "
	lengthDigits = 8
)

// lendLimit is how long the environment stays on offer for the commands of a caller that has gone.
const lendLimit = 10 * time.Minute

type greeting struct {
	Probe version.Probe `json:"probe"`
	// Password is that of the daemon's socket, which this login could read anyway.
	Password string        `json:"password,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	Error    *events.Error `json:"error,omitempty"`
}

// FarEnd is what ssh starts on a server.
type FarEnd struct {
	// Program is this binary, and Env the environment of the login.
	Program string
	Env     environ.Env
	// Lender, if set, has it carry the bus and lend its environment under that name.
	Lender string
	// IfRunning keeps it from starting a daemon that was stopped.
	IfRunning bool
	// Path is what the registration puts first on the PATH.
	Path           string
	Stdin          io.Reader
	Stdout, Stderr *os.File
}

// Serve serves one connection, and returns the status to exit with.
func (f FarEnd) Serve(ctx context.Context) (int, error) {
	// A caller that is gone must not end us at our next write.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	dir, err := statedir.Find("")
	if err != nil {
		return 1, f.greet(greeting{Error: events.Classify(err, events.CodeDaemon)})
	} else if f.Lender == "" {
		return f.run(ctx, dir)
	}
	return 0, f.carry(ctx, dir)
}

func (f FarEnd) greet(g greeting) error {
	g.Probe = version.Own()
	text, err := json.Marshal(g)
	if err == nil {
		_, err = fmt.Fprintf(f.Stdout, "\n%s%s\n", greetingMark, text)
	}
	return err
}

// environment is the login's, with the user's file of variables over it. With an error it is still usable.
func (f FarEnd) environment(dir statedir.Dir) (environ.Env, error) {
	env, err := f.Env.WithFile(dir.Env())
	if path := env.Get("PATH"); f.Path != "" && !strings.HasPrefix(path, f.Path+":") {
		env = env.With(map[string]string{"PATH": f.Path + ":" + path})
	}
	return env, err
}

func (f FarEnd) carry(ctx context.Context, dir statedir.Dir) error {
	fail := func(err error) error { return f.greet(greeting{Error: events.Classify(err, events.CodeDaemon)}) }
	// A daemon that crashed has left its socket.
	c, err := client.Open(client.Options{Program: f.Program, Version: version.Version, NoStart: f.IfRunning && !files.Exists(dir.Socket())})
	if err != nil {
		return fail(err)
	}
	defer c.Close()
	access, err := stored.Load[statedir.Access](dir.Access())
	if err != nil {
		return fail(err)
	}
	loan, err := c.Lend(f.Lender, func() []string { env, _ := f.environment(dir); return env })
	if err != nil {
		return fail(err)
	}
	bus, err := socket.Dial(dir.Socket())
	if err != nil {
		return fail(err)
	}
	defer bus.Close()
	defer context.AfterFunc(ctx, func() { _ = bus.Close() })()
	g := greeting{Password: access.Passwords[statedir.Local]}
	if _, err := f.environment(dir); err != nil {
		g.Warnings = []string{"the server's variables are left out: " + err.Error()}
	}
	if err := f.greet(g); err != nil {
		return err
	}
	if callerLeft := f.splice(bus); callerLeft {
		ctx, cancel := context.WithTimeout(ctx, lendLimit)
		defer cancel()
		loan.Outlast(ctx)
	}
	return nil
}

// splice copies both ways. It returns when the daemon has hung up, having read all that was sent.
func (f FarEnd) splice(bus *net.UnixConn) (callerLeft bool) {
	var left atomic.Bool
	go func() {
		_, err := io.Copy(bus, f.Stdin)
		left.Store(err == nil)
		_ = bus.CloseWrite()
	}()
	if _, err := io.Copy(f.Stdout, bus); errors.Is(err, syscall.EPIPE) {
		_, _ = io.Copy(io.Discard, bus)
	}
	return left.Load()
}

func (f FarEnd) run(ctx context.Context, dir statedir.Dir) (int, error) {
	if err := f.greet(greeting{}); err != nil {
		return 1, err
	}
	call, err := readCall(f.Stdin)
	if err != nil {
		return 1, err
	} else if call.Dir != "" && !files.IsDir(call.Dir) {
		return 1, events.Errorf(events.CodeBadArgs, "the server has no directory %s", call.Dir).WithRemedy("check --dir, and the workspace in `oats server list`")
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		awaitNoReader(f.Stdout)
		hangUp()
	}()
	cmd := exec.CommandContext(ctx, f.Program, call.Args...)
	if cmd.Env, err = f.environment(dir); err != nil {
		fmt.Fprintln(f.Stderr, "warning: the server's variables are left out:", err)
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = call.Dir, f.Stdin, f.Stdout, f.Stderr
	// Without a terminal, nothing else would tell it that its user has gone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP) }
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 1, err
	} else if status := cmd.ProcessState.ExitCode(); status >= 0 && status != sshFailed {
		return status, nil
	}
	return 1, nil
}

// readCall reads no byte past the call, since the rest is its input.
func readCall(from io.Reader) (call Call, err error) {
	digits := make([]byte, lengthDigits)
	if _, err := io.ReadFull(from, digits); err != nil {
		return call, err
	}
	length, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return call, err
	}
	text, err := io.ReadAll(io.LimitReader(from, length))
	if err != nil {
		return call, err
	}
	return call, json.Unmarshal(text, &call)
}

// awaitNoReader returns once nobody reads the pipe any more.
func awaitNoReader(pipe *os.File) {
	// It asks whether it can write, since macOS reports a hang-up only with that.
	for state := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLOUT}}; state[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0; {
		time.Sleep(250 * time.Millisecond)
		_, _ = unix.Poll(state, 0) // After a signal it is asked again.
	}
}
