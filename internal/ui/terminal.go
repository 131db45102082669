package ui

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/coder/websocket"

	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// maxUnshown is how many pieces of output a page may have yet to show. A slower page skips ahead, as any viewer does.
const maxUnshown = 16

// terminal is a page's view of one session.
type terminal struct {
	*socket
	unshown chan struct{}
	shown   screen.Tracker
	joined  bool
}

// serveTerminal takes host, home, mode, columns and rows from the query.
func (s *Server) serveTerminal(w http.ResponseWriter, r *http.Request) {
	page, ok := accept(w, r)
	if !ok {
		return
	}
	defer page.end()
	query := r.URL.Query()
	// Without a size, the viewer has the session's.
	columns, _ := strconv.Atoi(query.Get("columns"))
	rows, _ := strconv.Atoi(query.Get("rows"))
	var ended *events.Session
	c, err := s.clientOf(page.ctx, query.Get("host"))
	if err == nil {
		view := c.NewView(events.SessionTarget{Target: events.Target{Home: query.Get("home")}}, events.Viewer{
			Name: s.Viewer, Mode: events.ViewMode(query.Get("mode")), Size: events.Size{Columns: columns, Rows: rows}, History: true,
		})
		t := &terminal{socket: page, unshown: make(chan struct{}, maxUnshown)}
		go t.listen(view)
		ended, err = view.Run(page.ctx, t)
	}
	page.send(TerminalNews{Status: &events.ViewStatus{Ended: ended}, Error: events.Classify(err, events.CodeInternal)})
	_ = page.Close(websocket.StatusNormalClosure, "")
}

func (t *terminal) listen(view *client.View) {
	defer t.end()
	for {
		kind, data, err := t.Read(t.ctx)
		var input TerminalInput
		switch {
		case err != nil:
			return
		case kind == websocket.MessageBinary:
			view.Type(data)
		case json.Unmarshal(data, &input) != nil:
			return
		case input.Shown && len(t.unshown) > 0:
			<-t.unshown
		case input.Size != nil:
			view.Resize(*input.Size)
		case input.Repaint:
			view.Repaint()
		}
	}
}

func (t *terminal) Connected(events.Attached) {
	if t.joined {
		_ = t.Output(t.shown.Undo()) // The next output fails too.
	}
	t.joined = true
}

func (t *terminal) Output(p []byte) error {
	select {
	case t.unshown <- struct{}{}:
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
	t.shown.Note(p)
	return t.Write(t.ctx, websocket.MessageBinary, p)
}

func (t *terminal) Status(status events.ViewStatus) { t.send(TerminalNews{Status: &status}) }
