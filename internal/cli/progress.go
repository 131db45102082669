package cli

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// progress shows the step that a command is at, on one line of a terminal. A
// quick command is over before it shows anything.
type progress struct {
	current atomic.Pointer[string]
	stop    func()
}

func (p *progress) step(name string) { p.current.Store(&name) }

func (a *app) startProgress() *progress {
	p := &progress{stop: func() {}}
	if !a.err.terminal {
		return p
	}
	p.step("wait for its turn")
	done, cleared := make(chan struct{}), make(chan struct{})
	p.stop = func() {
		close(done)
		<-cleared
	}
	go func() {
		defer close(cleared)
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		for start, pause, n := time.Now(), 300*time.Millisecond, 0; ; pause, n = 100*time.Millisecond, n+1 {
			select {
			case <-done:
				if n > 0 {
					_, _ = fmt.Fprint(a.Stderr, "\r"+ansi.EraseEntireLine)
				}
				return
			case <-time.After(pause):
				_, _ = fmt.Fprintf(a.Stderr, "\r%s%c %s (%ds)", ansi.EraseEntireLine, frames[n%len(frames)], a.err.fit(*p.current.Load(), 12), int(time.Since(start).Seconds()))
			}
		}
	}()
	return p
}
