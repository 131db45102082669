package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oats.example/oats/internal/scripted"
	"oats.example/oats/pkg/events"
)

// asker makes pi, which has no dialogs of its own, ask before a command that names "guarded".
const asker = `export default (pi) => pi.on("tool_call", async (event, ctx) => {
  if (event.input.command.includes("guarded") && !(await ctx.ui.confirm("Allow?", "A guarded command."))) return { block: true };
});`

func (w *realWorld) makeCodexAsk() {
	w.write(filepath.Join(w.Home, ".codex/config.toml"), "approval_policy = \"on-request\"\nsandbox_mode = \"workspace-write\"\n"+w.read(w.Home, ".codex/config.toml"))
}

// answerDialog presses a key until that has an effect, since a dialog may ignore keys at first.
func (w *realWorld) answerDialog(name string, keys func(string), key string) {
	w.t.Helper()
	w.until("the dialog takes its answer", func() bool {
		keys(key)
		_, err := w.Run(w.repo, "oats", "wait", name, "--for", "working,idle", "--timeout", "3s")
		return err == nil
	})
}

func TestRealDialogsHoldMessages(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write(filepath.Join(w.Home, ".pi/agent/extensions/asker.ts"), asker)
		w.makeCodexAsk()
		w.write(filepath.Join(w.Home, ".claude/settings.json"), `{"permissions": {"ask": ["Bash(touch:*)"]}}`)
		spawned := w.spawn("--no-yolo")
		name, proof := spawned.Instance, filepath.Join(spawned.Home, "guarded")
		w.await(name, "idle")
		w.tell(name, "MODEL escalate touch guarded")
		w.await(name, "needs-input")
		w.oats("send", name, "y", "--now")
		w.held(name, "needs input")
		if _, err := os.Stat(proof); err == nil {
			w.t.Fatal("the command ran before anyone allowed it")
		}
		keys := w.keyboard(name)
		w.answerDialog(name, keys, "\r")
		w.await(name, "idle")
		w.told("] y", 1)
		w.check(os.Remove(proof))

		// A refusal has no hook in Claude Code.
		w.tell(name, "MODEL escalate touch guarded")
		w.await(name, "needs-input")
		w.answerDialog(name, keys, "\x1b")
		w.await(name, "idle")
		if _, err := os.Stat(proof); err == nil {
			w.t.Error("the command ran although it was refused")
		}
	})
}

func TestRealFirstRunDialogsAreNeverAnswered(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.oats("trust", "--revoke", "--harness", w.runtime)
		name := w.spawn().Instance
		w.oats("send", name, "1", "--now")
		w.until("the dialog shows", func() bool { return strings.Contains(strings.ToLower(w.oats("logs", name)), "trust") })
		w.held(name, "dialog")
		if info := w.inspect(name); info.State != events.StateStarting || !strings.Contains(info.Reason, "oats trust --harness") {
			w.t.Errorf("at the dialog it is %s: %s", info.State, info.Reason)
		}
		if strings.Contains(w.read(w.Home, ".claude.json"), `"hasTrustDialogAccepted": true`) || len(w.model.Requests()) > 0 {
			w.t.Error("it got past the dialog without consent")
		}
	}, events.RuntimeClaude, events.RuntimeCodex)
}

// Claude Code offers its auto mode to someone who has turned that off, in a dialog without a hook.
func TestRealDialogAtTheEndOfATurnIsNotAnswered(t *testing.T) {
	onEach(t, func(w *realWorld) {
		const settings = `{"permissions": {"defaultMode": "default"}}`
		w.write(filepath.Join(w.Home, ".claude/settings.json"), settings)
		name := w.spawn("--yolo").Instance
		w.oats("send", name, "Yes")
		w.held(name, "dialog open")
		if len(w.history("--type", "message.submitted")) > 0 || strings.Contains(w.read(w.Home, ".claude/settings.json"), "auto") {
			w.t.Error("the message went to the dialog")
		}
	}, events.RuntimeClaude)
}

func TestRealDraftsSurviveAMessage(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		w.await(name, "idle")
		keys := w.keyboard(name)
		keys("half a thought")
		w.until("the draft shows", func() bool { return strings.Contains(w.oats("logs", name), "half a thought") })
		if w.oats("send", name, "From outside."); w.runtime == events.RuntimeClaude || w.runtime == events.RuntimeCodex {
			w.held(name, "draft")
		} else {
			w.await(name, "idle")
		}
		w.until("the draft is sent", func() bool {
			keys("\r")
			time.Sleep(500 * time.Millisecond) // Enter right after fast typing counts as part of a paste.
			return strings.Contains(w.lastAsked().Text(scripted.User), "half a thought")
		})
		w.await(name, "idle")
		w.told("half a thought", 1)
		w.told("From outside.", 1)
		w.told("half a thought[oats", 0)
	})
}

func TestRealDraftSurvivesTheEndOfABackgroundTask(t *testing.T) {
	onEach(t, func(w *realWorld) {
		spawned := w.spawn("--yolo")
		name := spawned.Instance
		w.tell(name, `MODEL call Bash {"command": "until test -e gate; do sleep 0.1; done", "run_in_background": true}`)
		w.await(name, "idle")
		keys := w.keyboard(name)
		keys("half a thought")
		w.untilSays("half a thought", "logs", name)
		w.write(filepath.Join(spawned.Home, "gate"), "")
		w.hears("<task-notification>")
		w.await(name, "idle")
		w.oats("send", name, "The next.")
		w.held(name, "draft")
		keys("\r")
		w.hears("The next.")
		w.told("half a thought", 1)
		w.told("half a thought[oats", 0)
	}, events.RuntimeClaude)
}

func TestRealSlashCommandsNeitherStarveNorMeetAMessage(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		w.await(name, "idle")
		keys := w.keyboard(name)
		keys("/compact")
		w.until("it has compacted", func() bool {
			time.Sleep(time.Second)
			keys("\r")
			return len(w.history("--type", events.TypeCompacted)) > 0
		})
		w.tell(name, "Hello.")
		if w.await(name, "idle"); w.runtime == events.RuntimeCodex {
			w.oats("session", "input", name, "--text", "/model", "--take")
			w.await(name, "needs-input")
			w.oats("send", name, "Not an answer.")
			w.held(name, "a menu is open")
			w.keyboard(name)("\x03")
			w.await(name, "idle")
			w.told("Not an answer.", 1)
		}
	}, events.RuntimeClaude, events.RuntimeCodex)
}

func TestRealSideConversationIsNotTheAgents(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		before := w.await(name, "idle")
		w.oats("session", "input", name, "--text", "/side Just between us.")
		w.until("the model is asked aside", func() bool { return strings.Contains(w.lastAsked().Unanswered(), "between us") })
		w.oats("send", name, "For the agent.")
		w.held(name, "side conversation")
		if now := w.inspect(name); now.Conversation != before.Conversation || now.Transcript != before.Transcript {
			w.t.Errorf("the conversation %q became %q", before.Conversation, now.Conversation)
		}
		w.oats("session", "restart", name)
		w.await(name, "idle")
		w.told("You are "+name, 1)
		w.told("For the agent.", 1)
		w.told("between us", 0)
	}, events.RuntimeCodex)
}

func TestRealApprovalInASideConversationEndsWithItsRefusal(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.makeCodexAsk()
		name := w.spawn("--no-yolo").Instance
		w.await(name, "idle")
		w.oats("session", "input", name, "--text", "/side MODEL escalate touch guarded")
		w.untilSays("Yes, proceed", "logs", name)
		w.await(name, "needs-input")
		w.answerDialog(name, w.keyboard(name), "\x1b")
		w.oats("send", name, "For the agent.")
		w.held(name, "side conversation")
	}, events.RuntimeCodex)
}

func TestRealMessagesWaitUntilASideConversationIsArchived(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		w.await(name, "idle")
		w.oats("session", "input", name, "--text", "/side MODEL say Aside.")
		w.untilSays("• Aside.", "logs", name)
		w.oats("send", name, "For the agent.")
		keys := w.keyboard(name)
		keys("half a thought")
		w.untilSays("half a thought", "logs", name)
		keys("\x03")
		w.refuses([]string{"wait", name, "--timeout", "2s"}, "E_TIMEOUT", "is idle", "side conversation")
		if len(w.history("--type", "message.submitted")) > 0 {
			w.t.Fatal("the message went to the side conversation")
		}
		keys("\x03")
		w.await(name, "needs-input")
		keys("\x1b[C")
		w.answerDialog(name, keys, "\r")
		w.await(name, "idle")
		w.told("For the agent.", 1)
		w.told("MODEL say Aside.", 0)
	}, events.RuntimeCodex)
}

func TestRealDialogsOfExtensionsNeedInput(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write(filepath.Join(w.Home, "."+w.runtime, "agent/extensions/ask.ts"),
			`export default (pi) => pi.registerCommand("poll", { description: "d", handler: async (_, ctx) => { await ctx.ui.select("Tea or coffee?", ["Tea", "Coffee"]); } });`)
		name := w.spawn().Instance
		w.await(name, "idle")
		w.oats("session", "input", name, "--text", "/poll")
		if reason := w.await(name, "needs-input").Reason; reason != "Tea or coffee?" {
			w.t.Errorf("it waits because %q", reason)
		}
		w.oats("send", name, "Not an answer.", "--now")
		w.held(name, "needs input")
		w.answerDialog(name, w.keyboard(name), "\r")
		w.await(name, "idle")
		w.told("Not an answer.", 1)
	}, events.RuntimePi, events.RuntimeOMP)
}
