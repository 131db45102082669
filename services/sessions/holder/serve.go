package holder

import (
	"net"
	"time"

	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/events"
)

func errStopped() *events.Error {
	return events.Errorf(events.CodeSessionNotRunning, "the session has stopped").WithRemedy("`oats session start` launches it again")
}

func (h *holder) accept(listener net.Listener) {
	for {
		if conn, err := listener.Accept(); err == nil {
			go h.serve(newConn(conn))
		} else {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// follow sends a report now, and one with each change.
func (h *holder) follow(c *Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.followers[c] = struct{}{}
	h.tell(c)
	go func() {
		defer c.Close()
		for r := (request{}); c.receive(&r) == nil; r = (request{}) {
			if r.Stop {
				go h.stop()
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.followers, c)
	}()
}

func (h *holder) serve(c *Conn) {
	var r request
	if c.receive(&r) == nil && r.Follow {
		h.follow(c)
		return
	}
	defer c.Close()
	if r.Bridge {
		h.serveBridge(c)
		return
	} else if r.Drive {
		h.serveDriver(c)
		return
	}
	h.serving.Add(1)
	defer h.serving.Add(-1)
	h.mu.Lock()
	execution := h.report.Execution()
	h.mu.Unlock()
	var refusal *events.Error
	var held string
	var outcome Outcome
	switch {
	case r.Execution != "" && r.Execution != execution:
		refusal = events.Errorf(events.CodeSessionGone, "that execution has ended, and another has taken its place").WithRemedy("select the instance by its name")
	case r.Await != nil:
		h.await(*r.Await)
	case r.Paste != nil:
		refusal = h.paste(*r.Paste)
	case r.Declare != nil:
		refusal = h.declare(*r.Declare)
	case r.Deliver != nil:
		held, refusal = h.deliver(*r.Deliver)
	case r.Interrupt != "":
		held, refusal = h.interrupt(r.Interrupt)
	case r.Direct != nil:
		outcome, refusal = h.direct(*r.Direct)
	case r.Hook != nil:
		h.hook(r.Hook)
	case r.View != nil:
		h.view(c, *r.View)
		return
	}
	h.mu.Lock()
	reply := h.reply(refusal)
	reply.Held, reply.Confirms, reply.Outcome = held, h.agent.tracker.Heard(), outcome
	h.mu.Unlock()
	_ = c.send(reply) // The caller may have given up.
}

// reply describes the session. The caller holds h.mu.
func (h *holder) reply(refusal *events.Error) Reply {
	t := events.Terminal{Size: events.Size{Columns: screen.Columns, Rows: screen.Rows}, Controller: h.control.by, Occupant: h.terminal.occupant()}
	if h.screen != nil {
		t.Size = h.screen.Size()
	}
	for _, v := range h.viewers {
		if v.Mode != viewPane {
			t.Viewers++
		}
	}
	return Reply{Error: refusal, Session: h.report.Session, Terminal: t, Offset: h.output.end}
}

func (h *holder) await(offset int64) {
	h.mu.Lock()
	if h.grown == nil {
		h.grown = make(chan struct{})
	}
	grown, end := h.grown, h.output.end
	h.mu.Unlock()
	if offset >= end {
		select {
		case <-grown:
		case <-h.exited:
		case <-time.After(patience):
		}
	}
}
