package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/rpc"
)

// process is one life of the harness. Its context ends with the first failure, which is the cause.
type process struct {
	context.Context
	fail   context.CancelCauseFunc
	pid    int
	input  chan rpc.Command
	stderr tail
	// gone is closed when it has ended, and all that it wrote was heard.
	gone chan struct{}

	mu      sync.Mutex
	serial  int
	waiting map[string]chan rpc.Frame
}

// patience is how long a harness may take over a command that needs no model.
const patience = time.Minute

// startProcess starts a harness in a session of its own, so that nothing that it runs can prompt on the console.
func startProcess(argv, env []string, hear func(*process, rpc.Frame)) (*process, error) {
	p := &process{input: make(chan rpc.Command, 1024), gone: make(chan struct{}), waiting: map[string]chan rpc.Frame{}}
	output, into, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer into.Close()
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // It is ended with all its children.
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, into, &p.stderr, 100*time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot run %s: %w", argv[0], err), output.Close())
	}
	p.pid = cmd.Process.Pid
	p.Context, p.fail = context.WithCancelCause(context.Background())
	exited, read := make(chan struct{}), make(chan struct{})
	// A pipe closes a moment before the exit is known, which is the better explanation.
	broken := func(err error) {
		select {
		case <-exited:
		case <-time.After(time.Second):
			p.fail(err)
		}
	}
	go p.write(stdin, broken)
	go func() {
		defer close(read)
		p.read(output, hear, broken)
	}()
	go func() {
		_ = cmd.Wait() // Its state says more.
		close(exited)
		// A child that it left behind may hold its output open.
		_ = output.SetReadDeadline(time.Now().Add(time.Second))
		<-read
		p.fail(fmt.Errorf("it ended with %s%s", cmd.ProcessState, p.stderr.explain()))
		_ = output.Close()
		close(p.gone)
	}()
	go func() {
		select {
		case <-exited:
		case <-p.Done():
			_ = proc.EndTree(p.pid, time.Second) // The holder ends what survives.
		}
	}()
	return p, nil
}

func (p *process) write(stdin io.Writer, broken func(error)) {
	for {
		select {
		case <-p.Done():
			return
		case c := <-p.input:
			if json.NewEncoder(stdin).Encode(c) != nil {
				broken(errors.New("it closed its input"))
				return
			}
		}
	}
}

func (p *process) read(output io.Reader, hear func(*process, rpc.Frame), broken func(error)) {
	for frames := rpc.NewReader(output, rpc.MaxFrame); ; {
		f, err := frames.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) {
			broken(errors.New("it closed its output"))
			return
		} else if err != nil {
			p.fail(err)
			return
		}
		p.mu.Lock()
		caller := p.waiting[f.ID]
		if f.Type == "response" {
			delete(p.waiting, f.ID)
		}
		if p.mu.Unlock(); caller != nil && f.Type == "response" {
			caller <- f
		} else {
			hear(p, f)
		}
	}
}

// send never waits.
func (p *process) send(c rpc.Command) {
	select {
	case p.input <- c:
	default:
		p.fail(errors.New("it does not read its input"))
	}
}

// call sends a command, and decodes the data of its response into result, if that is set.
func (p *process) call(c rpc.Command, limit time.Duration, result any) error {
	return p.await(c.Type, p.post(c), limit, result)
}

// post is the half of a call that never waits.
func (p *process) post(c rpc.Command) <-chan rpc.Frame {
	response := make(chan rpc.Frame, 1)
	p.mu.Lock()
	p.serial++
	c.ID = "call-" + strconv.Itoa(p.serial)
	p.waiting[c.ID] = response
	p.mu.Unlock()
	p.send(c)
	return response
}

func (p *process) await(command string, response <-chan rpc.Frame, limit time.Duration, result any) error {
	select {
	case f := <-response:
		if !f.Success {
			return events.Errorf(events.CodeHarnessFailed, "the harness refused %s: %s", command, f.Error)
		} else if result != nil {
			return json.Unmarshal(f.Data, result)
		}
		return nil
	case <-time.After(limit):
		p.fail(fmt.Errorf("it did not answer %s within %s", command, limit))
	case <-p.Done():
	}
	return events.Errorf(events.CodeHarnessFailed, "the harness failed: %v", context.Cause(p))
}

func (p *process) state() (s rpc.State, err error) {
	err = p.call(rpc.Command{Type: "get_state"}, patience, &s)
	return s, err
}

// tail keeps the last lines that a program wrote to its standard error.
type tail struct {
	mu   sync.Mutex
	text string
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text += string(p); len(t.text) > kept {
		// Only whole lines stay, since a part of a secret would not be masked.
		_, t.text, _ = strings.Cut(t.text[len(t.text)-kept:], "\n")
	}
	return len(p), nil
}

// explain returns what goes after an error.
func (t *tail) explain() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSuffix(": "+strings.TrimSpace(t.text), ": ")
}
