package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/scripted"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// onCensored runs a test on an idle Claude Code with a hook that refuses each prompt with FORBID in it.
func onCensored(t *testing.T, test func(w *realWorld, name, home string)) {
	onEach(t, func(w *realWorld) {
		w.write(filepath.Join(w.Home, ".claude/settings.json"),
			`{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "read -r l; case $l in *FORBID*) exit 2;; esac"}]}]}}`)
		spawned := w.spawn("--yolo")
		w.await(spawned.Instance, "idle")
		test(w, spawned.Instance, spawned.Home)
	}, events.RuntimeClaude)
}

// holdBackHooks makes each hook of an instance wait until the function that it returns is called.
func (w *realWorld) holdBackHooks(home string) (release func()) {
	link, gate := filepath.Join(home, layout.Bin, "oats"), filepath.Join(home, "hooks-may-run")
	w.check(os.Rename(link, link+".real"))
	w.write(link, "#!/bin/sh\nuntil test -e "+shell.Join(gate)+"; do sleep 0.05; done\nexec \"$0.real\" \"$@\"\n")
	w.check(os.Chmod(link, 0o700))
	release = func() { w.write(gate, "") }
	w.t.Cleanup(release)
	return release
}

func (w *realWorld) awaitRefusal(name string) {
	w.until("the prompt is refused", func() bool { return strings.Contains(w.oats("logs", name), "blocked by hook") })
}

// sendDraft has a viewer send a prompt.
func (w *realWorld) sendDraft(name string, keys func(string), text string) {
	keys("\x1b[200~" + text + "\x1b[201~")
	w.until("the draft shows", func() bool { return strings.Contains(w.oats("logs", name), text) })
	keys("\r")
}

// keepBusy starts a command that runs until the function that it returns is called.
func (w *realWorld) keepBusy(name, home string) (finish func()) {
	w.tell(name, "MODEL run touch begun; until test -e gate; do sleep 0.1; done; touch ended")
	w.until("the command runs", func() bool { return files.Exists(filepath.Join(home, "begun")) })
	return func() {
		w.write(filepath.Join(home, "gate"), "")
		w.until("the command ends uninterrupted", func() bool { return files.Exists(filepath.Join(home, "ended")) })
	}
}

// hearsNext checks that a message arrives, and without the refused one.
func (w *realWorld) hearsNext(name string) {
	w.until("the model has heard the next", func() bool {
		return strings.Contains(w.lastAsked().Text(scripted.User)+w.lastAsked().Text(scripted.Tool), "The next.")
	})
	w.await(name, "idle")
	w.told("The next.", 1)
	w.told("FORBID", 0)
}

func TestRealRefusedPromptDoesNotJoinTheNext(t *testing.T) {
	onCensored(t, func(w *realWorld, name, _ string) {
		w.tell(name, "FORBID")
		w.tell(name, "The next.")
		w.hearsNext(name)
	})
}

func TestRealRefusalThatOvertakesOurHookEndsIdle(t *testing.T) {
	onCensored(t, func(w *realWorld, name, home string) {
		release := w.holdBackHooks(home)
		w.oats("send", name, "FORBID")
		w.awaitRefusal(name)
		release()
		w.tell(name, "The next.", "--now")
		w.hearsNext(name)
	})
}

func TestRealRefusedDraftIsKeptAndHoldsMessages(t *testing.T) {
	onCensored(t, func(w *realWorld, name, home string) {
		release, keys := w.holdBackHooks(home), w.keyboard(name)
		w.sendDraft(name, keys, "FORBID")
		w.awaitRefusal(name)
		before := len(w.history("--type", "session.state"))
		release()
		w.until("it has been working, and is idle again", func() bool { return len(w.history("--type", "session.state")) >= before+2 })
		w.oats("send", name, "The next.")
		w.held(name, "draft")
		keys("\x03")
		w.hearsNext(name)
	})
}

func TestRealRefusedSteeringMessageDoesNotJoinTheNext(t *testing.T) {
	onCensored(t, func(w *realWorld, name, home string) {
		finish := w.keepBusy(name, home)
		w.tell(name, "FORBID", "--now")
		w.oats("send", name, "The next.", "--now")
		w.held(name, "not yet accepted")
		finish()
		w.hearsNext(name)
	})
}

func TestRealRefusedSteeringDraftIsKeptAndHoldsMessages(t *testing.T) {
	onCensored(t, func(w *realWorld, name, home string) {
		finish, keys := w.keepBusy(name, home), w.keyboard(name)
		w.sendDraft(name, keys, "FORBID")
		w.oats("send", name, "The next.", "--now")
		w.held(name, "not yet accepted")
		finish()
		w.held(name, "draft")
		keys("\x03")
		w.hearsNext(name)
	})
}

func TestRealAcceptedPromptsHoldUpNoSteering(t *testing.T) {
	onCensored(t, func(w *realWorld, name, _ string) {
		w.tell(name, "MODEL hang")
		w.until("the model hangs", func() bool { return strings.Contains(w.lastAsked().Unanswered(), "MODEL hang") })
		w.sendDraft(name, w.keyboard(name), "A draft.")
		for _, text := range []string{"One.", strings.Repeat("Many lines.\n", 400), "Three."} {
			w.tell(name, text, "--now")
		}
		if state := w.inspect(name).State; state != events.StateWorking {
			w.t.Errorf("it is %s", state)
		}
	})
}
