package test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// rpcStandIn is a stand-in for pi's rpc mode, for the faults that the real one
// cannot be made to have. A word in a prompt chooses what it does.
const rpcStandIn = `#!/bin/sh
echo "$*" >>"$HOME/launches"
test -e "$HOME/broken" && { echo "no such module" >&2; exit 5; }
id=talk-$$
case $* in *--session\ *) id=$(echo "$*" | sed 's/.*--session .*\///') ;; esac
field() { printf '%s\n' "$line" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
say() { printf '{"type":"message_end","message":%s}\n' "$1"; printf '{"type":"message","id":"%s","parentId":"%s","message":%s}\n' "$$-$((n += 1))" "$last" "$1" >>"$HOME/$id"; last=$$-$n; }
reply() { say "{\"role\":\"assistant\",\"content\":\"$1\",\"stopReason\":\"$2\"}"; echo '{"type":"agent_end"}'; echo '{"type":"agent_settled"}'; }
test -e "$HOME/$id" || echo "{\"type\":\"session\",\"id\":\"$id\",\"cwd\":\"$PWD\"}" >"$HOME/$id"
n=0 last=$(tail -n 1 "$HOME/$id" | cut -d '"' -f 8)
test -e "$HOME/unguarded" || echo '{"type":"extension_ui_request","method":"setStatus","statusKey":"oats-guard","statusText":"{\"known\":[\"bash\",\"edit\"]}"}'
while IFS= read -r line; do
	case $line in
	*'"type":"get_state"'*) echo "{\"type\":\"response\",\"id\":\"$(field id)\",\"success\":true,\"data\":{\"sessionId\":\"$id\",\"sessionFile\":\"$HOME/$id\"}}"; continue ;;
	*'"type":"abort"'*) reply "" aborted; echo "{\"type\":\"response\",\"id\":\"$(field id)\",\"success\":true}"; continue ;;
	*'"type":"extension_ui_response"'*) field value >>answers; reply Answered. stop; continue ;;
	*unheard*) exit 4 ;;
	*later*) test -e "$HOME/key" || { echo "{\"type\":\"response\",\"id\":\"$(field id)\",\"success\":false}"; continue; } ;;
	*refuse*) echo "{\"type\":\"response\",\"id\":\"$(field id)\",\"success\":false,\"error\":\"no key\"}"; continue ;;
	esac
	echo '{"type":"agent_start"}'
	say "{\"role\":\"user\",\"content\":$(printf '%s\n' "$line" | sed 's/.*"message":\(.*\),"streamingBehavior".*/\1/')}"
	case $line in
	*stray*) echo "Segmentation fault near $SERVICE_TOKEN" ;;
	*oversize*) head -c 70000000 /dev/zero ;;
	*crash*) echo "out of memory" >&2; exit 3 ;;
	*mute*) exec >&- ;;
	*shrug*) echo '{"type":"agent_settled"}' ;;
	*hang*) ;;
	*delegate*) echo '{"type":"subagent_lifecycle","payload":{"id":"a","agent":"task","status":"started"}}'; reply Delegated. stop ;;
	*permit*) printf '{"type":"extension_ui_request","id":"%s","method":"select","title":"Allow tool: bash\\ncurl %s","options":["Approve","Deny"]}\n' "$n" "$SERVICE_TOKEN" ;;
	*leak*) reply "$WRAPPED $LITERAL $SERVICE_TOKEN $OTHER \\u001b]0;title" stop ;;
	*) reply Done. stop ;;
	esac
done
`

// structured spawns a structured session, and waits until it has done its task.
func (w *world) structured(args ...string) (name, home string) {
	w.t.Helper()
	spawned := w.spawn(append(args, "--mode", "rpc")...)
	w.await(spawned.Instance, "idle")
	return spawned.Instance, spawned.Home
}

func newStructuredWorld(t *testing.T) *world {
	w := newWorld(t)
	w.write("bin/pi", rpcStandIn)
	w.need("sed", "tail", "cut", "head")
	return w
}

func (w *world) timeline(name string) events.Timeline {
	w.t.Helper()
	return answer[events.Timeline](w, "timeline", name)
}

// wantEntries looks for entries in order. Each is a kind, its status if it has one, and a part of its content.
func (w *world) wantEntries(entries []events.Entry, wanted ...string) {
	w.t.Helper()
	rest := entries
	for _, want := range wanted {
		i := slices.IndexFunc(rest, func(e events.Entry) bool {
			part, found := strings.CutPrefix(want, strings.TrimSpace(string(e.Kind)+" "+e.Status))
			question, _ := json.Marshal(e.Question)
			return found && strings.Contains(e.Name+e.Text+string(e.Input)+string(question), strings.TrimSpace(part))
		})
		if i < 0 {
			all, _ := json.MarshalIndent(entries, "", " ")
			w.t.Fatalf("no entry %q follows those before it in %.6000s", want, all)
		}
		rest = rest[i+1:]
	}
}

// wantTurns checks every turn that has ended, on the timeline and in the history.
func (w *world) wantTurns(name string, want ...string) {
	w.t.Helper()
	var shown, stored []string
	for _, e := range w.timeline(name).Entries {
		if e.Kind == events.EntryTurn {
			shown = append(shown, e.Status)
		}
	}
	eventually(func() bool {
		stored = nil
		for _, m := range w.history("--type", events.TypeTurnEnded, "--instance", name) {
			fact, _ := events.Data[events.TurnEnded](m)
			stored = append(stored, fact.Status)
		}
		return len(stored) >= len(shown)
	})
	if !slices.Equal(shown, want) || !slices.Equal(stored, want) {
		w.t.Fatalf("the timeline has the turns %v and the history %v, not %v", shown, stored, want)
	}
}

func TestAFaultOfAHarnessFailsItsTurnAndTheNextMessageResumes(t *testing.T) {
	w := newStructuredWorld(t)
	name, _ := w.structured()
	first, turns := w.inspect(name), []string{"succeeded"}
	for word, reason := range map[string]string{
		"stray": "not a frame: Segmentation fault", "oversize": "limit of 64 MiB", "crash": "exit status 3: out of memory", "mute": "closed its output",
		"shrug": "before the model had finished", "unheard": "exit status 4", "refuse": "refused the prompt: no key",
	} {
		if word == "unheard" || word == "refuse" {
			w.refuses([]string{"send", name, word, "--wait"}, "E_UNCONFIRMED")
		} else {
			w.tell(name, word)
		}
		if info := w.await(name, "error"); !strings.Contains(info.Reason, reason) {
			t.Errorf("after %s the reason is %q", word, info.Reason)
		}
		w.tell(name, "Go on.")
		if now := w.await(name, "idle"); now.Conversation != first.Conversation || now.ID != first.ID {
			t.Fatalf("after %s it has the conversation %s, not %s", word, now.Conversation, first.Conversation)
		}
		turns = append(turns, "failed", "succeeded")
	}
	w.wantTurns(name, turns...)
	if told := strings.Count(w.oats("timeline", name), "Instance briefing"); told != 1 {
		t.Errorf("it got its task %d times", told)
	}
}

func TestAStructuredSessionRunsOnlyWhileItHasAHarness(t *testing.T) {
	w := newStructuredWorld(t)
	name, _ := w.structured()
	kill := func() { w.check(syscall.Kill(w.timeline(name).HarnessPID, syscall.SIGKILL)) }
	kill()
	if info := w.await(name, "error"); !info.Running || !w.alive(w.timeline(name).HarnessPID) || !strings.Contains(info.Reason, "killed") {
		t.Fatalf("after a kill it is %+v, with the harness %d", info.Session, w.timeline(name).HarnessPID)
	}
	kill()
	if info := w.await(name, "stopped"); !strings.Contains(info.Error, "killed") {
		t.Errorf("after a second kill the error is %q", info.Error)
	}

	// A message waits for a harness that can take it.
	w.oats("session", "start", name)
	w.write(filepath.Join(w.Home, "broken"), "")
	w.tell(name, "crash")
	if info := w.await(name, "stopped"); !strings.Contains(info.Error, "no such module") {
		t.Errorf("after a start that failed the error is %q", info.Error)
	}
	w.wantEntries(w.timeline(name).Entries, "prompt crash", "turn failed out of memory")
	w.oats("send", name, "Are you there?")
	w.held(name, "session start")
	w.check(os.Remove(filepath.Join(w.Home, "broken")))
	w.oats("session", "start", name)
	w.await(name, "idle")
	w.wantEntries(w.timeline(name).Entries, "prompt crash", "prompt Are you there?", "turn succeeded")
}

func TestAnInterruptDoesNotClaimToEndWorkInTheBackground(t *testing.T) {
	w := newStructuredWorld(t)
	name, _ := w.structured()
	w.tell(name, "delegate")
	w.until("only the subagent works", func() bool { return strings.Contains(w.inspect(name).Reason, "in the background") })
	if answer[events.InterruptResult](w, "interrupt", name).Interrupted {
		t.Error("it claims to have ended a turn")
	}
	if said := w.oats("interrupt", name); !strings.Contains(said, "in the background") || !strings.Contains(said, "oats session restart") {
		t.Errorf("it says %q", said)
	}
	w.tell(name, "hang", "--now")
	if !answer[events.InterruptResult](w, "interrupt", name).Interrupted {
		t.Error("a turn beside the subagent was not interrupted")
	}
}

func TestATurnEndsOnceHoweverItsSessionEnds(t *testing.T) {
	w := newStructuredWorld(t)
	for status, end := range map[string]func(name string){
		"interrupted": func(name string) { w.oats("session", "stop", name) },
		"failed": func(name string) {
			pid := w.inspect(name).PID
			w.killDaemon()
			w.check(syscall.Kill(pid, syscall.SIGKILL))
		},
	} {
		name, _ := w.structured()
		w.tell(name, "hang")
		end(name)
		w.await(name, "stopped")
		w.wantTurns(name, "succeeded", status)
		w.oats("daemon", "stop")
		w.wantTurns(name, "succeeded", status)

		// A reader of the old timeline is told to begin again.
		old := w.timeline(name)
		w.oats("session", "start", name)
		target := events.SessionTarget{Target: events.Target{Home: old.Home}}
		page, err := client.Ask(t.Context(), w.client(), events.ReadTimeline, events.TimelineRequest{SessionTarget: target, Cursor: old.Cursor})
		if w.check(err); !page.Reset {
			t.Error("the cursor of another execution was taken")
		}
		w.wantEntries(page.Entries, "prompt Instance briefing", "reply Done.", "prompt hang")
	}
}

func TestATaskThatWasRefusedComesBeforeTheNextMessage(t *testing.T) {
	w := newStructuredWorld(t)
	name := w.spawn("--mode", "rpc", "--task", "Do it later.").Instance
	w.await(name, "error")
	w.write(filepath.Join(w.Home, "key"), "")
	w.tell(name, "There is a key now.")
	w.wantEntries(w.timeline(name).Entries, "turn failed refused", "prompt Do it later.", "prompt There is a key now.")
}

func TestATurnTimesOut(t *testing.T) {
	w := newStructuredWorld(t)
	w.write("repo/oats-config.yaml", "runtimes: {pi: {timeout: 1s}}\n")
	name := w.spawn("--mode", "rpc", "--task", "hang").Instance
	w.await(name, "error")
	w.wantEntries(w.timeline(name).Entries, "turn failed timeout of 1s")
}

func TestAnAnswerFollowsTheRulesOfControlAndIsGivenOnce(t *testing.T) {
	w := newStructuredWorld(t)
	name, home := w.structured("--permission", "ask")
	w.refuses([]string{"approve", name}, "E_NO_QUESTION")
	w.tell(name, "permit")
	w.await(name, "needs-input")
	w.oats("send", name, "y", "--now")
	w.held(name, "needs input")
	w.refuses([]string{"session", "input", name, "--text", "y"}, "dialog")
	w.refuses([]string{"approve", name, "--question", "stale"}, "E_NO_QUESTION", w.timeline(name).Pending[0].ID)
	w.crashing("answer: before receipt", "approve", name)
	w.await(name, "idle")

	keys := w.keyboard(name)
	w.until("the viewer has control", func() bool { return w.inspect(name).Terminal.Controller != nil })
	for _, answer := range []func(){
		func() { keys("maybe\rn\r") },
		func() {
			w.refuses([]string{"approve", name}, "E_SESSION_CONTROLLED")
			w.oats("approve", name, "--take")
		},
	} {
		keys("\x1b[200~two\rlines\x1b[201~ \x1b[Apermiz\x7ft\r")
		w.await(name, "needs-input")
		answer()
		w.await(name, "idle")
	}
	w.wantEntries(w.timeline(name).Entries, "answer approved", "prompt y", "prompt two\nlines permit", "answer denied", "answer approved")
	if got := w.read(home, "answers"); got != "Approve\nDeny\nApprove\n" {
		t.Errorf("the harness got %q", got)
	}
}

func TestLaunchOptionsNeedApprovalAndTheirValuesAreMasked(t *testing.T) {
	w := newStructuredWorld(t)
	w.need("env")
	w.Env = w.Env.With(map[string]string{"SERVICE_TOKEN": "inherited-secret", "OTHER": "withheld"})
	w.write("repo/oats-config.yaml", `runtimes:
  pi:
    prefix: [env, WRAPPED=wrapped]
    env: {LITERAL: literal-secret}
    inherit-env: [SERVICE_TOKEN]
    session-dir: ~/talks
    permission: full
`)
	w.refuses([]string{"spawn", "dev", "--mode", "rpc"}, "oats trust prefix:pi")
	w.oats("trust", "prefix:pi")
	name, _ := w.structured("--task", "leak")
	if page := w.timeline(name); page.Permission != events.PermissionAsk || strings.Contains(w.read(w.Home, "launches"), "talks") {
		t.Errorf("without approval it has the permission mode %q, and was launched so: %s", page.Permission, w.read(w.Home, "launches"))
	} else {
		w.wantEntries(page.Entries, "reply wrapped    \x1b")
	}

	w.oats("trust", "--all")
	live, err := w.client().Conn().SubscribeSync(w.client().Host().Timeline(w.repo, ""))
	w.check(err)
	name, _ = w.structured("--task", "leak")
	w.wantEntries(w.timeline(name).Entries, "reply wrapped [masked] [masked]  \x1b")
	if page := w.timeline(name); page.Permission != events.PermissionFull || !strings.Contains(w.read(w.Home, "launches"), "--session-dir "+w.Home+"/talks") {
		t.Errorf("with approval it has the permission mode %q, and was launched so: %s", page.Permission, w.read(w.Home, "launches"))
	}
	for heard := ""; !strings.Contains(heard, "wrapped [masked] [masked]"); {
		m, err := live.NextMsg(patience)
		w.check(err)
		heard = string(m.Data)
	}
	if shown := w.oats("timeline", name) + w.oats("logs", name); strings.Count(shown, `\x1b]0;title`) != 2 {
		t.Errorf("a reply's control character is not spelled out in:\n%s", shown)
	}
	w.tell(name, "permit")
	w.await(name, "needs-input")
	w.oats("deny", name)
	w.tell(name, "stray")
	w.await(name, "error")

	// A start narrows the policy as the config does, and never widens it.
	w.oats("trust", "--revoke", "permission:pi")
	for range 2 {
		w.oats("session", "restart", name)
		if got := w.timeline(name).Permission; got != events.PermissionAsk {
			t.Errorf("it restarted with the permission mode %q", got)
		}
		w.oats("trust", "--all")
	}
	w.wantUnwritten("-secret", w.State)
	w.wantUnwritten("-secret", filepath.Join(w.repo, "agents"))
}

// wantUnwritten looks for a secret in each file below dir. A daemon that runs may remove one meanwhile.
func (w *world) wantUnwritten(secret, dir string) {
	w.t.Helper()
	w.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(w.read(path), secret) {
			w.t.Errorf("%s holds a secret", path)
		} else if path != dir && files.Missing(err) {
			return nil
		}
		return err
	}))
}

func TestAPolicyThatCannotBeHonouredRefusesTheLaunch(t *testing.T) {
	w := newStructuredWorld(t)
	w.write("bin/claude", waitingStub)
	for flags, words := range map[string]string{
		"--mode rcp":                                 `did you mean "rpc"`,
		"--mode rpc --runtime claude":                "no structured sessions",
		"--permission ask":                           "--mode rpc",
		"--disallowed-tools bash":                    "--mode rpc",
		"--mode rpc --permission ask --yolo":         "contradicts",
		"--mode rpc --disallowed-tools bash(rm:*)":   "whole tools",
		"--mode rpc --disallowed-tools edit,browser": `no tool "browser"`,
		"--import nothing":                           "no harness has a conversation",
	} {
		w.refuses(append([]string{"spawn", "dev"}, strings.Fields(flags)...), words)
	}
	for config, words := range map[string]string{
		"pi: {inherit-env: [LD_PRELOAD]}":                          "LD_PRELOAD",
		"pi: {env: {NODE_OPTIONS: x}}":                             "NODE_OPTIONS",
		"pi: {inherit-env: [" + strings.Repeat("A, ", 256) + "B]}": "limit of 256",
		"pi: {timeout: soon}":                                      "30m",
		"pi: {role-models: {smol: a/b}}":                           "it is for omp",
		"claude: {disallowed-tools: [Bash]}":                       "cannot be honoured",
	} {
		w.write("repo/oats-config.yaml", "runtimes:\n  "+config+"\n")
		w.refuses([]string{"spawn", "dev"}, words)
	}
	w.write("repo/oats-config.yaml", "")
	for keys, words := range map[string]string{
		"disallowedTools: [bash]": `did you mean "disallowed-tools"`, "permissions: ask": `did you mean "permission"`,
		"\ufeffmode: rpc\r\ndisallowed-tools:\r\n  - edit\r\n  - browser\r": `no tool "browser"`,
	} {
		w.write("repo/agents/dev/soul/soul.yaml", keys+"\n")
		w.refuses([]string{"spawn", "dev"}, words)
	}
	w.write("repo/agents/dev/soul/soul.yaml", "work: worktree\n")
	w.write("repo/oats-config.yaml", "runtimes: {pi: {mode: rpc, disallowed-tools: [bash]}}\n")
	w.write(filepath.Join(w.Home, "unguarded"), "")
	w.refuses([]string{"spawn", "dev"}, "did not load the extension")
	w.write("bin/pi", "#!/bin/sh\necho 'Unknown option: --mode' >&2\nexit 2\n")
	w.refuses([]string{"spawn", "dev"}, "Unknown option: --mode", "undone")
	if left := w.instances(); len(left) > 0 {
		t.Errorf("%s was left", left[0].Instance.Instance)
	}
	w.refuses([]string{"timeline", w.spawn("--runtime", "claude").Instance}, "E_NOT_STRUCTURED")
}
