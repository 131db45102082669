package holder

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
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

func (h *holder) paste(p Paste) *events.Error {
	h.mu.Lock()
	if i := slices.IndexFunc(h.pastes, func(s *submission) bool { return s.id == p.ID }); i >= 0 {
		first := h.pastes[i]
		h.mu.Unlock()
		<-first.done
		return first.failure
	}
	s := &submission{id: p.ID, done: make(chan struct{})}
	defer close(s.done)
	h.pastes = append(h.pastes[max(0, len(h.pastes)+1-remembered):], s)
	if s.failure = h.refusePaste(p); s.failure == nil && p.Take {
		h.control = control{}
		h.controlChanged()
	}
	text := strings.TrimSuffix(p.Text, "\n")
	if h.display().Modes().BracketsPaste() {
		text = ansi.BracketedPasteStart + p.Text + ansi.BracketedPasteEnd
	}
	h.mu.Unlock()
	if s.failure == nil {
		s.failure = h.terminal.submit(text)
	}
	return s.failure
}

func inputFailed(format string, args ...any) *events.Error {
	return events.Errorf(events.CodeInputFailed, "nothing was typed: "+format, args...)
}

// refusePaste lists the reasons not to type. The caller holds h.mu.
func (h *holder) refusePaste(p Paste) *events.Error {
	tooLong := func(line string) bool {
		return len(line)+len(ansi.BracketedPasteStart+ansi.BracketedPasteEnd) > maxLine
	}
	switch state := h.report.Session.State; {
	case !h.report.Session.Running:
		return errStopped()
	case h.control.by != nil && !p.Take:
		return h.control.conflict().WithRemedy("watch with `oats attach --observe`, or add --take to make that viewer an observer")
	case state == events.StateNeedsInput || state == events.StateStarting:
		return inputFailed("the session's state is %s, and the text could answer a dialog", state).WithRemedy("answer it with `oats attach`")
	case h.terminal.occupant() == events.OccupantShell:
		return inputFailed("a shell has the terminal, and would run the text").WithRemedy("look with `oats attach`, or use `oats session restart`")
	case h.terminal.readsLines() && slices.ContainsFunc(strings.Split(p.Text, "\n"), tooLong):
		return inputFailed("the program reads whole lines, and the terminal would cut one at %d bytes", maxLine).WithRemedy("break the text into shorter lines")
	}
	return nil
}

// submit types text and Enter, with nobody's keys in between.
func (t *terminal) submit(text string) *events.Error {
	var begun atomic.Bool
	outcome := make(chan *events.Error, 1)
	write := func() {
		if begun.CompareAndSwap(false, true) {
			outcome <- t.typeOut(text)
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

func (t *terminal) typeOut(text string) *events.Error {
	defer t.master.SetWriteDeadline(time.Time{}) //nolint:errcheck // It fails only once the harness has ended.
	typed := 0
	for _, piece := range append(slices.Collect(slices.Chunk([]byte(text), 4<<10)), []byte("\r")) {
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
