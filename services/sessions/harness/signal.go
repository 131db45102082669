package harness

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Signal is one thing that a harness says of itself. The bridge sends it as it is.
type Signal struct {
	State events.SessionState `json:"state"`
	// Reason explains an error, or the dialog that opens.
	Reason       string        `json:"reason"`
	Conversation *Conversation `json:"conversation"`
	// Prompt is set when one was taken in, and Summary when the conversation was compacted.
	Prompt  *string `json:"prompt"`
	Summary *string `json:"summary"`
	// Opens and Closes name a dialog.
	Opens  string `json:"opens"`
	Closes string `json:"closes"`
	// Tentative marks an idle state that does not hold if a prompt came in the middle of the turn.
	Tentative bool `json:"-"`
	// Notification says that the prompt is the harness's own report of a background task.
	Notification bool `json:"-"`
	// Tool says that a tool is about to run, which may bring up a dialog.
	Tool bool `json:"-"`
	// Sent says that the editor held a command, and is empty now.
	Sent bool `json:"-"`
	// Aside says that the editor leads to a conversation that is not the agent's own.
	Aside bool `json:"-"`
	// sideChat is the transcript of that conversation, if it has one.
	sideChat string
}

// The names of dialogs that mean something.
const (
	allDialogs = "*"
	// listed is a dialog that the harness's own files show.
	listed = "listed"
)

// Complete returns a signal that tells the whole state, and so closes every dialog that it does not open.
func (s Signal) Complete() Signal {
	s.Closes = allDialogs
	return s
}

// betweenTurns is how long a harness must have called itself idle when a prompt
// came in the middle of its turn. It may do so for a moment before it runs that prompt.
const betweenTurns = 500 * time.Millisecond

// refusal is how long after a prompt's signal an earlier idle must still stand to count. Claude Code does not
// wait for our hook once another has refused the prompt, so its idle can be the first of the two.
const refusal = 2 * time.Second

// Tracker turns what is said of a running session into its state. Its zero value has heard nothing.
type Tracker struct {
	// Opening is set until the opening prompt has been taken in. Until then the agent is never idle.
	Opening bool
	// Menu is set while the terminal's modes show that keys do not go to the editor.
	Menu bool
	// Entered is when a key that may send the editor's text was last pressed.
	Entered time.Time

	state   events.SessionState
	reason  string
	dialogs map[string]string
	// waiting is the reason of `oats instance waiting`.
	waiting string
	// heard is when the harness last spoke.
	heard time.Time
	// prompted is set while that was of a prompt, and sent is when the prompt left the editor.
	prompted bool
	sent     time.Time
	// steered is set when a prompt came during this turn; watched, once the harness's files have been read.
	steered, watched bool
	// sideChats has the transcript of each that has had a prompt since the agent's own last. Closing one moves that away.
	sideChats []string
}

// Heard reports whether the harness itself has sent any signal.
func (t *Tracker) Heard() bool { return !t.heard.IsZero() }

// Silent reports whether nothing at all is known of the state.
func (t *Tracker) Silent() bool { return t.state == "" && !t.Heard() }

// Hear takes a signal that the harness sent at a given time.
func (t *Tracker) Hear(s Signal, at time.Time) {
	if t.heard, t.prompted, t.sent = at, s.Prompt != nil, t.Entered; t.prompted {
		t.Opening, t.waiting, t.steered, t.sideChats = false, "", t.state == events.StateWorking, nil
	}
	if s.Aside && s.sideChat != "" && !slices.Contains(t.sideChats, s.sideChat) {
		t.sideChats = append(t.sideChats, s.sideChat)
	}
	if s.Tentative && t.steered && t.watched {
		s.State = ""
	}
	t.apply(s)
}

// Read takes what the harness wrote to its own files at a given time, which
// covers what it has no hook for. A later signal outranks it, unless it shows a dialog or a refusal.
func (t *Tracker) Read(s Signal, at time.Time) {
	t.watched = true
	delete(t.dialogs, listed)
	if s.State == events.StateIdle && t.state != events.StateWorking {
		s.State = "" // An error stays until the next run.
	}
	if s.Tentative && t.steered && time.Since(at) < betweenTurns {
		s.State = ""
	}
	since := t.heard
	if s.Tentative && t.prompted && time.Since(t.heard) > refusal {
		since = t.sent
	}
	if s.Opens != "" || !at.Before(since.Truncate(time.Millisecond)) {
		t.apply(s)
	}
}

func (t *Tracker) apply(s Signal) {
	if delete(t.dialogs, s.Closes); s.Closes == allDialogs || t.dialogs == nil {
		t.dialogs = map[string]string{}
	}
	if s.Opens != "" {
		t.dialogs[s.Opens] = cmp.Or(s.Reason, "a dialog is open")
	} else if s.State != "" {
		t.state, t.reason = s.State, s.Reason
	}
}

// Declare takes a program's own word. Waiting lies over the state beneath, and the empty state takes it away.
func (t *Tracker) Declare(state events.SessionState, reason string) {
	if t.waiting = ""; state == events.StateNeedsInput {
		t.waiting = cmp.Or(reason, "it says that it is waiting")
	} else if state != "" {
		t.state, t.reason, t.Opening = state, reason, false
	}
}

// State returns what to show.
func (t *Tracker) State() (state events.SessionState, reason string) {
	if t.waiting != "" && len(t.dialogs) == 0 {
		return events.StateNeedsInput, t.waiting
	}
	return t.own()
}

// The parts of the reason that [Tracker.Terminal] gives for a side conversation.
const (
	SideChat       = "a side conversation has the keyboard"
	SideChatRemedy = "archive it, or give the agent's own a prompt"
)

// Terminal returns the state that decides what may be typed. An agent that
// says it is waiting, while its harness shows no dialog, waits for a message.
func (t *Tracker) Terminal() (state events.SessionState, reason string) {
	if state, reason = t.own(); state != events.StateNeedsInput && slices.ContainsFunc(t.sideChats, files.Exists) {
		return events.StateNeedsInput, SideChat + "; " + SideChatRemedy
	}
	return state, reason
}

// own leaves out side conversations.
func (t *Tracker) own() (state events.SessionState, reason string) {
	switch {
	case len(t.dialogs) > 0:
		return events.StateNeedsInput, t.dialogs[slices.Min(slices.Collect(maps.Keys(t.dialogs)))]
	case t.Menu:
		return events.StateNeedsInput, "a menu is open"
	case t.waiting != "" && !t.Heard():
		return events.StateNeedsInput, t.waiting
	case t.Opening && t.state == events.StateIdle:
		return events.StateStarting, "it has not taken in its opening prompt"
	}
	return cmp.Or(t.state, events.StateUnknown), t.reason
}
