package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oats.example/oats/internal/socket"
	"oats.example/oats/pkg/events"
)

// hookedStub stands in for Claude Code. It reports each line as a prompt, and
// notes it in the home. A line with "busy" keeps it so until there is a file "gate".
const hookedStub = `#!/bin/sh
hook() { printf '{"hook_event_name": "%s", "session_id": "%s", "transcript_path": "%s", "prompt": "%s"}' "$1" "$id" "$HOME/$id" "$2" | oats instance hook; }
turn() {
	printf '{"id": "%s"}\n{}\n' "$id" >>"$HOME/$id"
	hook UserPromptSubmit "$1"
	case $1 in *busy*) until test -e gate; do sleep 0.05; done ;; esac
	hook Stop
}
id=talk-$$
[ "$3" != --resume ] || id=$4
stty -icanon -echo
echo "$OATS_SIGNAL_SOCKET" >socket
hook SessionStart
[ "$3" = --resume ] || turn opening
while IFS= read -r line; do
	printf '%s\n' "$line" >>heard
	turn "$line"
done
`

// talker spawns an instance of hookedStub, and waits until it is idle.
func (w *world) talker(args ...string) events.SpawnResult {
	w.t.Helper()
	if w.read(w.Bin, "claude") == "" {
		w.write("bin/claude", hookedStub)
	}
	spawned := w.spawn(append(args, "--runtime", "claude")...)
	w.await(spawned.Instance, "idle")
	return spawned
}

// lines returns the messages that a stub has noted, without their tags.
func (w *world) lines(home string) (all []string) {
	for line := range strings.Lines(w.read(home, "heard")) {
		_, text, _ := strings.Cut(line, "] ")
		all = append(all, strings.TrimSpace(text))
	}
	return all
}

// held waits until the oldest waiting message is held for a reason.
func (w *world) held(name, reason string) {
	w.t.Helper()
	w.until("a message is held for "+reason, func() bool {
		return strings.Contains(w.inspect(name).Held, reason)
	})
}

// blind is a display for a viewer that only types.
type blind struct{}

func (blind) Connected(events.Attached) {}
func (blind) Output([]byte) error       { return nil }
func (blind) Status(events.ViewStatus)  {}

// keyboard takes control of a session, and returns what types in it.
func (w *world) keyboard(name string) func(keys string) {
	w.t.Helper()
	target := events.SessionTarget{Target: events.Target{Place: events.Place{Dir: w.repo}, Instance: name}}
	view, left := w.client().NewView(target, events.Viewer{Name: "test", Mode: events.ViewTake}), make(chan struct{})
	go func() {
		defer close(left)
		_, _ = view.Run(w.t.Context(), blind{}) // Keys that go nowhere fail the test.
	}()
	w.t.Cleanup(func() { <-left })
	return func(keys string) { view.Type([]byte(keys)) }
}

// journalCapability activates one that journals compactions and nudges on a resume.
func (w *world) journalCapability() {
	w.t.Helper()
	w.write("repo/oats-config.yaml", "capabilities: {additive: {acme.journal: {global: true}}}\n")
	w.write("repo/.agents/capabilities/owned/journal/oats.json",
		`{"capability": "acme.journal", "version": "1.0.0", "description": "d", "hooks": {"compacted": "hook.sh", "resume": "hook.sh"}}`)
	w.write("repo/.agents/capabilities/owned/journal/hook.sh", `#!/bin/sh
case $OATS_EVENT in
compacted) echo "compacted $OATS_CONVERSATION: $(cat "$OATS_SUMMARY_FILE")" >>journal
	echo '{"brief": "Update your notes."}' ;;
resume) echo "{\"brief\": \"Read your notes ($OATS_RESUME).\"}" ;;
esac
`)
	w.oats("trust", "acme.journal")
}

// hook does what the stub's harness would.
func (w *world) hook(home string, input map[string]string) {
	w.t.Helper()
	conn, err := socket.Dial(strings.TrimSpace(w.read(home, "socket")))
	w.check(err)
	defer conn.Close()
	w.check(json.NewEncoder(conn).Encode(map[string]any{"hook": input}))
	_, err = bufio.NewReader(conn).ReadString('\n')
	w.check(err)
}

func (w *world) wantLines(home string, want ...string) {
	w.t.Helper()
	if got := w.lines(home); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		w.t.Fatalf("the agent heard %.80q, not %.80q", got, want)
	}
}

func TestMessagesArriveOnceInOrderAndAsText(t *testing.T) {
	w := newWorld(t)
	agent := w.talker()
	texts := []string{"Enter", "C-c", "!rm x", "/quit", "- a bullet", strings.Repeat("-", 5000), "--help"}
	for _, text := range texts[:6] {
		if m := answer[events.AgentMessage](w, "send", agent.Instance, text); m.Status != events.MessageQueued {
			t.Errorf("the receipt says %s", m.Status)
		}
	}
	w.tell(agent.Instance, texts[6], "--request-id", "again")
	w.tell(agent.Instance, texts[6], "--request-id", "again")
	w.await(agent.Instance, "idle")
	w.wantLines(agent.Home, texts...)
	var stages []string
	for _, m := range w.history("--type", "message") {
		if events.Extension(m, events.ExtCause) == "again" && m.Type() != "oats.message.held" {
			stages = append(stages, m.Type())
		}
	}
	if got := strings.Join(stages, " "); got != "oats.message.queued oats.message.submitted oats.message.taken" {
		t.Errorf("the events are %s", got)
	}
}

func TestADialogHoldsAMessageAndAnInterrupt(t *testing.T) {
	w := newWorld(t)
	agent := w.talker()
	w.hook(agent.Home, map[string]string{"hook_event_name": "PermissionRequest", "tool_name": "Bash"})
	w.hook(agent.Home, map[string]string{"hook_event_name": "PostToolUse", "tool_name": "Read"})
	w.refuses([]string{"send", agent.Instance, "y", "--now", "--wait", "--timeout", "100ms"}, "E_TIMEOUT")
	w.held(agent.Instance, "permission to use Bash")
	w.refuses([]string{"wait", agent.Instance, "--for", "idle", "--timeout", "0"}, "needs-input")
	w.refuses([]string{"interrupt", agent.Instance}, "dialog")
	w.wantLines(agent.Home)
	w.hook(agent.Home, map[string]string{"hook_event_name": "PostToolUse", "tool_name": "Bash"})
	w.await(agent.Instance, "idle")
	w.wantLines(agent.Home, "y")
}

func TestASideConversationIsNamedWhenItRefusesAKey(t *testing.T) {
	w := newWorld(t)
	agent := w.talker()
	aside := filepath.Join(w.Home, "rollout-aside.jsonl")
	w.write(aside, `{"payload": {"attached_thread": true}}`)
	w.hook(agent.Home, map[string]string{"hook_event_name": "UserPromptSubmit", "session_id": "aside", "transcript_path": aside})
	w.refuses([]string{"interrupt", agent.Instance}, "a side conversation has the keyboard", "archive it")
	w.refuses([]string{"session", "input", agent.Instance, "--text", "y"}, "a side conversation has the keyboard", "archive it")
	w.wantLines(agent.Home)
}

func TestADraftHoldsAMessage(t *testing.T) {
	w := newWorld(t)
	w.write("bin/claude", strings.Replace(hookedStub, "-echo", "echo", 1))
	agent := w.talker()
	keys := w.keyboard(agent.Instance)
	keys("] half a")
	w.until("the draft shows", func() bool { return strings.Contains(w.oats("logs", agent.Instance), "half a") })
	w.oats("send", agent.Instance, "From outside.", "--now")
	w.held(agent.Instance, "draft")
	keys(" thought\r")
	w.await(agent.Instance, "idle")
	w.wantLines(agent.Home, "half a thought", "From outside.")
}

func TestAStillButBusyAgentIsNotIdle(t *testing.T) {
	w := newWorld(t)
	agent := w.talker()
	w.tell(agent.Instance, "Be busy.")
	w.oats("send", agent.Instance, "Later.")
	w.held(agent.Instance, "middle of a turn")
	w.oats("daemon", "stop")
	w.refuses([]string{"wait", agent.Instance, "--for", "idle", "--timeout", "1s"}, "E_TIMEOUT")
	w.write(filepath.Join(agent.Home, "gate"), "")
	w.await(agent.Instance, "idle")
	w.wantLines(agent.Home, "Be busy.", "Later.")
}

func TestAMessageThatHasWaitedAMinuteSteers(t *testing.T) {
	w := newWorld(t)
	agent := w.talker()
	w.tell(agent.Instance, "Be busy.")
	m := answer[events.AgentMessage](w, "send", agent.Instance, "Starving.")
	w.held(agent.Instance, "middle of a turn")
	w.oats("daemon", "stop")
	file := filepath.Join(w.State, "sessions", events.Key(agent.Home), "outbox/000000000001.json")
	w.write(file, strings.Replace(w.read(file), m.QueuedAt.Format(time.DateOnly), "2000-01-01", 1))
	w.until("it is submitted", func() bool { return len(w.history("--type", "message.submitted")) == 2 })
	if state := w.inspect(agent.Instance).State; state != events.StateWorking {
		t.Errorf("the agent is %s", state)
	}
}

func TestAMessageThatASessionDiesWithIsUnconfirmed(t *testing.T) {
	w := newWorld(t)
	agent := w.talker()
	w.tell(agent.Instance, "Be busy.")
	w.oats("send", agent.Instance, "In doubt.", "--now")
	w.until("it is submitted", func() bool { return len(w.history("--type", "message.submitted")) == 2 })
	w.oats("session", "restart", agent.Instance)
	w.tell(agent.Instance, "Next.")
	w.wantLines(agent.Home, "Be busy.", "Next.")
	if m := answer[events.MessageList](w, "messages", agent.Instance).Messages[1]; m.Status != events.MessageUnconfirmed {
		t.Errorf("it is %s", m.Status)
	}
}

func TestACrashDeliversAMessageOnce(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"before submit", "after submit", "before receipt", "after receipt"} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t)
			agent := w.talker()
			w.crashing("send: "+point, "send", agent.Instance, "Once.", "--wait", "--timeout", patience.String())
			w.tell(agent.Instance, "Next.")
			w.wantLines(agent.Home, "Once.", "Next.")
			if taken := w.history("--type", "message.taken"); len(taken) != 2 {
				t.Errorf("there are %d events", len(taken))
			}
		})
	}
}

func TestEachAgentResumesItsOwnConversationAfterAReboot(t *testing.T) {
	w := newWorld(t)
	w.journalCapability()
	var before []events.SessionInfo
	for range 3 {
		before = append(before, w.await(w.talker("--work", "checkout").Instance, "idle"))
	}
	w.check(w.Close())
	w.write(before[2].Transcript, "\x00\x00\n")
	w.oats("send", before[0].Instance, "Sent while it was down.")
	w.refuses([]string{"resume", "--all"}, "--fresh")
	for _, was := range before[:2] {
		if now := w.await(was.Instance, "idle"); now.Conversation != was.Conversation {
			t.Errorf("%s left %s for %s", was.Instance, was.Conversation, now.Conversation)
		}
	}
	w.wantLines(before[0].Home, "Sent while it was down.", "Read your notes (resumed).")

	lost := before[2]
	w.check(os.Remove(lost.Transcript))
	w.refuses([]string{"session", "start", lost.Instance}, "E_HISTORY_LOST")
	w.oats("session", "start", lost.Instance, "--fresh")
	if now := w.await(lost.Instance, "idle"); now.Conversation == lost.Conversation {
		t.Error("--fresh kept the conversation")
	}
	w.wantLines(lost.Home, "Read your notes (fresh).")
}

func TestACompactionWithoutADaemonReachesItsHookOnce(t *testing.T) {
	w := newWorld(t)
	w.journalCapability()
	agent := w.talker()
	conversation := w.await(agent.Instance, "idle").Conversation
	w.oats("daemon", "stop")
	w.hook(agent.Home, map[string]string{"hook_event_name": "PostCompact", "compact_summary": "$(All) so far."})
	w.oats("status")
	w.until("the hook has run", func() bool { return w.read(agent.Home, "journal") != "" })
	w.oats("daemon", "stop")
	if got := w.read(agent.Home, "journal"); len(w.history("--type", "session.compacted")) != 1 || got != "compacted "+conversation+": $(All) so far.\n" {
		t.Errorf("the journal is %q", got)
	}
}

func TestAWaitOutlastsARestartButNotAStop(t *testing.T) {
	w := newWorld(t)
	w.journalCapability()
	w.write("repo/.agents/capabilities/owned/journal/hook.sh", "#!/bin/sh\necho x >between\nuntil test -e gate; do sleep 0.02; done\n")
	w.oats("trust", "acme.journal")
	spawned := w.talker()
	restart := w.Command(w.repo, "oats", "session", "restart", spawned.Instance)
	w.check(restart.Start())
	w.until("the old session has stopped", func() bool { return w.read(spawned.Home, "between") != "" })
	w.refuses([]string{"wait", spawned.Instance, "--timeout", "200ms"}, "E_TIMEOUT")
	w.write(filepath.Join(spawned.Home, "gate"), "")
	w.await(spawned.Instance, "idle")
	w.check(restart.Wait())
	w.oats("session", "stop", spawned.Instance)
	w.refuses([]string{"wait", spawned.Instance, "--timeout", "1m"}, "E_SESSION_NOT_RUNNING")
}
