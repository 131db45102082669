package holder

import (
	"errors"
	"slices"
	"strings"
	"time"

	"oats.example/oats/pkg/events"
)

// Message is text for the agent. A repeat of one that was handed over does nothing.
type Message struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// Steer lets it reach an agent in the middle of a turn.
	Steer bool `json:"steer,omitempty"`
}

// Declaration is a program's word on the session's state. Without a State, it is no longer waiting.
type Declaration struct {
	State  events.SessionState `json:"state,omitempty"`
	Reason string              `json:"reason,omitempty"`
}

// Order is a line to the bridge, or to a driver. Only a driver gets a Command.
type Order struct {
	Text      string     `json:"text,omitempty"`
	Interrupt bool       `json:"interrupt,omitempty"`
	Command   *Directive `json:"command,omitempty"`
}

// Busy is why a message that does not steer is held.
const Busy = "the agent is in the middle of a turn; it gets this when that ends, or after a minute"

const stillness = 300 * time.Millisecond

// tag begins each message. It keeps a leading ! or / from being a command, and identifies the prompt.
func tag(id string) string { return "[oats " + events.Key(id)[:8] + "]" }

// hold says why no message can be handed over now, or "". The caller holds h.mu.
func (h *holder) hold(shown events.SessionState) string {
	a := &h.agent
	state, reason := a.tracker.Terminal()
	switch {
	case state == events.StateNeedsInput:
		return "the agent needs input: " + reason
	case shown == events.StateStarting, a.Bridged && a.tracker.Heard() && a.link == nil,
		// A wrapper gets a moment to start the harness.
		a.Signals() && a.tracker.Silent() && (time.Since(h.report.Session.StartedAt) < vigil-time.Second || !h.terminal.readsLines()):
		return "the harness is starting, or shows a dialog"
	case a.link == nil && a.draft.Open(), a.recall.theirs && state == events.StateIdle:
		return "its editor may hold someone's draft; in `oats attach`, send that or press Ctrl-C"
	}
	return ""
}

// deliver hands a message to the bridge or else types it, unless it has to be held.
func (h *holder) deliver(m Message) (held string, failure *events.Error) {
	// A harness may open a dialog of its own as a turn ends, so typing waits for its terminal to be still.
	h.pause(vigil, func() bool { return !h.agent.Hooked || h.report.Busy || time.Since(h.agent.stirred) > stillness })
	failure = h.once(m.ID, func() func() *events.Error {
		h.look()
		text := tag(m.ID) + " " + m.Text
		if held = h.report.Hold; held == "" && h.report.Busy && !m.Steer {
			held = Busy
		}
		if !h.report.Session.Running {
			held = errStopped().Message
		}
		if held != "" {
			return nil
		} else if h.agent.link != nil {
			return h.order(Order{Text: text})
		} else if h.agent.Hooked {
			text += " " // A final backslash or @name would make Enter mean something else.
		} else if !h.display().Modes().BracketsPaste() {
			// Each line is a prompt of its own there, and none may be a command.
			text = strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+tag(m.ID)+" ")
		}
		h.agent.pasted = time.Now()
		return h.typing(text)
	})
	return held, failure
}

func (h *holder) order(o Order) func() *events.Error {
	link := h.agent.link
	return func() *events.Error {
		if err := errors.Join(link.conn.SetWriteDeadline(time.Now().Add(time.Minute)), link.send(o)); err != nil {
			_ = link.Close() // Half a line must not meet the next.
			return events.Errorf(events.CodeUnconfirmed, "the harness stopped listening: %v", err).WithRemedy("look with `oats attach`")
		}
		return nil
	}
}

// noteTaken lists the messages in a prompt as taken, and reports whether it has any.
func (h *holder) noteTaken(r *Report, prompt string) (found bool) {
	for _, s := range h.pastes {
		if !slices.Contains(r.Taken, s.id) && strings.Contains(prompt, tag(s.id)) {
			r.Taken, found = remember(r.Taken, s.id), true
		}
	}
	h.agent.pasted = time.Time{}
	return found
}

// remember returns a new list with the latest few ids.
func remember(ids []string, id string) []string {
	const kept = 8
	return append(slices.Clone(ids[max(0, len(ids)+1-kept):]), id)
}

// mayEnter looks once more between a paste and its Enter, which is the key that would answer a dialog.
func (h *holder) mayEnter() bool {
	if h.agent.Hooked {
		time.Sleep(glance)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.look()
	if state, _ := h.agent.tracker.Terminal(); state != events.StateNeedsInput {
		h.agent.noteEnter()
		return true
	}
	h.agent.draft.Doubt()
	h.change(h.describeAgent)
	return false
}

// interrupt ends the agent's turn. If there is none, it does nothing and says so.
func (h *holder) interrupt(id string) (held string, failure *events.Error) {
	failure = h.once(id, func() func() *events.Error {
		h.look()
		a := &h.agent
		switch state, _ := a.tracker.Terminal(); {
		case !h.report.Session.Running:
			return refuse(errStopped())
		case state == events.StateNeedsInput && h.report.Session.Mode == events.ModeRPC && a.link != nil:
			return h.order(Order{Interrupt: true}) // No key is pressed, so none can answer the question.
		case state == events.StateNeedsInput, h.report.Session.State == events.StateStarting:
			return refuse(h.errDialog())
		case state == events.StateIdle || state == events.StateError || h.report.Background:
			held = "the agent has no turn"
			return nil
		case a.link != nil:
			return h.order(Order{Interrupt: true})
		case !a.Hooked:
			return h.press("\x03")
		case a.Recalls && !a.draft.Open():
			a.draft.Doubt()
			a.recall.due = true
		}
		return h.press("\x1b")
	})
	return held, failure
}

func (h *holder) press(key string) func() *events.Error {
	if !h.terminal.send([]byte(key)) {
		return refuse(errUnread())
	}
	return refuse(nil)
}

func refuse(failure *events.Error) func() *events.Error {
	return func() *events.Error { return failure }
}
