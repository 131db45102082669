// Package tmux shows sessions on a tmux server that is ours alone. It reads no
// configuration, and exits with its last window.
package tmux

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/socket"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/backend"
)

// Server is the path of the server's socket.
type Server string

// Check looks for tmux.
func (Server) Check(r backend.Request) error {
	if _, found := r.Env.LookPath("tmux"); !found {
		return events.Errorf(events.CodeSessionUnavailable, "tmux is not on the PATH").WithRemedy("install it, or use --backend pty")
	}
	return nil
}

// options make a pane pass on what a harness uses.
const options = "set -g status off ; set -g mouse on ; set -g history-limit 10000 ; set -s escape-time 10 ; set -s focus-events on ; set -sq extended-keys on ;"

// confined leaves a client no key or menu that opens a window or leads to another agent's, and
// keeps a new window from taking the size of a client that looks at another.
const confined = "unbind -qa -T prefix ; bind d detach-client ; bind [ copy-mode ; bind C-b send-prefix ; " +
	"bind -n MouseDown3Pane send-keys -M ; unbind -qn M-MouseDown3Pane ; set -g window-size largest ;"

// Open makes a tmux session with one window, so that a client of it can never land on another agent's.
func (s Server) Open(ctx context.Context, r backend.Request) (events.Pane, error) {
	target := &events.TmuxTarget{Socket: string(s), Window: r.Instance, Session: strings.NewReplacer(".", "_", ":", "_").Replace(r.Instance) + "-" + r.Execution[:6]}
	address := string(s)
	if len(address) > socket.MaxPath {
		address = filepath.Base(address)
	}
	argv := slices.Concat([]string{"tmux", "-u", "-f", "/dev/null", "-S", address}, strings.Fields(options), strings.Fields(confined), []string{
		"new-session", "-d", "-P", "-F", "#{pane_id}", "-x", strconv.Itoa(screen.Columns), "-y", strconv.Itoa(screen.Rows),
		"-s", literal(target.Session), "-n", literal(target.Window), "-c", literal(r.Home), "--",
	}, r.Argv, strings.Fields("; set -w window-size latest"))
	for try := 0; ; try++ {
		out, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: filepath.Dir(string(s)), Env: r.Env, Timeout: 30 * time.Second, Limit: 1 << 20})
		if id := strings.TrimSpace(string(out.Stdout)); err == nil && id != "" {
			return events.Pane{PaneID: id, Tmux: target}, nil
		}
		// A server whose last window has just closed takes its new clients with it.
		if leaving := err == nil || strings.Contains(out.Stderr, "server"); !leaving || try == 10 {
			return events.Pane{}, fmt.Errorf("tmux opened no window: %s", cmp.Or(out.Stderr, fmt.Sprint(err)))
		}
		time.Sleep(time.Duration(try) * 10 * time.Millisecond)
	}
}

// literal keeps tmux from reading text as a format.
func literal(text string) string { return strings.ReplaceAll(text, "#", "##") }
