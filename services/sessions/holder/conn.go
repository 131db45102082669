package holder

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/socket"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// Command is the hidden subcommand of oats that runs [Main].
const Command = "hold"

// Follow connects to the holder in dir, for its reports.
func Follow(dir Dir) (*Conn, error) {
	c, err := dial(dir)
	if err == nil {
		_ = c.send(request{Follow: true}) // If the holder is gone, Next says so.
	}
	return c, err
}

func dial(dir Dir) (*Conn, error) {
	conn, err := socket.Dial(dir.Socket())
	if err != nil {
		return nil, err
	}
	return newConn(conn), nil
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
	listener, err := socket.Listen(dir.Socket())
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listening, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer listening.Close()
	conn, err := dial(dir)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, Command, string(dir)) //nolint:noctx // It outlives the daemon.
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{lock, listening}
	// The runtime takes memory for each processor that it may use.
	cmd.Env = environ.Env(os.Environ()).Scrubbed().With(map[string]string{environ.Detached: "holder", statedir.Variable: string(state), "GOMAXPROCS": "1"})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the terminal holder: %w", err), conn.Close())
	}
	// A wait takes a thread, so it begins only once the connection has ended.
	conn.ended = sync.OnceFunc(func() { go cmd.Wait() }) //nolint:errcheck // This only reaps it.
	return conn, nil
}

// Launch has the harness started. The next report says how that went.
func (c *Conn) Launch(l Launch) error { return c.send(request{Launch: &l}) }

// Stop has every process of the session ended, after which the holder exits.
func (c *Conn) Stop() error { return c.send(request{Stop: true}) }

// Abandon says that nothing more will be sent. That makes a holder exit that has launched nothing.
func (c *Conn) Abandon() error {
	return c.conn.(*net.UnixConn).CloseWrite() //nolint:forcetypeassert // Dial made it.
}

// Next waits for a report. An error means that the holder is gone.
func (c *Conn) Next() (Report, error) {
	var report Report
	if err := c.receive(&report); err != nil {
		c.ended()
		return report, err
	}
	if report.Protocol > protocol {
		report.Session = events.Session{State: events.StateUnknown, Error: "a newer oats started this session"}
	}
	return report, nil
}

// ErrNoReply says that a request was sent, and that its outcome is not known.
var ErrNoReply = errors.New("the terminal holder did not answer")

// open makes a request, and leaves the connection open if that is granted.
func open(dir Dir, r request, limit time.Duration) (c *Conn, reply Reply, err error) {
	if c, err = dial(dir); err != nil {
		return nil, reply, errStopped()
	}
	if err = errors.Join(c.conn.SetDeadline(time.Now().Add(limit)), c.send(r), c.receive(&reply), c.conn.SetDeadline(time.Time{})); err != nil {
		err = ErrNoReply
	} else if reply.Error != nil {
		err = reply.Error
	}
	if err != nil {
		_ = c.Close()
	}
	return c, reply, err
}

func call(dir Dir, r request, limit time.Duration) (Reply, error) {
	c, reply, err := open(dir, r, limit)
	if err == nil {
		_ = c.Close()
	}
	return reply, err
}

// patience is how long a holder may take over a request that waits for nothing.
const patience = 10 * time.Second

// AwaitOutput returns when the output has grown past offset, the harness has
// ended, the holder is gone, or the time is up.
func AwaitOutput(dir Dir, offset int64, limit time.Duration) {
	_, _ = call(dir, request{Await: &offset}, limit)
}

// Inspect changes nothing.
func Inspect(dir Dir, execution string) (Reply, error) {
	return call(dir, request{Execution: execution}, patience)
}

// Declare sets the state of a running session.
func Declare(dir Dir, execution string, d Declaration) (Reply, error) {
	return call(dir, request{Execution: execution, Declare: &d}, patience)
}

// Deliver hands a message to the harness, unless the reply says that it is held.
func Deliver(dir Dir, execution string, m Message) (Reply, error) {
	return call(dir, request{Execution: execution, Deliver: &m}, 2*time.Minute)
}

// Interrupt ends the agent's turn, once for an id.
func Interrupt(dir Dir, execution, id string) (Reply, error) {
	return call(dir, request{Execution: execution, Interrupt: id}, patience)
}

// Submit returns once the terminal has taken the text and Enter.
func Submit(dir Dir, execution string, p Paste) (Reply, error) {
	return call(dir, request{Execution: execution, Paste: &p}, 2*time.Minute)
}

// Watch opens a view, whose frames have the topics of a viewer's subjects. The
// history, if asked for, is output that must be shown before them.
func Watch(dir Dir, execution string, v events.Viewer) (c *Conn, history []byte, err error) {
	c, reply, err := open(dir, request{Execution: execution, View: &v}, patience)
	if err != nil || !v.History {
		return c, nil, err
	}
	// A replay takes memory that a holder would never give back. Without a log there is just no history.
	log, next, _ := dir.ReadOutput(0)
	log = log[:max(0, int64(len(log))-max(0, next-reply.Offset))]
	return c, screen.Replay(log).History(cmp.Or(v.Size.Rows, reply.Terminal.Size.Rows)), nil
}
