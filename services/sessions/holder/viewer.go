package holder

import (
	"encoding/json"
	"errors"
	"time"

	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/events"
)

const (
	// maxBehind is how much output may wait for a viewer. One that falls
	// further behind skips to the present screen.
	maxBehind = 2 << 20
	// frameInterval paces a viewer that gets whole screens, because its size is not the session's.
	frameInterval = 30 * time.Millisecond
	// lapse is how long a controller keeps its hold when the daemon between us is lost.
	lapse = 5 * time.Second
)

// viewer is an open view. The holder's lock guards its fields.
type viewer struct {
	events.Viewer
	conn *Conn
	wake chan struct{}
	// pending is output that it has yet to get, and modes those of its terminal before that.
	pending []byte
	modes   screen.Modes
	// stale is set when output was skipped, repaint when a whole screen should follow what is pending.
	stale, repaint bool
	// changed is set when it is owed a status.
	changed, left bool
	refused       *events.Error
	// away is set for a pane from when a viewer has control until someone uses the pane again.
	away bool
}

func (v *viewer) fits(size events.Size) bool { return v.Size == size || v.Size == events.Size{} }

func (v *viewer) rouse() {
	select {
	case v.wake <- struct{}{}:
	default:
	}
}

func (v *viewer) skip() {
	v.pending, v.stale = nil, true
	v.rouse()
}

// show never waits for the viewer.
func (v *viewer) show(p []byte, size events.Size) {
	if v.stale || !v.fits(size) || len(v.pending) > maxBehind {
		v.skip()
		return
	}
	v.pending = append(v.pending, p...)
	v.rouse()
}

// take returns the output that brings the viewer up to date.
func (v *viewer) take(s *screen.Screen) []byte {
	out, size := v.pending, v.Size
	if v.fits(s.Size()) {
		size = s.Size()
	}
	if !v.stale && size == s.Size() {
		v.modes = s.Modes()
	}
	if v.stale || v.repaint {
		var painted []byte
		painted, v.modes = s.Paint(v.modes, size)
		out = append(out, painted...)
	}
	v.pending, v.stale, v.repaint = nil, false, false
	return out
}

// view serves a viewer until it leaves, or has seen the end.
func (h *holder) view(c *Conn, who events.Viewer) {
	v := &viewer{Viewer: who, conn: c, wake: make(chan struct{}, 1), stale: true, changed: true}
	reply, first := h.join(v)
	if err := c.send(reply); reply.Error != nil {
		return
	} else if err != nil {
		_ = c.Close()
	}
	go h.feed(v, first)
	for {
		topic, data, err := c.ReadFrame()
		if err != nil || topic == events.TopicLeave {
			h.leave(v, err == nil)
			return
		}
		h.hear(v, topic, data)
	}
}

// join also returns the screen as it is at the reply's offset.
func (h *holder) join(v *viewer) (Reply, []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.report.Session.Running {
		return h.reply(errStopped()), nil
	} else if refusal := h.control.claim(v.Viewer); refusal != nil {
		return h.reply(refusal), nil
	}
	if earlier := h.viewers[v.ID]; earlier != nil {
		_ = earlier.conn.Close()
	}
	h.viewers[v.ID] = v
	h.controlChanged()
	v.rouse()
	return h.reply(nil), v.take(h.display())
}

func (h *holder) leave(v *viewer, deliberate bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	v.left = true
	if v.rouse(); h.viewers[v.ID] != v {
		return
	}
	delete(h.viewers, v.ID)
	release := func() {
		if h.viewers[v.ID] == nil {
			h.control.release(v.ID)
			h.controlChanged()
		}
	}
	switch {
	case v.Mode == viewPane && h.report.Session.Running:
		h.report.Session.Error = "its pane was closed"
		go h.end()
	case deliberate:
		release()
	default:
		time.AfterFunc(lapse, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			release()
		})
	}
}

func (h *holder) hear(v *viewer, topic string, data []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch topic {
	case events.TopicKeys:
		if !h.control.admits(v.Viewer) {
			v.refused = events.Errorf(events.CodeSessionObserving, "an observer cannot type").WithRemedy("attach with --take")
		} else if h.use(v); h.terminal.send(data) {
			h.noteKeys(data)
			return
		} else {
			v.refused = errUnread()
		}
		v.changed = true
	case events.TopicSize:
		fitted := v.fits(h.screen.Size())
		_ = json.Unmarshal(data, &v.Size) // What is no size changes nothing.
		if h.use(v); !fitted || !v.fits(h.screen.Size()) {
			v.skip()
		}
	case events.TopicRepaint:
		v.repaint = true
	}
	v.rouse()
}

// controlChanged tells everyone who has control, if that is news. The caller holds h.mu.
func (h *holder) controlChanged() {
	h.display()
	if h.followSize(); h.report.Controller != h.control.by {
		h.change(func(r *Report) { r.Controller = h.control.by })
		h.tellViewers()
	}
	h.quiet.Reset(time.Second)
}

func (h *holder) tellViewers() {
	for _, v := range h.viewers {
		v.changed = true
		v.rouse()
	}
}

func (h *holder) use(v *viewer) {
	v.away = false
	h.followSize()
}

// followSize gives the terminal the size of the viewer that may type. A pane
// that nobody uses must not make the program redraw after each detach.
func (h *holder) followSize() {
	for _, owner := range h.viewers {
		before := h.display().Size()
		owner.away = owner.Mode == viewPane && (owner.away || h.control.by != nil)
		if owner.away || !h.control.admits(owner.Viewer) || owner.fits(before) {
			continue
		}
		if h.screen.Resize(owner.Size); h.screen.Size() == before {
			continue
		}
		h.output.bookmark = h.screen.Bookmark()
		h.output.write(h.output.bookmark)
		h.terminal.resize(h.screen.Size())
		h.quiet.Reset(time.Second)
		// The owner's own terminal has rewrapped itself, but a pane may show a part only.
		for _, v := range h.viewers {
			if v.changed = true; v != owner || v.Mode == viewPane {
				v.skip()
			}
		}
	}
}

// feed is the one goroutine that waits for a viewer.
func (h *holder) feed(v *viewer, out []byte) {
	defer v.conn.Close()
	for range v.wake {
		h.mu.Lock()
		if out == nil {
			out = v.take(h.screen)
		} else {
			out = append(out, v.take(h.screen)...)
		}
		status := events.ViewStatus{InControl: h.control.admits(v.Viewer), Controller: h.control.by, Size: h.screen.Size(), Refused: v.refused}
		if !h.report.Session.Running {
			status.Ended = new(h.report.Session)
		}
		changed, left, paced := v.changed || status.Ended != nil, v.left, !v.fits(status.Size)
		v.changed, v.refused = false, nil
		h.mu.Unlock()
		var err error
		if len(out) > 0 {
			err = v.conn.WriteFrame(events.TopicOutput, out)
		}
		if changed {
			text, _ := json.Marshal(status) // Plain values always encode.
			err = errors.Join(err, v.conn.WriteFrame(events.TopicStatus, text))
		}
		if out = nil; err != nil || left || status.Ended != nil {
			return
		} else if paced {
			time.Sleep(frameInterval)
		}
	}
}
