package test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// tools is the official client's session with `oats mcp`.
type tools struct {
	*world
	session *mcp.ClientSession
}

// toolsOf starts the server in a home, with no more than a harness may give it.
func (w *world) toolsOf(home string, env ...string) tools {
	w.t.Helper()
	cmd := w.Command(home, "oats", "mcp")
	cmd.Env = append(slices.Clone(cmd.Env), env...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(w.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	w.check(err)
	w.t.Cleanup(func() { _ = session.Close() })
	return tools{w, session}
}

func (t tools) call(name, arguments string) (text string, failed bool) {
	t.t.Helper()
	res, err := t.session.CallTool(t.t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	t.check(err)
	return res.Content[0].(*mcp.TextContent).Text, res.IsError
}

func use[T any](t tools, name, arguments string) (result T) {
	t.t.Helper()
	text, failed := t.call(name, arguments)
	if failed {
		t.t.Fatalf("%s %s failed: %s", name, arguments, text)
	}
	t.check(json.Unmarshal([]byte(text), &result))
	return result
}

func (t tools) refused(name, arguments, why string) {
	t.t.Helper()
	if text, failed := t.call(name, arguments); !failed || !strings.Contains(text, why) {
		t.t.Errorf("%s %s was not refused with %s: %s", name, arguments, why, text)
	}
}

func (t tools) family() (names []string) {
	t.t.Helper()
	for _, r := range use[events.Kin](t, "status", `{}`).Instances {
		names = append(names, r.Instance)
	}
	return names
}

// listener is a harness that reports its state, and notes what it hears and a key that it got.
const listener = `#!/bin/sh
echo "$OPENAI_API_KEY" >key
oats instance idle
while read -r line; do echo "$line" >>heard; done
`

func TestMCPGivesAnAgentItsDescendantsAndNoOthers(t *testing.T) {
	w := newWorld(t)
	w.write("bin/pi", listener)
	w.write("repo/oats-config.yaml", "runtimes: {own: {command: [pi]}}\ninherit-env: [OPENAI_API_KEY]\n")
	w.write("repo/agents/dev/soul/soul.yaml", "work: worktree\nruntime: own\n")
	w.oats("trust", "--all")
	plain := w.Env
	w.Env = w.Env.With(map[string]string{"OPENAI_API_KEY": "dummy"})
	boss := w.spawn("--purpose", "boss")
	lead, stranger := w.spawn("--purpose", "lead", "--parent", boss.Instance), w.spawn("--purpose", "stranger", "--parent", boss.Instance)
	w.Env = plain
	as := w.toolsOf(lead.Home)

	listed, err := as.session.ListTools(t.Context(), nil)
	if w.check(err); len(listed.Tools) != 7 {
		t.Errorf("there are %d tools", len(listed.Tools))
	}
	const spawn = `{"soul": "dev", "task": "Help.", "purpose": "child", "requestId": "a"}`
	child := use[events.SpawnResult](as, "spawn", spawn)
	if again := use[events.SpawnResult](as, "spawn", spawn); again.Home != child.Home || *child.Parent != lead.Instance {
		t.Fatalf("it spawned %+v, and then %+v", child, again)
	}
	use[any](w.toolsOf("/", "OATS_INSTANCE_HOME="+child.Home), "spawn", `{"soul": "dev", "task": "Help too.", "purpose": "grandchild", "requestId": "a"}`)
	if state := use[events.SessionInfo](as, "wait", `{"instance": "dev-child"}`).State; state != events.StateIdle || w.read(child.Home, "key") != "dummy\n" {
		t.Errorf("the child is %s, with the key %q", state, w.read(child.Home, "key"))
	}
	as.refused("wait", `{"instance": "dev-child", "for": ["error"], "timeoutSec": 0.01}`, "E_TIMEOUT")
	if m := use[events.AgentMessage](as, "send", `{"instance": "dev-child", "text": "Hello there."}`); m.From != lead.Home {
		t.Errorf("the message is %+v", m)
	}
	w.until("the child hears it", func() bool { return strings.Contains(w.read(child.Home, "heard"), "Hello there.") })

	// What an agent can write does not make another its child.
	forged := strings.Replace(w.read(stranger.Home, "instance.json"), `"parentInstance": "dev-boss"`, `"parentInstance": "dev-lead"`, 1)
	if w.write(filepath.Join(stranger.Home, "instance.json"), forged); !strings.Contains(forged, "dev-lead") {
		t.Fatalf("nothing was changed in %s", forged)
	}
	if names := as.family(); !slices.Equal(names, []string{"dev-lead", "dev-child", "dev-grandchild"}) {
		t.Errorf("status lists %v", names)
	}
	for _, other := range []string{boss.Instance, stranger.Instance, stranger.Home, child.Home + "/../" + stranger.Instance} {
		for tool, more := range map[string]string{"status": "", "wait": "", "retire": "", "operations": "", "send": `, "text": "x"`, "operation": `, "operation": "a:b"`} {
			as.refused(tool, `{"instance": "`+other+`"`+more+`}`, "E_OUT_OF_SCOPE")
		}
	}
	as.refused("retire", `{"instance": ""}`, "E_OUT_OF_SCOPE")
	as.refused("wait", `{"instance": "dev-lead"}`, "yourself")
	if out, err := w.Run(w.repo, "sh", "-c", `OATS_INSTANCE_HOME="$0" oats mcp --home "$1" 2>&1`, lead.Home, boss.Home); err == nil || !strings.Contains(out+err.Error(), "E_OUT_OF_SCOPE") {
		t.Errorf("an agent could act as its parent: %s", out)
	}
	w.refuses([]string{"mcp"}, "E_UNKNOWN_INSTANCE", "--home")

	w.write(filepath.Join(child.Home, "work", "draft"), "unsaved")
	if gone := use[events.RetireResult](as, "retire", `{"instance": "dev-child"}`); gone.WorkRecovery == nil {
		t.Errorf("nothing was saved: %+v", gone)
	}
	if state := use[events.SessionInfo](as, "wait", `{"instance": "dev-child"}`).State; state != "retired" || !slices.Equal(as.family(), []string{"dev-lead", "dev-grandchild"}) {
		t.Errorf("the child is %s, and the family %v", state, as.family())
	}
	use[events.DeferredRetire](as, "retire", `{"instance": "dev-lead"}`)
	w.await(lead.Instance, "retired")
	w.until("the retire has let go of the home", func() bool { _, failed := as.call("status", `{}`); return failed })
	if as.refused("status", `{}`, "E_UNKNOWN_INSTANCE"); len(w.instances()) != 3 {
		t.Errorf("%d instances are left", len(w.instances()))
	}
}

func TestMCPSpawnsNoChildThatMayDoMore(t *testing.T) {
	w := newWorld(t)
	w.write("bin/claude", waitingStub)
	for soul, text := range map[string]string{"dev": "work: worktree\nruntime: claude\n", "bold": "work: checkout\nruntime: claude\nyolo: true\n", "unasking": "runtime: pi\n"} {
		w.write("repo/agents/"+soul+"/soul/soul.yaml", text)
		w.write("repo/agents/"+soul+"/soul/AGENTS.md", "# soul\n")
	}
	w.oats("trust", "--all")
	careful := w.toolsOf(w.spawn().Home)
	child := use[events.SpawnResult](careful, "spawn", `{"soul": "bold", "task": "x"}`)
	if *child.Yolo || child.Work != events.WorkWorktree || strings.Contains(w.read(child.Home, "instance.json"), "skip-permissions") {
		t.Errorf("a careful agent got %+v", child)
	}
	careful.refused("spawn", `{"soul": "unasking", "task": "x"}`, "E_OUT_OF_SCOPE")
	for _, more := range []string{`"yolo": true`, `"runtime": "pi"`, `"work": "checkout"`, `"parent": "x"`, `"instructions": "x"`} {
		careful.refused("spawn", `{"soul": "dev", "task": "x", `+more+`}`, "additional properties")
	}
	careful.refused("spawn", `{"soul": "dev", "task": "x", "model": "--dangerously-skip-permissions"}`, "E_BAD_ARGS")

	free := w.toolsOf(w.spawn("--yolo", "--work", "checkout").Home)
	if child := use[events.SpawnResult](free, "spawn", `{"soul": "bold", "task": "x"}`); !*child.Yolo || child.Work != events.WorkCheckout {
		t.Errorf("a free agent got %+v", child)
	}
	use[any](free, "spawn", `{"soul": "unasking", "task": "x"}`)
	w.write("repo/oats-config.yaml", "runtimes: {claude: {prefix: [/usr/bin/env]}}\n")
	w.oats("trust", "--all")
	free.refused("spawn", `{"soul": "unasking", "task": "x"}`, "outside your command prefix")

	w.write("repo/agents/unasking/soul/soul.yaml", "runtime: pi\npermission: full\ndisallowed-tools: edit\n")
	w.oats("trust", "--all")
	limited := w.toolsOf(w.spawn("--no-launch", "--runtime", "pi", "--mode", "rpc", "--permission", "write", "--disallowed-tools", "bash").Home)
	req, err := client.Ask(t.Context(), w.client(), events.ConfineSpawn, events.ChildRequest{Home: use[events.Kin](limited, "status", `{}`).Instances[0].Home, Soul: "unasking"})
	if w.check(err); req.Mode != events.ModeRPC || req.Permission != events.PermissionWrite || !slices.Equal(req.DisallowedTools, []string{"bash", "edit"}) {
		t.Errorf("a limited agent gets %+v", req)
	}
	limited.refused("spawn", `{"soul": "dev", "task": "x"}`, "E_OUT_OF_SCOPE")
}

func TestMCPRunsTheDeclaredOperations(t *testing.T) {
	w := newWorld(t)
	w.write("repo/oats-config.yaml", "capabilities:\n  layers:\n    tasks: {capability: acme.todo}\n")
	w.write("repo/.agents/capabilities/owned/todo/oats.json", `{"capability": "acme.todo", "version": "1.0.0", "description": "Tasks", "layer": "tasks",
		"command": "todo", "commands": {"note": "note.sh", "wipe": "note.sh", "show": "show.sh"},
		"operations": {"note": {"command": "note", "args": [{"name": "text", "required": true}]}, "wipe": {"command": "wipe", "context": "scope"}, "show": {"command": "show", "kind": "view"}}}`)
	w.write("repo/.agents/capabilities/owned/todo/note.sh", "#!/bin/sh\necho \"$2\" >>\"$OATS_INSTANCE_HOME/notes\"\necho '{\"schemaVersion\": 1, \"ok\": true, \"result\": {}}'\n")
	w.write("repo/.agents/capabilities/owned/todo/show.sh", "#!/bin/sh\necho '{\"schemaVersion\": 1, \"ok\": true, \"result\": {\"documents\": [], \"summary\": \"All done\"}}'\n")
	w.oats("trust", "--all")
	lead := w.spawn()
	child, as := w.spawn("--purpose", "child", "--parent", lead.Instance), w.toolsOf(lead.Home)
	if listed, _ := as.call("operations", `{}`); !strings.Contains(listed, `"tasks:note"`) || !strings.Contains(listed, `"text"`) || strings.Contains(listed, "wipe") {
		t.Errorf("the operations are %s", listed)
	}
	use[any](as, "operation", `{"operation": "tasks:note", "instance": "dev-child", "args": {"text": "$(a b)"}}`)
	if view := use[events.OperationResult](as, "operation", `{"operation": "tasks:show"}`); w.read(child.Home, "notes") != "$(a b)\n" || !strings.Contains(string(view.Result), "All done") {
		t.Errorf("the note is %q, and the view %s", w.read(child.Home, "notes"), view.Result)
	}
	as.refused("operation", `{"operation": "tasks:wipe"}`, "E_OUT_OF_SCOPE")
	as.refused("operation", `{"operation": "tasks:note"}`, "text")
}
