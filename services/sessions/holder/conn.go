package holder

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/socket"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// Command is the hidden subcommand of oats that runs [Main].
const Command = "hold"

// Conn is the daemon's connection to a holder.
type Conn struct {
	conn    net.Conn
	decoder *json.Decoder
}

// Dial connects to the holder in dir.
func Dial(dir Dir) (*Conn, error) {
	conn, err := socket.Dial(dir.socket())
	if err != nil {
		return nil, err
	}
	return &Conn{conn: conn, decoder: json.NewDecoder(conn)}, nil
}

// Start starts a holder that waits for [Conn.Launch]. If the connection closes
// first, the holder exits.
func Start(program string, state statedir.Dir, dir Dir) (*Conn, error) {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	// The holder inherits this lock, which a locking library would release on close.
	lock, err := os.OpenFile(dir.File("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, events.Errorf(events.CodeSessionRunning, "another session holds this home").WithRemedy("retire that instance first")
	}
	listener, err := socket.Listen(dir.socket())
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listening, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer listening.Close()
	conn, err := Dial(dir)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, Command, string(dir)) //nolint:noctx // It outlives the daemon.
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{lock, listening}
	cmd.Env = environ.Env(os.Environ()).Scrubbed().With(map[string]string{environ.Detached: "holder", statedir.Variable: string(state)})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the terminal holder: %w", err), conn.Close())
	}
	go cmd.Wait() //nolint:errcheck // This only reaps it; its connection tells of its end.
	return conn, nil
}

func (c *Conn) send(r request) error { return json.NewEncoder(c.conn).Encode(r) }

// Launch has the harness started. The next report says how that went.
func (c *Conn) Launch(l Launch) error { return c.send(request{Launch: &l}) }

// Stop has every process of the session ended, after which the holder exits.
func (c *Conn) Stop() error { return c.send(request{Stop: true}) }

// Abandon makes a holder exit that has launched nothing.
func (c *Conn) Abandon() error {
	return c.conn.(*net.UnixConn).CloseWrite() //nolint:forcetypeassert // Dial made it.
}

// Next waits for a report. An error means that the holder is gone.
func (c *Conn) Next() (Report, error) {
	var report Report
	if err := c.decoder.Decode(&report); err != nil {
		return report, err
	}
	if report.Protocol > protocol {
		report.Session = events.Session{State: events.StateUnknown, Error: "a newer oats started this session"}
	}
	return report, nil
}

// Close hangs up. A holder that has launched goes on.
func (c *Conn) Close() error { return c.conn.Close() }

// AwaitOutput returns when the output has grown past offset, the session has
// changed, the holder is gone, or the time is up.
func AwaitOutput(dir Dir, offset int64, limit time.Duration) {
	c, err := Dial(dir)
	if err != nil {
		return
	}
	defer c.Close()
	if errors.Join(c.conn.SetDeadline(time.Now().Add(limit)), c.send(request{Await: &offset})) != nil {
		return
	}
	if greeting, err := c.Next(); err == nil && greeting.Session.Running {
		_, _ = c.Next()
	}
}
