package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/semver"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/socket"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// dialer reaches the daemon's socket, for the first connection and each later one.
type dialer struct {
	client  *Client
	dir     statedir.Dir
	options Options
}

// Dial starts a daemon when a call is waiting for one, or when the last one
// crashed, which leaves its socket behind. A client that only listens does not
// undo `oats daemon stop`.
func (d *dialer) Dial(string, string) (net.Conn, error) {
	conn, err := socket.Dial(d.dir.Socket())
	if err == nil {
		return conn, nil
	}
	switch wanted := d.client.waiting.Load() > 0 || errors.Is(err, syscall.ECONNREFUSED); {
	case d.options.NoStart && d.client.host == "":
		err = events.Errorf(events.CodeDaemon, "no daemon is running").WithRemedy("start one with `oats daemon run`")
	case d.options.NoStart || !wanted:
		return nil, err
	default:
		if err = d.start(); err == nil {
			return socket.Dial(d.dir.Socket())
		}
	}
	d.client.announce(events.Classify(err, events.CodeDaemon))
	return nil, err
}

// credentials leaves the password empty if it cannot be read. The bus then refuses us.
func (d *dialer) credentials() (user, password string) {
	access, _ := stored.Load[statedir.Access](d.dir.Access())
	return statedir.Local, access.Passwords[statedir.Local]
}

func answers(dir statedir.Dir) bool {
	conn, err := socket.Dial(dir.Socket())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// start runs a daemon and waits until it serves. Clients that come meanwhile
// queue on the lock and then find it there.
func (d *dialer) start() error {
	if err := d.dir.Create(); err != nil {
		return err
	}
	lock := flock.New(d.dir.Lock(statedir.StartRole))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	// A daemon that is killed while it starts says nothing, and is worth another try.
	for range 5 {
		if answers(d.dir) {
			return nil
		}
		report, err := d.launch()
		if err != nil {
			return err
		}
		var failure *events.Error
		if json.Unmarshal(report, &failure) != nil {
			continue
		} else if failure != nil {
			return failure
		}
		return nil
	}
	return events.Errorf(events.CodeDaemon, "the daemon exits as soon as it starts").WithRemedy("see %s", d.dir.CrashLog())
}

// launch returns what the new daemon reports on its standard output: null
// once it serves, or an error.
func (d *dialer) launch() ([]byte, error) {
	program := d.options.Program
	if program == "" {
		program = "oats"
	}
	// One report can be megabytes, and may be why this start is needed.
	if info, err := os.Stat(d.dir.CrashLog()); err == nil && info.Size() > 1<<20 {
		_ = os.Rename(d.dir.CrashLog(), d.dir.CrashLog()+".1") // At worst it goes on growing.
	}
	crashLog, err := os.OpenFile(d.dir.CrashLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer crashLog.Close()
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd := exec.Command(program, "daemon", "run", "--on-demand") //nolint:noctx // It outlives this client.
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", w, crashLog
	cmd.Env = environ.Env(os.Environ()).Scrubbed().With(map[string]string{statedir.Variable: string(d.dir), environ.Detached: "daemon"})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), w.Close()); err != nil {
		return nil, events.Errorf(events.CodeDaemon, "cannot start the daemon: %v", err).WithRemedy("install oats and put it on the PATH")
	}
	go cmd.Wait() //nolint:errcheck // This only reaps it.
	var report json.RawMessage
	if err := json.NewDecoder(r).Decode(&report); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return report, nil
}

// outdated reports whether this client may replace the running daemon. A hook
// may not: the daemon is waiting for it.
func outdated(dir statedir.Dir, o Options) bool {
	if o.Version == "" || o.NoStart || os.Getenv(environ.RunMark) != "" {
		return false
	}
	daemon, err := stored.Load[statedir.Daemon](dir.Daemon())
	return err == nil && daemon.OnDemand && (semver.Compare("v"+o.Version, "v"+daemon.Version) > 0 || !files.Exists(daemon.Executable))
}

// DaemonStatus says whether a daemon serves the state directory. It starts nothing.
func DaemonStatus(stateDir string) (events.DaemonStatus, error) {
	dir, err := statedir.Find(stateDir)
	if err != nil {
		return events.DaemonStatus{}, err
	}
	// Before the first start there is no host id, which leaves it empty here.
	access, _ := stored.Load[statedir.Access](dir.Access())
	if !answers(dir) {
		return events.DaemonStatus{Host: access.Host}, nil
	}
	daemon, err := stored.Load[statedir.Daemon](dir.Daemon())
	return events.DaemonStatus{Running: true, PID: &daemon.PID, Version: &daemon.Version, Host: access.Host}, err
}

// StopDaemon lets the daemon finish its commands, and waits until it has
// exited. Agents go on. It reports whether there was a daemon.
func StopDaemon(ctx context.Context, stateDir string) (bool, error) {
	dir, err := statedir.Find(stateDir)
	if err != nil || !answers(dir) {
		return false, err
	}
	c, err := open(dir, Options{NoStart: true})
	if err != nil {
		return false, err
	}
	defer c.Close()
	return c.stopDaemon(ctx, dir, false)
}

// stopDaemon closes c if the daemon agrees to exit.
func (c *Client) stopDaemon(ctx context.Context, dir statedir.Dir, ifIdle bool) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	before, err := stored.Load[statedir.Daemon](dir.Daemon())
	if err != nil {
		return false, err
	}
	answer, err := Ask(ctx, c, events.StopDaemon, events.StopDaemonRequest{IfIdle: ifIdle})
	if err != nil && !errors.Is(err, events.CodeUnconfirmed) || err == nil && !answer.Stopping {
		return false, err
	}
	c.Close()
	// The lock goes with the process. Another client may start a successor before we see it free.
	lock := flock.New(dir.Lock(statedir.BusRole))
	defer lock.Close()
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		now, _ := stored.Load[statedir.Daemon](dir.Daemon())
		if free, err := lock.TryLock(); free || err != nil || now.PID != before.PID {
			return true, err
		}
	}
	return false, events.Errorf(events.CodeDaemon, "the daemon (process %d) has not exited", before.PID).WithRemedy("see %s", dir.Log())
}
