package test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"oats.example/oats/internal/socket"
	"oats.example/oats/pkg/events"
)

// herdrStandIn is a stand-in for a Herdr server. It speaks the few methods of
// protocol 20 that OATS and these tests use, and runs panes on real terminals.
type herdrStandIn struct {
	w  *world
	mu sync.Mutex
	// workspaces counts those that were made. Each has one tab, and the pane p1 until a layout replaces it with p2.
	workspaces int
	panes      map[string]*terminal
}

type herdrRequest struct {
	ID, Method string
	Params     struct {
		TabID  string `json:"tab_id"`
		PaneID string `json:"pane_id"`
		Text   string
		Root   struct {
			Type, Cwd string
			Command   []string
		}
	}
}

type object = map[string]any

func (w *world) standInForHerdr(path string) {
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	listener, err := socket.Listen(path)
	w.check(err)
	h := &herdrStandIn{w: w, panes: map[string]*terminal{}}
	w.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(conn)
		}
	}()
}

func (h *herdrStandIn) serve(conn net.Conn) {
	defer conn.Close()
	var req herdrRequest
	if json.NewDecoder(conn).Decode(&req) != nil {
		return
	}
	reply := object{"id": req.ID}
	if result, code := h.answer(req); code != "" {
		reply["error"] = object{"code": code, "message": "the stand-in refuses " + req.Method}
	} else {
		reply["result"] = result
	}
	_ = json.NewEncoder(conn).Encode(reply)
}

func (h *herdrStandIn) answer(req herdrRequest) (result object, code string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	info := func(workspace, pane string) object {
		return object{"workspace_id": workspace, "tab_id": workspace + ":t1", "pane_id": workspace + pane, "terminal_id": "term_" + workspace + pane[1:]}
	}
	p := req.Params
	switch pane := h.panes[p.PaneID]; {
	case req.Method == "ping":
		return object{"type": "pong", "version": "stand-in", "protocol": 20}, ""
	case req.Method == "workspace.create":
		h.workspaces++
		return object{"type": "workspace_created", "root_pane": info(fmt.Sprint("w", h.workspaces), ":p1")}, ""
	case req.Method == "layout.apply" && len(p.TabID) > 3 && p.Root.Type == "pane" && len(p.Root.Command) > 0:
		id := p.TabID[:len(p.TabID)-3] + ":p2"
		pane, err := startTerminal(h.w.Command(p.Root.Cwd, p.Root.Command[0], p.Root.Command[1:]...), 120, 40)
		if err != nil {
			return nil, "layout_apply_failed"
		}
		h.panes[id] = pane
		return object{"type": "layout_apply", "layout": object{"focused_pane_id": id}}, ""
	case pane == nil || pane.over():
		return nil, "pane_not_found"
	case req.Method == "pane.get":
		return object{"type": "pane_info", "pane": info(p.PaneID[:len(p.PaneID)-3], ":p2")}, ""
	case req.Method == "pane.read":
		return object{"type": "pane_read", "read": object{"text": pane.text()}}, ""
	case req.Method == "pane.send_text":
		pane.press(p.Text)
	case req.Method == "pane.close":
		_ = pane.close()
	default:
		return nil, "invalid_request"
	}
	return object{"type": "ok"}, ""
}

// herdrPane uses a pane as any client of Herdr's socket could.
func (w *world) herdrPane(session events.SessionInfo) nativePane {
	call := func(method string, params object) (text string, ok bool) {
		var reply struct {
			Result *struct{ Read struct{ Text string } }
		}
		conn, err := socket.Dial(session.Herdr.Socket)
		w.check(err)
		defer conn.Close()
		params["pane_id"] = session.PaneID
		w.check(json.NewEncoder(conn).Encode(object{"id": "test", "method": method, "params": params}))
		if w.check(json.NewDecoder(conn).Decode(&reply)); reply.Result == nil {
			return "", false
		}
		return reply.Result.Read.Text, true
	}
	return nativePane{
		read:  func() (string, bool) { return call("pane.read", object{"source": "visible"}) },
		press: func(keys string) { call("pane.send_text", object{"text": keys}) },
		close: func() { call("pane.close", object{}) },
	}
}

func TestHerdrIsFoundAtItsDefaultSocketOrRefused(t *testing.T) {
	w := newWorld(t)
	w.refuses([]string{"spawn", "dev", "--backend", "herdr"}, "herdr is not on the PATH")
	w.refuses([]string{"spawn", "dev", "--backend", "herdr", "--herdr-socket", w.Dir + "/none.sock"}, "no Herdr server answers")
	w.refuses([]string{"spawn", "dev", "--herdr-socket", w.Dir + "/none.sock"}, "add --backend herdr")
	if left := w.instances(); len(left) > 0 {
		t.Fatalf("a refused spawn left %+v", left)
	}

	// This stub only says how it was started. The stand-in then comes up in its place.
	w.write("bin/herdr", "#!/bin/sh\necho \"$*\" >\"$HOME/herdr-args\"\n")
	_, output := w.background("oats", "spawn", "dev", "--backend", "herdr")
	w.shows(func() string { return w.read(w.Home, "herdr-args") }, "--session oats server")
	path := filepath.Join(w.Home, ".config/herdr/sessions/oats/herdr.sock")
	w.standInForHerdr(path)
	w.shows(output, "Started dev-1")
	if got := w.inspect("dev-1").Herdr; *got != (events.HerdrTarget{Backend: "herdr", Socket: path, Protocol: 20, WorkspaceID: "w1", PaneID: "w1:p2", TerminalID: "term_w1p2"}) {
		t.Errorf("the target is %+v", got)
	}
}
