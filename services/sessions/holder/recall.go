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
	// theirs is set while a viewer's prompt has been taken, and nothing says that its turn went on or the editor is empty.
	theirs bool
	// entered is set from an Enter until the next prompt.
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
	r.ours, r.theirs, r.steering, r.entered = a.Recalls && !drafted, a.Recalls && drafted, state == events.StateWorking, false
	if drafted {
		a.draft.Clear()
	}
}

// noteProgress takes any later word of the state. That of another turn says nothing of our text.
func (r *recall) noteProgress() { r.ours, r.theirs = r.ours && r.steering, false }

// noteCtrlC takes a viewer's key, which empties the editor at rest, and in a turn acts as Escape does.
func (r *recall) noteCtrlC(state events.SessionState) {
	r.cancelled, r.theirs = time.Now(), r.theirs && state == events.StateWorking
}

// wipe returns the keys that delete our refused text, and do nothing in an empty editor.
func (a *agent) wipe() string {
	// Each Ctrl-U deletes a row, and a long text is folded into one. In plain encoding, many would be read as a paste.
	const ctrlU, rows = "\x1b[117;5u", 64
	if !a.recall.ours || a.draft.Open() {
		return ""
	}
	return strings.Repeat(ctrlU, rows)
}

// clearRecalled empties an editor into which our own interrupt may have put the last prompt. The caller holds h.mu.
func (h *holder) clearRecalled() {
	a := &h.agent
	// Two Ctrl-Cs in quick succession end Claude Code, whatever was typed between.
	if state, _ := a.tracker.Terminal(); a.recall.due && state == events.StateIdle && time.Since(a.recall.cancelled) > vigil-time.Second {
		// The letter keeps Ctrl-C from ever meeting an empty editor, where it would lead to an exit.
		a.recall = recall{cancelled: time.Now()}
		h.terminal.send([]byte(ansi.BracketedPasteStart + "x" + ansi.BracketedPasteEnd))
		h.terminal.send([]byte("\x03"))
		a.draft.Clear()
	}
}
