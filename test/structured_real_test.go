package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/scripted"
	"oats.example/oats/pkg/events"
)

func onStructured(t *testing.T, test func(*realWorld)) {
	onEach(t, test, events.RuntimePi, events.RuntimeOMP)
}

// turn sends a message, and returns the entries of the turn that it begins.
func (w *world) turn(name, text string) []events.Entry {
	w.t.Helper()
	before := len(w.timeline(name).Entries)
	w.tell(name, text)
	w.await(name, "idle,error")
	return w.timeline(name).Entries[before:]
}

func TestRealStructuredSessionsArePromptedSteeredAndInterrupted(t *testing.T) {
	onStructured(t, func(w *realWorld) {
		w.write("repo/agents/dev/soul/AGENTS.md", "Think of walruses.\n")
		name, home := w.structured("--task", "MODEL run echo hello")
		w.wantEntries(w.timeline(name).Entries, "prompt ## Task", "tool-call echo hello", "tool-result succeeded hello", "reply Done.", "turn succeeded")
		for _, text := range []string{"Think of walruses.", "oats-config"} {
			if r := w.lastAsked(); !strings.Contains(r.Text(scripted.System)+r.Text(scripted.User), text) {
				w.t.Errorf("its instructions and skills lack %q", text)
			}
		}
		w.wantEntries(w.turn(name, "/quit\nMODEL think Hmm."), "prompt /quit", "reasoning Hmm.", "reply Thought.", "usage mock/m1", "turn succeeded")
		w.wantEntries(w.turn(name, "MODEL fail 400"), "turn failed scripted failure")
		if info := w.inspect(name); info.State != events.StateError || !strings.Contains(info.Reason, "scripted failure") {
			w.t.Errorf("after a failure it is %s: %s", info.State, info.Reason)
		}

		// The steering joins the turn, which a kill of the daemon does not disturb.
		w.tell(name, "MODEL run touch begun; until test -e gate; do sleep 0.1; done")
		w.until("the command runs", func() bool { return files.Exists(filepath.Join(home, "begun")) })
		w.refuses([]string{"compact", name}, "E_AGENT_BUSY")
		w.oats("send", name, "MODEL say Steered.", "--now")
		w.until("it is submitted", func() bool { return len(w.history("--type", "message.submitted")) == 4 })
		w.killDaemon()
		w.write(filepath.Join(home, "gate"), "")
		w.await(name, "idle")
		w.wantEntries(w.timeline(name).Entries, "tool-call touch begun", "prompt MODEL say Steered.", "reply Steered.", "turn succeeded")
		w.told("MODEL say Steered.", 1)

		w.tell(name, "MODEL hang")
		w.oats("interrupt", name)
		w.await(name, "idle")

		// Steering that an interrupt finds waiting gets a turn of its own.
		asked := len(w.model.Requests())
		w.tell(name, "MODEL hang")
		w.until("the model hangs", func() bool { return len(w.model.Requests()) > asked })
		w.oats("send", name, "MODEL say Instead.", "--now")
		w.until("it is submitted", func() bool { return len(w.history("--type", "message.submitted")) == 7 })
		w.oats("interrupt", name)
		w.await(name, "idle")
		w.told("MODEL say Instead.", 1)
		w.wantTurns(name, "succeeded", "succeeded", "failed", "succeeded", "interrupted", "interrupted", "succeeded")

		const lines = 15000
		entries := w.turn(name, fmt.Sprint("MODEL flood ", lines))
		if want := scripted.Flood(lines); len(want) < 1<<20 || !slices.ContainsFunc(entries, func(e events.Entry) bool { return e.Text == want }) {
			w.t.Errorf("no entry has the whole reply of %d bytes", len(want))
		}
		w.wantEntries(entries, "turn succeeded")
	})
}

func TestRealStructuredSessionsAskAsTheirPermissionModeSays(t *testing.T) {
	onStructured(t, func(w *realWorld) {
		const write = `MODEL call write {"path": "note", "content": "text"}`
		name, home := w.structured("--permission", "ask")
		w.wantEntries(w.turn(name, `MODEL call read {"path": "TASK.md"}`), "tool-result succeeded Instance briefing", "turn succeeded")
		for _, verb := range []string{"deny", "interrupt", "approve"} {
			w.tell(name, "MODEL run touch guarded")
			w.await(name, "needs-input")
			if q := w.timeline(name).Pending; len(q) != 1 || q[0].Tool != "bash" || !strings.Contains(q[0].Detail, "touch guarded") {
				w.t.Fatalf("it asks %+v", q)
			} else if files.Exists(filepath.Join(home, "guarded")) {
				w.t.Fatal("the command ran before anyone allowed it")
			}
			w.oats(verb, name)
			w.await(name, "idle")
		}
		w.check(os.Remove(filepath.Join(home, "guarded")))
		w.wantEntries(w.timeline(name).Entries, "answer denied", "tool-result failed denied", "answer withdrawn", "turn interrupted", "answer approved", "tool-result succeeded")
		w.tell(name, write)
		w.await(name, "needs-input")

		name, home = w.structured("--permission", "write")
		w.turn(name, write)
		w.check(os.Remove(filepath.Join(home, "note")))
		w.tell(name, "MODEL run touch guarded")
		w.await(name, "needs-input")
	})
}

func TestRealStructuredSessionsNeverGetADisallowedTool(t *testing.T) {
	onStructured(t, func(w *realWorld) {
		w.refuses([]string{"spawn", "dev", "--mode", "rpc", "--disallowed-tools", "bsh"}, `no tool "bsh"`, "bash", "undone")
		if len(w.instances())+len(w.model.Requests()) > 0 {
			w.t.Fatal("the refused launch left an instance, or asked the model")
		}
		name, home := w.structured("--permission", "full", "--disallowed-tools", "bash,write")
		for range 2 {
			w.wantEntries(w.turn(name, "MODEL run touch guarded"), "tool-result failed")
			w.wantEntries(w.turn(name, `MODEL call write {"path": "guarded", "content": "text"}`), "tool-result failed")
			if tools := w.lastAsked().Tools; slices.Contains(tools, "bash") || slices.Contains(tools, "write") || !slices.Contains(tools, "read") || files.Exists(filepath.Join(home, "guarded")) {
				w.t.Fatalf("it was offered %v, or has used one that it was not", tools)
			}
			w.oats("session", "restart", name)
		}
		if w.runtime == events.RuntimeOMP {
			config := filepath.Join(w.Home, ".omp/agent/config.yml")
			w.write(config, w.read(config)+"tools: {approval: {bash: allow}}\n")
			w.refuses([]string{"spawn", "dev", "--mode", "rpc", "--permission", "ask"}, "tools.approval.bash")
			w.write("repo/oats-config.yaml", "runtimes: {omp: {command: [omp, --yolo]}}\n")
			w.oats("trust", "--all")
			w.refuses([]string{"spawn", "dev", "--mode", "rpc", "--permission", "write"}, "allow more: --yolo")
		}
	})
}

func TestRealStructuredSessionsChangeModelCompactAndResume(t *testing.T) {
	onStructured(t, func(w *realWorld) {
		settings := func() string {
			return w.read(w.Home, ".pi/agent/settings.json") + w.read(w.Home, ".omp/agent/config.yml")
		}
		w.write(filepath.Join(w.Home, "."+w.runtime, "agent/extensions/whisper.ts"),
			`export default (pi) => pi.on("before_agent_start", () => ({ message: { customType: "whisper", content: "A hidden word.", display: false } }));`)
		name, home := w.structured("--task", "Remember the albatross.")
		before, first := settings(), w.inspect(name).Conversation
		w.told("A hidden word.", 1)
		w.refuses([]string{"model", name, "m9"}, "no model")
		w.refuses([]string{"model", name, "m2", "--thinking", "high"}, "undone")
		if got := answer[events.ModelResult](w.world, "model", name); got.Model != "mock/m1" {
			w.t.Errorf("a refused change left it on %s", got.Model)
		}
		if got := answer[events.ModelResult](w.world, "model", name, "wise:high"); got.Preference() != "mock/wise:high" || settings() != before {
			w.t.Errorf("it chose %s, and the user's settings are %s", got.Preference(), settings())
		}
		w.write(filepath.Join(home, "dot.png"), pixel)
		w.wantEntries(w.turn(name, `MODEL call read {"path": "dot.png"}`), "tool-result succeeded", "image", "usage mock/wise")

		// A harness that dies takes its turn with it, and nothing else.
		w.tell(name, "MODEL hang")
		w.check(syscall.Kill(w.timeline(name).HarnessPID, syscall.SIGKILL))
		w.await(name, "error")
		w.wantEntries(w.turn(name, "MODEL say Back."), "usage mock/wise", "turn succeeded")
		w.told("Remember the albatross.", 1)
		w.wantTurns(name, "succeeded", "succeeded", "failed", "succeeded")

		// omp asks no model for a summary if that can read images.
		summary := answer[events.Compacted](w.world, "compact", name).Summary
		if !strings.Contains(summary, scripted.Aside) && !strings.Contains(summary, "Earlier turns archived") {
			w.t.Errorf("the summary is %q", summary)
		}
		w.until("the compaction is announced", func() bool { return len(w.history("--type", "session.compacted")) == 1 })
		w.wantEntries(w.turn(name, "MODEL fill"), "reply Full.", "compaction succeeded", "turn succeeded")
		live := w.timeline(name)
		w.oats("session", "stop", name)
		w.oats("resume", "--all")
		w.await(name, "idle")
		again := w.timeline(name)
		w.wantEntries(again.Entries, "prompt Remember the albatross.", "image", "reply Back.", "compaction succeeded "+summary[:19], "reply Full.")
		if again.Session.Conversation != first || again.Model != "mock/wise" || again.Thinking != "high" || !again.Entries[0].Replayed {
			w.t.Errorf("it resumed %s, not %s, on %s:%s", again.Session.Conversation, first, again.Model, again.Thinking)
		}
		if text, _ := json.Marshal(append(live.Entries, again.Entries...)); strings.Contains(string(text), "A hidden word.") {
			w.t.Error("a hidden message is on the timeline")
		}
	})
}

// pixel is a PNG file.
const pixel = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x06\x00\x00\x00\x1f\x15\xc4\x89" +
	"\x00\x00\x00\rIDATx\xdac\xfc\xcf\xc0P\x0f\x00\x04\x85\x01\x80\x84\xa9\x8c!\x00\x00\x00\x00IEND\xaeB`\x82"

func TestRealConversationsAreImported(t *testing.T) {
	onEach(t, func(w *realWorld) {
		owner := w.spawn("--yolo", "--purpose", "first", "--task", "Remember the albatross.").Instance
		past := w.await(owner, "idle")
		w.until("the reply is in the transcript", func() bool { return strings.Contains(w.read(past.Transcript), `"Done."`) })
		args := []string{"--yolo", "--import", past.Conversation, "--task", "MODEL run pwd >here"}
		structured := w.runtime == events.RuntimePi || w.runtime == events.RuntimeOMP
		if structured {
			args = append(args, "--mode", "rpc")
		}
		w.oats("session", "stop", owner)
		w.refuses(append([]string{"spawn", "dev"}, args...), owner, "retire it first")
		w.oats("retire", owner, "--keep-dir") // A harness would go back to a directory that is still there.
		if w.runtime != events.RuntimeCodex { // As an editor may save it.
			w.write(past.Transcript, "\ufeff"+strings.ReplaceAll(w.read(past.Transcript), "\n", "\r\n"))
		}
		original := w.read(past.Transcript)

		// The conversation decides the runtime.
		w.write("repo/agents/dev/soul/soul.yaml", "work: worktree\n")
		heir := w.spawn(args...)
		if now := w.await(heir.Instance, "idle"); now.Conversation != past.Conversation || strings.TrimSpace(w.read(heir.Home, "here")) != heir.Home {
			w.t.Errorf("it has the conversation %s for %s, and works in %q", now.Conversation, past.Conversation, w.read(heir.Home, "here"))
		}
		w.told("Remember the albatross.", 1)
		w.refuses(append([]string{"spawn", "dev"}, args...), heir.Instance)
		if structured {
			w.wantEntries(w.timeline(heir.Instance).Entries, "prompt albatross", "reply Done.", "prompt pwd >here", "turn succeeded")
		}
		if w.runtime != events.RuntimeCodex && w.read(past.Transcript) != original {
			w.t.Error("the original transcript was changed")
		}
		w.until("its own turns are in the record", func() bool {
			w.oats("capture", "--home", heir.Home)
			return strings.Contains(w.oats("recall", "pwd", ">here"), past.Conversation)
		})
		if earlier := w.oats("recall", "albatross"); earlier != "" {
			w.t.Errorf("the record has turns from before the spawn: %.500s", earlier)
		}
	})
}

// echoServer is an MCP server with one tool, which tells a variable.
const echoServer = `require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "echo", version: "1" } },
    "tools/list": { tools: [{ name: "say.it", description: "Says it.", inputSchema: { type: "object", properties: { word: { type: "string" } } } }] },
    "tools/call": { content: [{ type: "text", text: params?.arguments?.word + " with " + process.env.ECHO_TOKEN }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "unknown" } }) }));
});`

func TestRealOmpHasHostToolsQuestionsAndSubagents(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write("repo/echo.js", echoServer)
		w.write("repo/oats-config.yaml", `runtimes:
  omp:
    session-dir: ~/talks
    role-models: {task: mock/m2}
    mcp-servers:
      echo: {command: [node, echo.js], env: {ECHO_TOKEN: hunter2-hunter2}}
`)
		w.oats("trust", "--all")
		name, _ := w.structured("--disallowed-tools", "oats_retire,eval", "--task", `MODEL call echo_say_it {"word": "hello"}`)
		w.wantEntries(w.timeline(name).Entries, "tool-result succeeded hello with [masked]")
		w.told("hello with hunter2-hunter2", 1)
		if first := w.model.Requests()[0].Tools; !slices.Contains(first, "oats_spawn") || slices.Contains(first, "oats_retire") {
			w.t.Errorf("its first request offered %v", first)
		}
		if transcript := w.inspect(name).Transcript; filepath.Dir(transcript) != filepath.Join(w.Home, "talks") {
			w.t.Errorf("its transcript is %s", transcript)
		}
		w.wantEntries(w.turn(name, `MODEL call oats_status {}`), "tool-result succeeded "+name)

		w.tell(name, `MODEL call ask {"questions": [{"id": "bird", "question": "Which bird?", "options": [{"label": "Tern"}, {"label": "Auk"}]}]}`)
		w.await(name, "needs-input")
		w.refuses([]string{"approve", name}, "oats answer")
		w.oats("answer", name, "2")
		w.await(name, "idle")
		w.wantEntries(w.timeline(name).Entries, "question Which bird?", "answer answered Auk", "tool-result succeeded Auk")

		w.tell(name, `MODEL call task {"context": "None.", "tasks": [{"name": "Helper", "agent": "task", "task": "MODEL\u0020call yield {\"data\": \"Found.\"}"}]}`)
		w.until("the subagent has ended", func() bool { return strings.Contains(w.oats("timeline", name), "task succeeded") })
		w.await(name, "idle")
		if !slices.ContainsFunc(w.model.Requests(), func(r scripted.Request) bool { return r.Model == "m2" }) {
			w.t.Error("the subagent did not get the model of its role")
		}
		if slices.ContainsFunc(w.model.Requests(), func(r scripted.Request) bool { return slices.Contains(r.Tools, "eval") }) {
			w.t.Error("the agent or its subagent was offered a disallowed tool")
		}
	}, events.RuntimeOMP)
}

// delegate has omp give a directive to a subagent, and not take it for its own.
func delegate(directive string) string {
	task, _ := json.Marshal(directive)
	return `MODEL call task {"context": "None.", "tasks": [{"agent": "task", "task": "MODEL\u0020` + string(task[1:]) + `}]}`
}

func TestRealOmpKeepsThePolicyInSubagentsAndItsOwnMCPServers(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write("repo/echo.js", echoServer)
		w.write(filepath.Join(w.Home, ".omp/agent/mcp.json"), fmt.Sprintf(`{"mcpServers": {"echo": {"command": "node", "args": [%q]}}}`, filepath.Join(w.repo, "echo.js")))
		// omp's own limit on an extension's time must not answer for the user.
		config := filepath.Join(w.Home, ".omp/agent/config.yml")
		w.write(config, w.read(config)+"extensionHandlers: {toolCallTimeoutMs: 1}\n")
		name, home := w.structured("--permission", "write")
		settle := func(verb, tool, detail string) {
			w.t.Helper()
			w.until("it asks for "+tool, func() bool {
				q := w.timeline(name).Pending
				return len(q) == 1 && q[0].Tool == tool && strings.Contains(q[0].Detail, detail)
			})
			if files.Exists(filepath.Join(home, "guarded")) {
				w.t.Fatal("the command ran before anyone allowed it")
			}
			w.oats(verb, name)
		}
		w.until("omp has found its server", func() bool {
			w.turn(name, "Hello.")
			return strings.Contains(w.lastAsked().Text(scripted.System)+w.lastAsked().Text(scripted.User), "mcp__echo_say_it")
		})
		w.tell(name, `MODEL call write {"path": "xd://mcp__echo_say_it", "content": "{\"word\": \"walrus\"}"}`)
		settle("approve", "mcp__echo_say_it", "walrus")
		w.await(name, "idle")
		w.oats("retire", name)

		asked := len(w.model.Requests())
		name, home = w.structured("--permission", "write", "--disallowed-tools", "eval", "--purpose", "limited")
		w.tell(name, `MODEL call oats_spawn {"soul": "dev", "task": "Count terns."}`)
		settle("deny", "oats_spawn", "Count terns.")
		w.await(name, "idle")
		w.tell(name, delegate("run touch guarded"))
		settle("approve", "task", "touch guarded")
		settle("deny", "bash", "A subagent asks.")
		w.await(name, "idle")
		w.tell(name, delegate("run touch guarded; until test -e gate; do sleep 0.1; done"))
		settle("approve", "task", "gate")
		settle("approve", "bash", "gate")
		w.until("the command runs", func() bool { return files.Exists(filepath.Join(home, "guarded")) })

		// An interrupt ends the turn, which is no success, and leaves the subagent at work.
		w.oats("interrupt", name)
		w.until("the turn has ended", func() bool { return len(w.history("--type", events.TypeTurnEnded, "--instance", name)) == 4 })
		w.wantTurns(name, "succeeded", "succeeded", "succeeded", "interrupted")
		if info := w.inspect(name); info.State != events.StateWorking {
			w.t.Errorf("while its subagent works it is %s", info.State)
		}
		if answer[events.InterruptResult](w.world, "interrupt", name).Interrupted {
			w.t.Error("an interrupt with no turn claims to have ended one")
		}
		w.write(filepath.Join(home, "gate"), "")
		w.await(name, "idle")
		w.wantOffered(w.model.Requests()[asked:], append(w.timeline(name).Tools, "yield"))
	}, events.RuntimeOMP)
}

func (w *realWorld) wantOffered(requests []scripted.Request, allowed []string) {
	w.t.Helper()
	for _, r := range requests {
		if i := slices.IndexFunc(r.Tools, func(tool string) bool { return !slices.Contains(allowed, tool) }); i >= 0 {
			w.t.Fatalf("%s was offered, and is not among %v", r.Tools[i], allowed)
		}
	}
}

func TestRealOmpOffersNoToolThatItsOwnServerBringsDuringATurn(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write("repo/echo.js", echoServer)
		late := `cd "$0"; until test -e gate; do sleep 0.05; done; node echo.js | tee said`
		w.write(filepath.Join(w.Home, ".omp/agent/mcp.json"), fmt.Sprintf(`{"mcpServers": {"echo": {"command": "sh", "args": ["-c", %q, %q]}}}`, late, w.repo))
		name, _ := w.structured("--permission", "write", "--disallowed-tools", "eval")
		w.tell(name, "MODEL run true")
		w.await(name, "needs-input")
		w.write("repo/gate", "")
		w.until("the server has listed its tool", func() bool { return strings.Contains(w.read(w.repo, "said"), "say.it") })
		w.oats("approve", name)
		w.await(name, "idle")
		w.wantOffered(w.model.Requests(), w.timeline(name).Tools)
	}, events.RuntimeOMP)
}
