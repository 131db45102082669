// Package herdr shows sessions in Herdr, through its socket API: one line of
// JSON each way on each connection.
package herdr

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"oats.example/oats/internal/socket"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/backend"
)

// patience bounds each call, and the start of a server.
const patience = 20 * time.Second

// Server is the path of a running server's socket. If it is empty, the Herdr
// session named oats is used, and started if need be.
type Server string

func own(r backend.Request) Server {
	config := cmp.Or(r.Env.Get("XDG_CONFIG_HOME"), filepath.Join(r.Env.Get("HOME"), ".config"))
	return Server(filepath.Join(config, "herdr/sessions/oats/herdr.sock"))
}

// Check looks for a server, or for the program that starts ours.
func (s Server) Check(r backend.Request) error {
	s = cmp.Or(s, own(r))
	_, installed := r.Env.LookPath("herdr")
	if _, err := s.ping(); err == nil || installed && s == own(r) {
		return nil
	} else if s == own(r) {
		return events.Errorf(events.CodeSessionUnavailable, "herdr is not on the PATH").
			WithRemedy("install it, name a running server with --herdr-socket, or use --backend pty")
	}
	return events.Errorf(events.CodeSessionUnavailable, "no Herdr server answers at %s", s).WithRemedy("start it; only the default one is started for you")
}

type pane struct {
	WorkspaceID string `json:"workspace_id"`
	TabID       string `json:"tab_id"`
	PaneID      string `json:"pane_id"`
	TerminalID  string `json:"terminal_id"`
}

// result has the fields that we read of any answer.
type result struct {
	Protocol int  `json:"protocol"`
	RootPane pane `json:"root_pane"`
	Pane     pane `json:"pane"`
	Layout   struct {
		FocusedPaneID string `json:"focused_pane_id"`
	} `json:"layout"`
}

type params map[string]any

// Open makes a workspace, and replaces the shell that it comes with. Nothing is typed into that.
func (s Server) Open(ctx context.Context, r backend.Request) (events.Pane, error) {
	s = cmp.Or(s, own(r))
	protocol, err := s.ping()
	if err != nil && s == own(r) {
		protocol, err = s.start(ctx, r)
	}
	if err != nil {
		return events.Pane{}, err
	}
	made, err := s.call("workspace.create", params{"cwd": r.Home, "label": r.Instance, "focus": false})
	if err != nil {
		return events.Pane{}, err
	}
	root := params{"type": "pane", "label": r.Instance, "cwd": r.Home, "command": r.Argv}
	got, err := s.call("layout.apply", params{"tab_id": made.RootPane.TabID, "focus": false, "root": root})
	if err == nil {
		got, err = s.call("pane.get", params{"pane_id": got.Layout.FocusedPaneID})
	}
	if err != nil {
		_, _ = s.call("workspace.close", params{"workspace_id": made.RootPane.WorkspaceID}) // The first failure is the one to report.
		return events.Pane{}, err
	}
	p := got.Pane
	return events.Pane{PaneID: p.PaneID, TerminalID: p.TerminalID, Herdr: &events.HerdrTarget{
		Backend: events.BackendHerdr, Socket: string(s), Protocol: protocol, WorkspaceID: p.WorkspaceID, PaneID: p.PaneID, TerminalID: p.TerminalID,
	}}, nil
}

func (s Server) ping() (protocol int, err error) {
	pong, err := s.call("ping", params{})
	return pong.Protocol, err
}

// start does not mind its own server exiting: another launch may have started one first.
func (s Server) start(ctx context.Context, r backend.Request) (protocol int, err error) {
	program, _ := r.Env.LookPath("herdr")
	cmd := exec.Command(program, "--session", "oats", "server") //nolint:noctx // It outlives the daemon.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", r.Env, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start Herdr: %w", err)
	}
	go cmd.Wait() //nolint:errcheck // This only reaps it.
	for start := time.Now(); time.Since(start) < patience && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if protocol, err = s.ping(); err == nil {
			return protocol, nil
		}
	}
	return 0, fmt.Errorf("`herdr --session oats server` did not come up: %w", cmp.Or(ctx.Err(), err))
}

func (s Server) call(method string, p params) (result, error) {
	var answer struct {
		Result result
		Error  *struct{ Code, Message string }
	}
	conn, err := socket.Dial(string(s))
	if err == nil {
		defer conn.Close()
		err = errors.Join(conn.SetDeadline(time.Now().Add(patience)),
			json.NewEncoder(conn).Encode(params{"id": events.NewID(), "method": method, "params": p}), json.NewDecoder(conn).Decode(&answer))
	}
	if err == nil && answer.Error != nil {
		err = fmt.Errorf("%s (%s)", answer.Error.Message, answer.Error.Code)
	}
	if err != nil {
		return result{}, fmt.Errorf("ask Herdr at %s for %s: %w", s, method, err)
	}
	return answer.Result, nil
}
