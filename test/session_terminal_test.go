package test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/creack/pty"

	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/events"
)

// detachKey is Ctrl-\.
const detachKey = "\x1c"

// answeringStub is a harness that notes its launch and each line, and obeys a few words.
const answeringStub = `#!/bin/sh
echo "$OATS_INSTANCE $$" >>"$HOME/launches"
echo "ready $*"
while IFS= read -r line; do
	printf '%s\n' "$line" >>"$HOME/heard"
	case $line in
	size) echo "size is $(stty size)" ;;
	count) seq -f 'line %g.' 5000 ;;
	flood) seq -f 'a line of a flood that no viewer can keep up with: %g' 150000; echo flooded ;;
	shell) exec sh -i ;;
	quit) exit 7 ;;
	*) printf 'heard <%s>\n' "$line" ;;
	esac
done
`

// terminal is a program on a real pseudo-terminal, with an emulator at the other end.
type terminal struct {
	cmd    *exec.Cmd
	master *os.File
	// exited is closed when the program has, and all its output is read.
	exited chan struct{}
	// reading is held to make the terminal slow.
	reading sync.Mutex
	output  lockedBuffer
}

func startTerminal(cmd *exec.Cmd, columns, rows int) (t *terminal, err error) {
	t = &terminal{cmd: cmd, exited: make(chan struct{})}
	t.mark(columns, rows)
	if t.master, err = pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}); err != nil {
		return nil, err
	}
	go func() {
		defer close(t.exited)
		proc.Drain(t.master, func(p []byte) {
			t.reading.Lock()
			defer t.reading.Unlock()
			_, _ = t.output.Write(p)
		})
		_ = cmd.Wait()
	}()
	return t, nil
}

// mark tells a replay of the output how large the terminal is from here on.
func (t *terminal) mark(columns, rows int) {
	s := screen.New(func([]byte) {})
	defer s.Close()
	s.Resize(events.Size{Columns: columns, Rows: rows})
	_, _ = t.output.Write(s.Bookmark())
}

// text is the scrollback and the screen.
func (t *terminal) text() string { return screen.Replay([]byte(t.output.String())).Text() }

func (t *terminal) press(keys string) { _, _ = t.master.WriteString(keys) }

func (t *terminal) resize(columns, rows int) error {
	t.mark(columns, rows)
	return pty.Setsize(t.master, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
}

func (t *terminal) over() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}

func (t *terminal) close() error { return errors.Join(t.cmd.Process.Kill(), t.master.Close()) }

// terminal runs oats as the given user would, in a terminal of this size.
func (w *world) terminal(user string, columns, rows int, args ...string) *terminal {
	w.t.Helper()
	cmd := w.Command(w.repo, "oats", args...)
	cmd.Env = w.Env.With(map[string]string{"USER": user, "TERM": "xterm-256color"})
	t, err := startTerminal(cmd, columns, rows)
	w.check(err)
	w.t.Cleanup(func() { _ = t.close() })
	return t
}

// attach returns once the viewer has been told how to detach.
func (w *world) attach(user string, columns, rows int, args ...string) *terminal {
	w.t.Helper()
	t := w.terminal(user, columns, rows, append([]string{"attach"}, args...)...)
	w.until(user+" is attached", func() bool { return strings.Contains(t.output.String(), "\x1b[0;7m") || t.over() })
	if t.over() {
		w.t.Fatalf("%s could not attach:\n%s", user, t.text())
	}
	return t
}

func (w *world) ends(t *terminal, code int, text string) {
	w.t.Helper()
	if w.until("the viewer has exited", t.over); t.cmd.ProcessState.ExitCode() != code || !strings.Contains(t.text(), text) {
		w.t.Fatalf("wanted exit code %d and %q, and got %v after:\n%s", code, text, t.cmd.ProcessState, t.text())
	}
}

func (w *world) inspect(name string) events.SessionInfo {
	w.t.Helper()
	return answer[events.SessionInfo](w, "session", "inspect", name)
}

func (w *world) controller() string {
	if c := w.inspect("dev-1").Terminal.Controller; c != nil {
		user, _, _ := strings.Cut(c.Name, "@")
		return user
	}
	return ""
}

func (w *world) hasSize(columns, rows int) {
	w.t.Helper()
	w.until("the size has followed", func() bool { return w.inspect("dev-1").Terminal.Size == events.Size{Columns: columns, Rows: rows} })
}

// refuses runs oats, which must fail with all these words.
func (w *world) refuses(args []string, words ...string) {
	w.t.Helper()
	_, err := w.Run(w.repo, "oats", args...)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			w.t.Fatalf("oats %v should fail with %q, and ended with %v", args, word, err)
		}
	}
}

func (w *world) heard(want string) {
	w.t.Helper()
	if !eventually(func() bool { return w.read(w.Home, "heard") == want }) {
		w.t.Fatalf("the harness heard %.500q, not %.500q", w.read(w.Home, "heard"), want)
	}
}

// answering spawns dev-1 on the answering stub.
func (w *world) answering(args ...string) events.SpawnResult {
	w.t.Helper()
	w.write("bin/pi", answeringStub)
	spawned := w.spawn(args...)
	w.shows(func() string { return w.oats("logs", "dev-1") }, "ready")
	return spawned
}

func (w *world) launched(times int) {
	w.t.Helper()
	w.until("it has launched", func() bool { return len(w.launches()["dev-1"]) >= times })
	if pids := w.launches()["dev-1"]; len(pids) != times {
		w.t.Fatalf("wanted %d launches, and got %v", times, pids)
	}
}
