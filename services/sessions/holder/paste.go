package holder

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
)

// remembered is how many pastes a holder knows the outcome of. Only one that a
// crash of the daemon interrupted is ever repeated.
const remembered = 256

// submission is a paste that was accepted.
type submission struct {
	id string
	// done is closed once failure is final.
	done    chan struct{}
	failure *events.Error
}

// once does something to the terminal or the bridge, or repeats the outcome
// for its id. With h.mu held, begin returns what to do then, or nil to leave it for now.
func (h *holder) once(id string, begin func() func() *events.Error) *events.Error {
	h.mu.Lock()
	if i := slices.IndexFunc(h.pastes, func(s *submission) bool { return s.id == id }); i >= 0 {
		first := h.pastes[i]
		h.mu.Unlock()
		<-first.done
		return first.failure
	}
	act := begin()
	if act == nil {
		h.mu.Unlock()
		return nil
	}
	s := &submission{id: id, done: make(chan struct{})}
	defer close(s.done)
	h.pastes = append(h.pastes[max(0, len(h.pastes)+1-remembered):], s)
	h.mu.Unlock()
	s.failure = act()
	return s.failure
}

func (h *holder) paste(p Paste) *events.Error {
	return h.once(p.ID, func() func() *events.Error {
		h.look()
		switch state, _ := h.agent.tracker.Terminal(); {
		case !h.report.Session.Running:
			return refuse(errStopped())
		case h.control.by != nil && !p.Take:
			return refuse(h.control.conflict().WithRemedy("watch with `oats attach --observe`, or add --take to make that viewer an observer"))
		case state == events.StateNeedsInput, h.report.Session.State == events.StateStarting:
			return refuse(h.errDialog())
		case p.Take && h.refuseText(p.Text) == nil:
			h.control = control{}
			h.controlChanged()
		}
		if h.agent.runtime == events.RuntimeCodex && strings.HasPrefix(strings.TrimSpace(p.Text), "/") {
			h.agent.draft.Doubt() // It may open a side conversation, of which Codex says nothing.
			h.change(h.describeAgent)
		}
		return h.typing(p.Text)
	})
}

// typing returns what pastes a text and presses Enter. The caller holds h.mu.
func (h *holder) typing(text string) func() *events.Error {
	if refusal := h.refuseText(text); refusal != nil {
		return refuse(refusal)
	}
	keys := strings.TrimSuffix(text, "\n")
	if h.display().Modes().BracketsPaste() {
		keys = h.agent.wipe() + ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd
	}
	return func() *events.Error { return h.terminal.submit(keys, h.mayEnter) }
}

// errDialog says what has the keyboard in the agent's place. The caller holds h.mu.
func (h *holder) errDialog() *events.Error {
	state, reason := h.agent.tracker.Terminal()
	switch {
	case state != events.StateNeedsInput:
		return inputFailed("the harness is starting, and a key could answer a dialog").WithRemedy("look with `oats attach`")
	case strings.HasPrefix(reason, harness.SideChat):
		return inputFailed(harness.SideChat).WithRemedy("in `oats attach`, " + harness.SideChatRemedy)
	}
	return inputFailed("the session's state is needs-input (%s), and a key could answer a dialog", reason).WithRemedy("answer it with `oats attach`")
}

func inputFailed(format string, args ...any) *events.Error {
	return events.Errorf(events.CodeInputFailed, "nothing was typed: "+format, args...)
}

// refuseText lists the reasons why the terminal cannot take a text. The caller holds h.mu.
func (h *holder) refuseText(text string) *events.Error {
	tooLong := func(line string) bool {
		return len(line)+len(ansi.BracketedPasteStart+ansi.BracketedPasteEnd) > maxLine
	}
	switch {
	case h.terminal.occupant() == events.OccupantShell:
		return inputFailed("a shell has the terminal, and would run the text").WithRemedy("look with `oats attach`, or use `oats session restart`")
	case h.terminal.readsLines() && slices.ContainsFunc(strings.Split(text, "\n"), tooLong):
		return inputFailed("the program reads whole lines, and the terminal would cut one at %d bytes", maxLine).WithRemedy("break the text into shorter lines")
	}
	return nil
}

// submit types text and Enter, with nobody's keys in between.
func (t *terminal) submit(text string, mayEnter func() bool) *events.Error {
	var begun atomic.Bool
	outcome := make(chan *events.Error, 1)
	write := func() {
		if begun.CompareAndSwap(false, true) {
			outcome <- t.typeOut(text, mayEnter)
		}
	}
	if !t.enqueue(write) {
		return errUnread()
	}
	select {
	case failure := <-outcome:
		return failure
	case <-time.After(patience):
		if begun.CompareAndSwap(false, true) {
			return errUnread()
		}
		return <-outcome
	}
}

func errUnread() *events.Error {
	return inputFailed("the program does not read its terminal").WithRemedy("look with `oats attach`")
}

func (t *terminal) typeOut(text string, mayEnter func() bool) *events.Error {
	defer t.master.SetWriteDeadline(time.Time{}) //nolint:errcheck // It fails only once the harness has ended.
	typed := 0
	for _, piece := range append(slices.Collect(slices.Chunk([]byte(text), 4<<10)), []byte("\r")) {
		if typed == len(text) && !mayEnter() {
			return events.Errorf(events.CodeUnconfirmed, "a dialog opened while the text was typed, so Enter was not pressed").WithRemedy("look with `oats attach`")
		}
		_ = t.master.SetWriteDeadline(time.Now().Add(patience))
		n, err := t.master.Write(piece)
		if typed += n; err != nil && typed == 0 {
			return errUnread()
		} else if err != nil {
			return events.Errorf(events.CodeUnconfirmed, "the program stopped reading after %d of %d bytes, and Enter was not pressed", typed, len(text)).
				WithRemedy("look with `oats attach`")
		}
	}
	return nil
}
