package holder

import (
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
)

// recall follows a prompt that Claude Code may have put back into its editor, where the next
// would join it. It does so after an interrupt, and when another hook refuses the prompt. Nothing
// tells a refusal from a slow hook, so what is done about one must be harmless to a turn.
type recall struct {
	// due is set while the only draft is one that our own interrupt may have caused.
	due bool
	// cancelled is the time of the last Ctrl-C, ours or a viewer's.
	cancelled time.Time
	// ours is set while text that we typed may have been refused, and steering while the running turn is not its own.
	ours, steering bool
	// swept is set once that text has been deleted for a viewer's sake. The next message makes sure.
	swept bool
	// theirs is set while a viewer's prompt has been taken, and nothing says that its turn went on or the editor is empty.
	theirs bool
	// entered is set from a key that may send the editor's text until the next prompt.
	entered bool
}

func (a *agent) noteEnter() { a.tracker.Entered, a.recall.entered = time.Now(), true }

// notePrompt follows the editor through a prompt that came in a given state. One that is no
// message was the draft, unless Claude Code prompted itself, as it does when a background task ends.
func (a *agent) notePrompt(s harness.Signal, message bool, state events.SessionState) {
	r := &a.recall
	if a.Recalls && !message && (s.Notification || !r.entered) {
		if r.steering = true; r.theirs && state == events.StateIdle {
			a.draft.Doubt()
		}
		return
	}
	drafted := !message && a.draft.Open()
	*r = recall{due: r.due, cancelled: r.cancelled, ours: a.Recalls && !drafted, theirs: a.Recalls && drafted, steering: state == events.StateWorking}
	if drafted {
		a.draft.Clear()
	}
}

// noteProgress takes any later word of the state. That of another turn says nothing of our text.
func (r *recall) noteProgress() { r.ours, r.theirs = r.ours && r.steering, false }

// noteKeys follows what a viewer types. The caller holds h.mu.
func (h *holder) noteKeys(keys []byte) {
	a, r := &h.agent, &h.agent.recall
	state, _ := a.tracker.Terminal()
	open, busy := a.draft.Open(), a.Recalls && state == events.StateWorking
	if a.Recalls {
		const margins = 4
		a.draft.Row = max(1, h.display().Size().Columns-margins)
	}
	pressed := a.draft.Type(keys, !a.tracker.Heard() || state == events.StateNeedsInput || state == events.StateStarting)
	if pressed.Send {
		a.noteEnter()
	}
	// In a turn, Ctrl-C acts as Escape does, and leaves the editor's text where it is.
	if pressed.CtrlC {
		r.cancelled, r.theirs = time.Now(), r.theirs && busy
	}
	if busy && (harness.IsEscape(keys) || pressed.CtrlC && open) {
		a.draft.Doubt()
	}
	// Once a viewer has written there, what is in the editor is never ours to delete.
	r.due, r.ours = false, r.ours && !a.draft.Open()
	if open != a.draft.Open() || pressed.CtrlC {
		h.change(h.describeAgent)
	}
}

// wipe returns the keys that delete our refused text, and do nothing in an empty editor.
func (a *agent) wipe() string {
	// Ctrl-U and Ctrl-K delete a row, and a long text is folded into one. In plain encoding, many would be read as a paste.
	const deleteRow, rows = "\x1b[117;5u\x1b[107;5u", 64
	if !a.recall.ours || a.draft.Open() {
		return ""
	}
	return strings.Repeat(deleteRow, rows)
}

// clearRecalled takes what our own message or interrupt has left in the editor out of it. The caller holds h.mu.
func (h *holder) clearRecalled() {
	a, r := &h.agent, &h.agent.recall
	if state, _ := a.tracker.Terminal(); state != events.StateIdle {
		return
	}
	if !r.steering && !r.swept {
		keys := a.wipe()
		r.swept = keys != "" && h.terminal.send([]byte(keys))
	}
	// Two Ctrl-Cs in quick succession end Claude Code, whatever was typed between.
	if r.due && time.Since(r.cancelled) > vigil-time.Second {
		// The letter keeps Ctrl-C from ever meeting an empty editor, where it would lead to an exit.
		*r = recall{cancelled: time.Now()}
		h.terminal.send([]byte(ansi.BracketedPasteStart + "x" + ansi.BracketedPasteEnd))
		h.terminal.send([]byte("\x03"))
		a.draft.Clear()
	}
}
