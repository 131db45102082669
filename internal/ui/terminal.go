package ui

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/coder/websocket"

	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/shell"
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

// serveUpload takes host, home and name from the query, and the content as the body.
func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	file, err := s.upload(r)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Uploaded{File: file, Word: shell.Join(file.Path), Error: events.Classify(err, events.CodeUploadFailed)})
}

func (s *Server) upload(r *http.Request) (events.UploadResult, error) {
	query := r.URL.Query()
	c, err := s.clientOf(r.Context(), query.Get("host"))
	if err != nil {
		return events.UploadResult{}, err
	}
	content, err := io.ReadAll(io.LimitReader(r.Body, events.MaxUpload+1))
	if err != nil {
		return events.UploadResult{}, err
	}
	req := events.UploadRequest{Target: events.Target{Home: query.Get("home")}, Name: query.Get("name")}
	withdraw, err := c.Offer(&req, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
	if err != nil {
		return events.UploadResult{}, err
	}
	defer withdraw()
	return client.Do(r.Context(), c, events.Upload, req)
}
