package test

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
)

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

// onTerminal starts a program on a terminal, and returns all that it has written so far.
func (w *world) onTerminal(name string, args ...string) func() string {
	cmd := w.Command(w.repo, name, args...)
	terminal, err := pty.Start(cmd)
	w.check(err)
	w.t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() })
	var output lockedBuffer
	go func() { _, _ = io.Copy(&output, terminal) }()
	return output.String
}

func TestATerminalGetsProgressAndColour(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": "hook.sh"`, `until [ -e "$HOME/go" ]; do sleep 0.01; done`)
	w.oats("trust", "--all")
	spawn := w.onTerminal("oats", "spawn", "dev")
	w.shows(spawn, "spawn hook test.hooks (")
	w.write(w.Home+"/go", "")
	w.shows(spawn, "oats retire dev-1")

	w.shows(w.onTerminal("oats", "status"), "\x1b[32mrunning")
	plain := w.onTerminal("env", "NO_COLOR=1", "oats", "status")
	if w.shows(plain, "Souls in"); strings.Contains(plain(), "\x1b") {
		t.Errorf("with NO_COLOR it wrote %q", plain())
	}
}
