package holder

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// The descriptors that [Start] passes.
const (
	lockFD = 3 + iota
	listenerFD
)

// grace is how long a session's processes get between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// farewell is how long slow viewers get to take the last output.
const farewell = time.Second

// holder is the state of the holder process.
type holder struct {
	dir Dir
	// exited is closed when the harness has ended; done, when the holder should too.
	exited, done chan struct{}
	finish       func()
	terminal     *terminal
	// serving counts the connections that have yet to hear of the end.
	serving atomic.Int32

	mu     sync.Mutex
	report Report
	output *output
	// screen is made when it is first needed: see [holder.display].
	screen *screen.Screen
	// grown, if anyone awaits output, is closed by the next.
	grown     chan struct{}
	followers map[*Conn]struct{}
	viewers   map[string]*viewer
	control   control
	agent     agent
	pastes    []*submission
	// drive is a driver's configuration until that has fetched it, and directed its latest commands.
	drive    json.RawMessage
	directed []*directed
	// quiet fires when output has paused.
	quiet *time.Timer
}

// Main is the holder process.
func Main(dir Dir) error {
	syscall.CloseOnExec(lockFD)
	inherited := os.NewFile(listenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err := errors.Join(err, inherited.Close(), proc.AdoptOrphans()); err != nil {
		return fmt.Errorf("only the daemon starts a holder: %w", err)
	}
	// Catching the signals, unlike ignoring them, leaves the harness their defaults.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	accepted, err := listener.Accept()
	if err != nil {
		return err
	}
	// The JSON codecs are slow on first use, and now is when there is time to spare.
	_, _ = stored.Encode(Report{})
	_, _ = json.Marshal(request{})
	first := newConn(accepted)
	var opening request
	if first.receive(&opening) != nil || opening.Launch == nil {
		return nil //nolint:nilerr // The spawn was given up.
	}
	h := &holder{dir: dir, exited: make(chan struct{}), done: make(chan struct{}), followers: map[*Conn]struct{}{}, viewers: map[string]*viewer{}}
	h.finish = sync.OnceFunc(func() { close(h.done) })
	if err := h.launch(*opening.Launch); err != nil {
		return first.send(Report{Protocol: protocol, Failure: errors.Join(err, files.Remove(dir.record())).Error()})
	}
	h.follow(first)
	go h.accept(listener)
	for {
		select {
		case <-signals:
			go h.stop()
		case <-h.done:
			h.update(func(r *Report) { r.Swept = true })
			for start := time.Now(); h.serving.Load() > 0 && time.Since(start) < farewell; {
				time.Sleep(time.Millisecond)
			}
			return nil
		}
	}
}

// launch stores the record first: a launch that may have happened counts as one.
func (h *holder) launch(l Launch) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report = Report{Protocol: protocol, Record: l.Record, Env: l.Env}
	session := &h.report.Session
	session.State, session.Running, session.StartedAt = events.StateUnknown, true, time.Now().UTC()
	if err := h.dir.Save(h.report.Record); err != nil {
		return err
	}
	h.output = &output{dir: h.dir}
	t, err := startTerminal(l, h.print)
	if err != nil {
		return err
	}
	h.terminal, session.PID = t, t.pid
	h.beginAgent(l)
	go h.reap(t)
	return nil
}

// reap collects the harness and every orphan. The holder stays for as long as
// any of them does, so that a stop can still find them.
func (h *holder) reap(t *terminal) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			h.finish()
			return
		case status.Stopped():
			// No shell is there to resume a harness that suspends itself.
			if sig := status.StopSignal(); pid == t.pid && sig != syscall.SIGTTIN && sig != syscall.SIGTTOU {
				_ = syscall.Kill(-pid, syscall.SIGCONT) // If it has ended, the next wait says so.
			}
		case pid == t.pid && t.open():
			t.close()
			_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
			h.update(func(r *Report) { r.Swept = errors.Is(err, syscall.ECHILD); recordExit(&r.Session, status) })
			close(h.exited)
			h.mu.Lock()
			h.tellViewers()
			h.mu.Unlock()
		}
	}
}

func recordExit(s *events.Session, status syscall.WaitStatus) {
	s.State, s.Running, s.EndedAt, s.ExitCode = events.StateStopped, false, time.Now().UTC(), new(status.ExitStatus())
	if s.Reason = ""; status.Signaled() {
		s.ExitCode, s.Signal = new(128+int(status.Signal())), unix.SignalName(status.Signal())
	}
}

func (h *holder) stop() {
	h.mu.Lock()
	h.report.Session.Requested = h.report.Session.Requested || h.report.Session.Running
	h.mu.Unlock()
	h.end()
}

func (h *holder) end() {
	if err := proc.EndDescendants(grace); err != nil {
		h.update(func(r *Report) { r.Failure = err.Error() })
		return
	}
	<-h.exited
	h.finish()
}

func (h *holder) update(change func(*Report)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.change(change)
}

// change tells the followers of a change. It stores only the end, before
// they hear of it: no other state outlasts the holder. The caller holds h.mu.
func (h *holder) change(change func(*Report)) {
	before := h.report
	if change(&h.report); reflect.DeepEqual(before, h.report) {
		return
	} else if !h.report.Session.Running || h.report.Session.Error != before.Session.Error {
		_ = h.dir.Save(h.report.Record) // If the disk is full, the followers still hear.
	}
	for c := range h.followers {
		h.tell(c)
	}
	h.report.Failure = ""
}

// tell drops a follower that does not read, so that none can hold up the harness.
func (h *holder) tell(c *Conn) {
	if errors.Join(c.conn.SetWriteDeadline(time.Now().Add(time.Second)), c.send(h.report)) != nil {
		delete(h.followers, c)
		_ = c.Close()
	}
}

// display returns the screen. The caller holds h.mu.
func (h *holder) display() *screen.Screen {
	if h.screen == nil {
		h.screen = screen.New(func(p []byte) { h.terminal.send(p) })
		h.output.bookmark = h.screen.Bookmark()
		h.quiet = time.AfterFunc(time.Second, h.rest)
	}
	return h.screen
}

// rest gives memory back, since most sessions are idle most of the time.
// It never makes the keys of a controller wait.
func (h *holder) rest() {
	h.mu.Lock()
	uncontrolled := h.control.by == nil
	if uncontrolled {
		h.screen.Rest()
	}
	h.mu.Unlock()
	if uncontrolled {
		runtime.Gosched() // The emulator's goroutine has to end first.
		debug.FreeOSMemory()
	}
}

func (h *holder) print(p []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stir()
	before := h.display().Modes()
	if p = h.screen.Feed(p); len(p) == 0 {
		return
	}
	for _, v := range h.viewers {
		v.show(p, h.screen.Size())
	}
	if h.output.write(p); before != h.screen.Modes() {
		h.output.bookmark = h.screen.Bookmark()
	}
	if h.quiet.Reset(time.Second); h.grown != nil {
		close(h.grown)
		h.grown = nil
	}
}
