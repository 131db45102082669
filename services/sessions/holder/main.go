package holder

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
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

// holder is the state of the holder process.
type holder struct {
	dir Dir
	// exited is closed when the harness has ended; done, when the holder should too.
	exited, done chan struct{}
	finish       func()

	mu     sync.Mutex
	report Report
	output *output
	// clients maps each connection to the offset that it awaits, or to -1.
	clients map[net.Conn]int64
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
	first, err := listener.Accept()
	if err != nil {
		return err
	}
	// The JSON codecs are slow on first use, and now is when there is time to spare.
	_, _ = stored.Encode(Report{})
	_, _ = json.Marshal(request{})
	requests := json.NewDecoder(first)
	var opening request
	if requests.Decode(&opening) != nil || opening.Launch == nil {
		return nil //nolint:nilerr // The spawn was given up.
	}
	h := &holder{dir: dir, exited: make(chan struct{}), done: make(chan struct{}), clients: map[net.Conn]int64{}}
	h.finish = sync.OnceFunc(func() { close(h.done) })
	if err := h.launch(*opening.Launch); err != nil {
		return json.NewEncoder(first).Encode(Report{Protocol: protocol, Failure: errors.Join(err, files.Remove(dir.record())).Error()})
	}
	h.admit(first, requests)
	go h.accept(listener)
	for {
		select {
		case <-signals:
			go h.stop()
		case <-h.done:
			h.update(func(r *Report) { r.Swept = true })
			return nil
		}
	}
}

// launch stores the record first: a launch that may have happened counts as one.
func (h *holder) launch(l Launch) error {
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
	session.PID = t.pid
	go h.reap(t)
	return nil
}

// reap collects the harness and every orphan. The holder stays for as long as
// any of them does, so that a stop can still find them.
func (h *holder) reap(t *terminal) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			h.finish()
			return
		case pid == t.pid && t.open():
			t.close()
			_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
			h.update(func(r *Report) { r.Swept = errors.Is(err, syscall.ECHILD); recordExit(&r.Session, status) })
			close(h.exited)
		}
	}
}

func recordExit(s *events.Session, status syscall.WaitStatus) {
	s.State, s.Running, s.EndedAt, s.ExitCode = events.StateStopped, false, time.Now().UTC(), new(status.ExitStatus())
	if status.Signaled() {
		s.ExitCode, s.Signal = new(128+int(status.Signal())), unix.SignalName(status.Signal())
	}
}

func (h *holder) stop() {
	h.mu.Lock()
	h.report.Session.Requested = h.report.Session.Requested || h.report.Session.Running
	h.mu.Unlock()
	if err := proc.EndDescendants(grace); err != nil {
		h.update(func(r *Report) { r.Failure = err.Error() })
		return
	}
	<-h.exited
	h.finish()
}

// update stores a change, and then tells the clients of it.
func (h *holder) update(change func(*Report)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.report
	if change(&h.report); before.Record == h.report.Record && before.Failure == h.report.Failure {
		return
	}
	_ = h.dir.Save(h.report.Record) // If the disk is full, the clients still hear.
	for conn := range h.clients {
		h.tell(conn)
	}
	h.report.Failure = ""
}

// tell drops a client that does not read, so that none can hold up the harness.
func (h *holder) tell(conn net.Conn) {
	h.clients[conn] = -1
	if errors.Join(conn.SetWriteDeadline(time.Now().Add(time.Second)), json.NewEncoder(conn).Encode(h.report)) != nil {
		delete(h.clients, conn)
		_ = conn.Close()
	}
}

func (h *holder) print(p []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.output.write(p)
	h.wake()
}

func (h *holder) wake() {
	for conn, awaited := range h.clients {
		if awaited >= 0 && awaited < h.output.end {
			h.tell(conn)
		}
	}
}

func (h *holder) accept(listener net.Listener) {
	for {
		if conn, err := listener.Accept(); err == nil {
			h.admit(conn, json.NewDecoder(conn))
		} else {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (h *holder) admit(conn net.Conn, requests *json.Decoder) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tell(conn)
	go func() {
		defer conn.Close()
		for {
			var r request
			err := requests.Decode(&r)
			h.mu.Lock()
			if r.Await != nil {
				h.clients[conn] = *r.Await
				h.wake()
			} else if err != nil {
				delete(h.clients, conn)
			}
			h.mu.Unlock()
			if err != nil {
				return
			} else if r.Stop {
				go h.stop()
			}
		}
	}()
}
