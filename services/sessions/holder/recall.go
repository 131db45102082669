package holder

import (
	"os"
	"time"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
)

// recall follows a prompt that Claude Code may have put back into its editor, where
// the next would join it. It does so after Escape, and when another hook refuses the prompt.
type recall struct {
	// due is set while the only draft is one that our own interrupt or text may have caused.
	due bool
	// cancelled is the time of the last Ctrl-C, ours or a viewer's.
	cancelled time.Time
	// unanswered is set while the last signal is that a prompt was taken, and drafted if a viewer wrote that.
	unanswered, drafted bool
	// stalled is set while the harness's files show no turn for that prompt.
	stalled bool
	// entered is set from an Enter until its prompt is taken.
	entered bool
	// unqueued is when a prompt was sent during a turn, until the transcript shows
	// after the offset that it was queued. For one that was refused, it never does.
	unqueued time.Time
	offset   int64
}

// noteEnter is called as that key is pressed, by us or by a viewer.
func (a *agent) noteEnter() {
	r := &a.recall
	a.tracker.Entered, r.entered = time.Now(), a.Recalls
	if info, err := os.Stat(a.history.Transcript); err == nil && r.unqueued.IsZero() {
		r.offset = info.Size()
	}
}

// notePrompt is called as one is taken, which is ours if it has a message in it.
func (a *agent) notePrompt(ours bool) {
	r := &a.recall
	r.unanswered, r.drafted, r.unqueued = true, !ours && a.draft.Open(), time.Time{}
	if !r.entered {
		return
	}
	// Only the harness's files know whether a turn that was ending had ended.
	r.entered = false
	if shown, since := a.watch(a.history.Conversation); !since.IsZero() && shown.State != events.StateIdle && since.Before(a.tracker.Entered.Truncate(time.Millisecond)) {
		r.unqueued = a.tracker.Entered
	}
}

// suspectRecall says that our text may be in the editor. A viewer's draft is never cleared with it.
func (a *agent) suspectRecall() {
	a.recall.due = a.recall.due || !a.draft.Open()
	a.draft.Doubt()
}

// clearRecalled empties the editor once the agent is at rest: in a turn, the key would interrupt.
// The harness's files have shown the given state since the given time. The caller holds h.mu.
func (h *holder) clearRecalled(shown events.SessionState, changed time.Time) {
	a, r := &h.agent, &h.agent.recall
	if !r.unqueued.IsZero() {
		var queued time.Time
		if queued, r.offset = harness.LastQueued(a.history.Transcript, r.offset); !queued.Before(r.unqueued.Truncate(time.Millisecond)) {
			r.unqueued = time.Time{}
		}
	}
	state, _ := a.tracker.Terminal()
	r.stalled = state == events.StateWorking && r.unanswered && shown == events.StateIdle
	if state != events.StateIdle && (state != events.StateError || shown != events.StateIdle) {
		return
	}
	switch {
	case !r.unanswered && r.unqueued.IsZero():
	case !changed.IsZero() && r.cancelled.After(changed): // The editor has been emptied since.
	case r.drafted:
		a.draft.Doubt()
	default:
		a.suspectRecall()
	}
	r.unanswered, r.unqueued = false, time.Time{}
	// Two Ctrl-Cs in quick succession end Claude Code, whatever was typed between.
	if r.due && time.Since(r.cancelled) > vigil-time.Second {
		// The letter keeps Ctrl-C from ever meeting an empty editor, where it would lead to an exit.
		r.due, r.cancelled = false, time.Now()
		h.terminal.send([]byte(ansi.BracketedPasteStart + "x" + ansi.BracketedPasteEnd))
		h.terminal.send([]byte("\x03"))
		a.draft.Clear()
	}
}
