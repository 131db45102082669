package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// hookPrompts gives Claude Code a hook of the user's own, which runs a command for each prompt with a word in it.
func (w *realWorld) hookPrompts(word, command string) {
	w.write(filepath.Join(w.Home, ".claude/settings.json"), fmt.Sprintf(`{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": %q}]}]}}`,
		"read -r l; case $l in *"+word+"*) "+command+";; esac"))
}

// onCensored runs a test on an idle Claude Code with a hook that refuses each prompt with FORBID in it.
func onCensored(t *testing.T, test func(w *realWorld, name, home string)) {
	onEach(t, func(w *realWorld) {
		w.hookPrompts("FORBID", "exit 2")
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

// sendDraft has a viewer send a prompt.
func (w *realWorld) sendDraft(name string, keys func(string), text string) {
	keys("\x1b[200~" + text + "\x1b[201~")
	w.untilSays(text, "logs", name)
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
	w.hears("The next.")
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
		w.untilSays("blocked by hook", "logs", name)
		release()
		w.tell(name, "The next.")
		w.hearsNext(name)
	})
}

func TestRealRefusedMessageLeavesTheEditorToAViewer(t *testing.T) {
	onCensored(t, func(w *realWorld, name, _ string) {
		w.tell(name, "FORBID")
		w.untilSays("blocked by hook", "logs", name)
		w.await(name, "idle")
		w.sendDraft(name, w.keyboard(name), "The next.")
		w.hearsNext(name)
	})
}

func TestRealDraftOutlastsCtrlCInASteeredTurn(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		// A command would not do: Claude Code moves one to the background when a prompt has waited for it.
		w.tell(name, "MODEL hang")
		w.hears("MODEL hang")
		w.tell(name, "MODEL say Steered.", "--now")
		keys := w.keyboard(name)
		keys("precious words")
		w.untilSays("precious words", "logs", name)
		keys("\x03")
		w.await(name, "idle")
		w.oats("send", name, "The next.")
		w.held(name, "draft")
		w.contains(w.oats("logs", name), "precious words")
	}, events.RuntimeClaude)
}

func TestRealRefusedDraftIsKeptAndHoldsMessages(t *testing.T) {
	onCensored(t, func(w *realWorld, name, home string) {
		release, keys := w.holdBackHooks(home), w.keyboard(name)
		w.sendDraft(name, keys, "FORBID")
		w.untilSays("blocked by hook", "logs", name)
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
		// Each text must have left the editor, so that only the next one shows there.
		for _, c := range []struct{ text, shown string }{
			{"FORBID\n\nin lines", `\[oats \w+\] FORBID\s+in lines`},
			{"FORBID" + strings.Repeat(" word", 150), `\[oats \w+\] FORBID(\s+word)+`},
			{"FORBID" + strings.Repeat(" in lines\n", 400), `\[Pasted text[^\]]*\]`},
		} {
			w.tell(name, c.text, "--now")
			editor := regexp.MustCompile(`─\n❯.` + c.shown + `\s*─`)
			w.until("it is back in the editor", func() bool { return editor.MatchString(w.oats("logs", name)) })
		}
		w.keyboard(name)("\x01") // The cursor is no longer at its end.
		w.tell(name, "The next.", "--now")
		finish()
		w.hearsNext(name)
	})
}

func TestRealPromptThatAViewerCancelsIsNotSentWithTheNext(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		w.await(name, "idle")
		keys := w.keyboard(name)
		w.sendDraft(name, keys, "MODEL hang")
		w.hears("MODEL hang")
		keys("\x03")
		w.await(name, "idle")
		w.oats("send", name, "The next.")
		w.held(name, "draft")
		keys("\x03")
		w.hearsNext(name)
		w.told("hang[oats", 0)
	}, events.RuntimeClaude)
}

func TestRealSlowHookDoesNotCostASteeringMessage(t *testing.T) {
	onEach(t, func(w *realWorld) {
		gate := filepath.Join(w.Home, "accept")
		w.hookPrompts("PONDER", "until test -e "+shell.Join(gate)+"; do sleep 0.1; done")
		spawned := w.spawn("--yolo")
		name := spawned.Instance
		finish := w.keepBusy(name, spawned.Home)
		w.tell(name, "PONDER this.", "--now")
		finish()
		w.await(name, "idle")
		w.write(gate, "")
		w.hears("PONDER this.")
		w.tell(name, "The next.")
		w.hearsNext(name)
		w.told("PONDER this.", 1)
	}, events.RuntimeClaude)
}
