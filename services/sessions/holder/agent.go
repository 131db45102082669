package holder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
)

const (
	// glance is how often a holder reads what a harness has no signal for, until vigil after its
	// last output. While the terminal is changing, which it does with the state, it is blink.
	glance = 50 * time.Millisecond
	blink  = 8 * time.Millisecond
	vigil  = 3 * time.Second
	// maxSummary and maxReason bound what is kept of a harness's words, in characters.
	maxSummary = 128 << 10
	maxReason  = 300
)

// agent is what a holder knows of the harness beyond its process. The holder's lock guards it.
type agent struct {
	harness.Adapter
	runtime string
	// silence is the reason to show until the first signal.
	silence string
	tracker harness.Tracker
	draft   harness.Draft
	watch   harness.Watcher
	history History
	// secrets is made when the first text needs it.
	secrets *timeline.Mask
	// link leads to the bridge, if one has connected.
	link *Conn
	// stirred is the time of the last output or signal, and pasted that of a typed message which is yet to be taken.
	stirred, pasted time.Time
	// glancer brings the next look, and blinking is set while that is due within a blink.
	glancer  *time.Timer
	blinking bool
	recall   recall
}

// safe returns what may be stored and published of a text. Masking comes first, so that
// the cut leaves no start of a secret. The caller holds h.mu.
func (h *holder) safe(text string, limit int) string {
	if text == "" {
		return ""
	} else if h.agent.secrets == nil {
		h.agent.secrets = new(timeline.Secrets(h.report.Env))
	}
	return fmt.Sprintf("%.*s", limit, h.agent.secrets.Text(text))
}

// HistoryFile holds the [History] of a session's directory, and outlasts each launch.
const HistoryFile = "conversation.json"

// History is what the next launch needs to know of the last one.
type History struct {
	harness.Conversation
	// Begun is set once this conversation has had a prompt, and Tasked once any has had the task.
	Begun  bool `json:"begun,omitempty"`
	Tasked bool `json:"tasked,omitempty"`
	// Unheard is set while a harness is up whose hooks have not run. It may be at a dialog, or at work without them.
	Unheard bool `json:"unheard,omitempty"`
	// Importer names the instance that has imported it, which may have had no launch yet.
	Importer events.Ref `json:"importer,omitzero"`
}

// Compactions lists the files that each hold a compaction which has not been announced, oldest first.
func (d Dir) Compactions() (paths []string) {
	entries, _ := os.ReadDir(string(d)) // Without a directory there are none.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "compacted.") {
			paths = append(paths, d.File(entry.Name()))
		}
	}
	return paths
}

// beginAgent follows a harness that has just been started. The caller holds h.mu.
func (h *holder) beginAgent(l Launch) {
	h.agent = agent{Adapter: harness.For(l.Runtime), runtime: l.Runtime, silence: l.Silence, history: l.History, tracker: harness.Tracker{Opening: l.Opening}}
	if h.agent.Watch != nil {
		h.agent.watch = h.agent.Watch(l.Env, h.terminal.pid)
	}
	if h.drive = l.Drive; l.Drive != nil {
		h.report.Session.Mode = events.ModeRPC
		h.agent.tracker.Hear(harness.Signal{State: events.StateStarting}, time.Now())
	}
	h.describeAgent(&h.report)
	h.stir()
}

// stir keeps the holder looking for a while. An agent at rest costs nothing. The caller holds h.mu.
func (h *holder) stir() {
	a := &h.agent
	if a.stirred = time.Now(); a.blinking || !a.Signals() || a.watch == nil && !a.tracker.Silent() {
		return
	}
	if a.blinking = true; a.glancer == nil {
		a.glancer = time.AfterFunc(blink, h.glanceAgain)
	} else {
		a.glancer.Reset(blink)
	}
}

func (h *holder) glanceAgain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.look()
	a := &h.agent
	still := time.Since(a.stirred)
	if a.blinking = still < stillness && h.report.Session.Running; a.blinking {
		a.glancer.Reset(blink)
	} else if still < vigil && h.report.Session.Running {
		a.glancer.Reset(glance)
	}
}

// look brings the report up to date. The caller holds h.mu.
func (h *holder) look() {
	if a := &h.agent; a.watch != nil && a.tracker.Heard() {
		if signal, at := a.watch(a.history.Conversation); !at.IsZero() {
			signal.Reason = h.safe(signal.Reason, maxReason)
			a.tracker.Read(signal, at)
		}
		if a.MenusHideCursor && h.screen != nil {
			if hidden, settled := h.screen.Modes().HidesCursor(); settled {
				a.tracker.Menu = hidden
			}
		}
		h.clearRecalled()
	}
	h.change(h.describeAgent)
}

func (h *holder) describeAgent(r *Report) {
	if !r.Session.Running {
		return
	}
	state, reason := h.agent.tracker.State()
	if state == events.StateUnknown && h.booting() {
		state, reason = events.StateStarting, h.agent.silence
		if a := &h.agent; a.Hooked && !a.history.Tasked && !a.history.Unheard && !h.terminal.readsLines() {
			a.history.Unheard = true
			a.history.Unheard = stored.Save(h.dir.File(HistoryFile), a.history) == nil
		}
	}
	if r.Session.State != state || r.Session.Reason != reason {
		r.Changes++
	}
	if r.Session.State == events.StateNeedsInput && state != events.StateNeedsInput {
		h.agent.draft.Answered()
	}
	r.Session.State, r.Session.Reason = state, reason
	r.Session.Conversation, r.Session.Transcript = h.agent.history.ID, h.agent.history.Transcript
	terminal, _ := h.agent.tracker.Terminal()
	r.Busy, r.Hold = terminal == events.StateWorking, h.hold(state)
}

// booting reports whether a built-in harness is on its way up. A script that
// only bears its name will never signal, and its state stays unknown.
func (h *holder) booting() bool {
	if !h.agent.Signals() {
		return false
	}
	leader := h.terminal.leader()
	return len(leader) > 0 && slices.Contains([]string{"node", "bun", h.agent.runtime}, filepath.Base(leader[0])) || h.agent.Hooked && !h.terminal.readsLines()
}

// hearAgent takes a signal of the harness.
func (h *holder) hearAgent(s harness.Signal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hearSignal(s, func(*Report) {})
}

// hearSignal makes one report of a signal and of another change. The caller holds h.mu.
func (h *holder) hearSignal(s harness.Signal, also func(*Report)) {
	a, before := &h.agent, h.agent.history
	s.Reason = h.safe(s.Reason, maxReason)
	was, _ := a.tracker.Terminal()
	a.tracker.Hear(s, time.Now())
	a.history.Unheard = false
	if c := s.Conversation; c != nil && *c != a.history.Conversation {
		a.history.Conversation, a.history.Begun = *c, c.ID == a.history.ID && a.history.Begun || files.Exists(c.Transcript) && c.Check() == nil
		a.draft.Clear()
	}
	if s.Sent {
		a.draft.Clear()
	} else if s.Aside {
		a.draft.Doubt()
	}
	if s.Prompt != nil {
		a.history.Begun, a.history.Tasked = a.history.ID != "", a.history.Tasked || !a.Bridged || strings.Contains(*s.Prompt, layout.Task)
	}
	h.change(func(r *Report) {
		if also(r); s.Prompt != nil {
			a.notePrompt(s, h.noteTaken(r, *s.Prompt), was)
		} else if s.State != "" {
			a.recall.noteProgress()
		}
		if s.Summary != nil {
			r.Compactions++
			fact := events.Compacted{Ref: r.Ref, Conversation: a.history.ID, Summary: h.safe(*s.Summary, maxSummary)}
			_ = stored.Save(h.dir.File(fmt.Sprintf("compacted.%06d.json", r.Compactions)), fact) // The transcript has it too.
		}
		h.describeAgent(r)
	})
	if h.stir(); a.history != before && errors.Join(stored.Save(h.dir.File(HistoryFile), a.history), h.dir.Save(h.report.Record)) != nil {
		a.history.Begun = before.Begun // The next prompt tries again.
	}
}

// hook takes the input of a hook. The harness waits for that before it runs a
// tool, so a message that has just been typed is read before any dialog opens.
func (h *holder) hook(input []byte) {
	signal := harness.FromHook(input)
	if signal.Opens != "" || signal.Tool {
		h.pause(time.Second, func() bool { return time.Since(h.agent.pasted) > time.Second })
	}
	h.hearAgent(signal)
}

// pause waits until something holds, which it asks with h.mu held, or for the limit.
func (h *holder) pause(limit time.Duration, holds func() bool) {
	for start := time.Now(); time.Since(start) < limit; time.Sleep(glance / 2) {
		h.mu.Lock()
		done := holds()
		if h.mu.Unlock(); done {
			return
		}
	}
}

// serveBridge hears the bridge until it hangs up.
func (h *holder) serveBridge(c *Conn) {
	h.update(func(*Report) { h.agent.link = c })
	for s := (harness.Signal{}); c.receive(&s) == nil; s = (harness.Signal{}) {
		h.hearAgent(s)
	}
	h.update(func(r *Report) {
		if h.agent.link == c {
			h.agent.link = nil
			h.describeAgent(r)
		}
	})
}

// declare takes the word of any program.
func (h *holder) declare(d Declaration) *events.Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.report.Session.Running {
		return errStopped()
	}
	h.agent.tracker.Declare(d.State, h.safe(d.Reason, maxReason))
	h.change(h.describeAgent)
	return nil
}
