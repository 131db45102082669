package sessions

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/socket"
	"oats.example/oats/pkg/events"
)

// foreignSessions looks at sessions that OATS for Node launched on the user's
// own tmux server. It keeps each server's list of panes, by socket.
type foreignSessions map[string][]pane

type pane struct {
	pid                                   int
	session, window, program, dir, launch string
}

// panes returns those of the instance's window. The name alone does not count:
// the user may since have given it to a window of their own.
func (f foreignSessions) panes(ctx context.Context, ref events.SessionRef) ([]pane, error) {
	target := ref.Foreign.Tmux
	if target == nil && ref.Foreign.Herdr != nil {
		return nil, errors.New("OATS for Node launched it in Herdr, where it is out of our sight")
	} else if target == nil {
		return nil, nil
	}
	if _, listed := f[target.Socket]; !listed {
		all, err := listPanes(ctx, target.Socket)
		if err != nil {
			return nil, err
		}
		f[target.Socket] = all
	}
	return slices.DeleteFunc(slices.Clone(f[target.Socket]), func(p pane) bool {
		return p.session != target.Session || p.window != target.Window || !files.Within(ref.Home, p.dir) && !strings.Contains(p.launch, ref.Home)
	}), nil
}

func listPanes(ctx context.Context, server string) ([]pane, error) {
	conn, err := socket.Dial(server)
	if err != nil {
		return nil, nil //nolint:nilerr // Without its server, no session is left.
	}
	_ = conn.Close()
	const separator = " |oats| "
	format := strings.Join([]string{"#{pane_pid}", "#{session_name}", "#{window_name}", "#{pane_current_command}", "#{pane_current_path}", "#{pane_start_command}"}, separator)
	out, err := proc.Run(ctx, proc.Cmd{
		Argv: []string{"tmux", "-u", "-S", server, "list-panes", "-a", "-F", format},
		Dir:  "/", Env: environ.Env(os.Environ()).Scrubbed(), Timeout: 5 * time.Second, Limit: 16 << 20,
	})
	if err != nil && (strings.Contains(out.Stderr, "no server") || strings.Contains(out.Stderr, "server exited") || strings.Contains(out.Stderr, "no current target")) {
		return nil, nil // It was on its way out.
	}
	var panes []pane
	for line := range strings.Lines(string(out.Stdout)) {
		if f := strings.SplitN(line, separator, 6); len(f) == 6 {
			pid, _ := strconv.Atoi(f[0])
			panes = append(panes, pane{pid: pid, session: f[1], window: f[2], program: f[3], dir: f[4], launch: f[5]})
		}
	}
	return panes, err
}

// state does not take the shell to which such a window drops for a harness.
func (f foreignSessions) state(ctx context.Context, ref events.SessionRef) events.Session {
	panes, err := f.panes(ctx, ref)
	if err != nil {
		return events.Session{State: events.StateUnknown, Error: err.Error()}
	}
	for _, p := range panes {
		if !slices.Contains(strings.Fields("sh bash zsh fish dash ksh login"), p.program) || proc.HasChildren(p.pid) {
			return events.Session{State: events.StateUnknown, Running: true, PID: p.pid}
		}
	}
	return events.Session{State: events.StateStopped}
}

// stop ends the window's processes, and with them the window.
func (f foreignSessions) stop(ctx context.Context, ref events.SessionRef) error {
	panes, err := f.panes(ctx, ref)
	for _, p := range panes {
		err = errors.Join(err, proc.EndTree(p.pid, 2*time.Second))
	}
	return err
}
