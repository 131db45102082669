package test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oats.example/oats/internal/sandbox"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// oddDir is in every path on both machines.
const oddDir = `it's "my" $dir`

// pair is a user's machine, and a server that it reaches by a real OpenSSH on loopback as --server box.
type pair struct {
	*world
	server *world
	sshd   *sandbox.SSHServer
}

// oddWorld is a machine whose every path has spaces and quotes.
func oddWorld(t *testing.T) *world {
	t.Helper()
	return worldIn(t, filepath.Join(t.TempDir(), oddDir))
}

func newPair(t *testing.T) *pair {
	t.Helper()
	t.Parallel()
	p := &pair{world: oddWorld(t), server: oddWorld(t)}
	// Only the registration says where oats and the harness are.
	login := *p.server.Sandbox
	login.Env = login.Env.With(map[string]string{"PATH": filepath.Join(login.Dir, "system"), "OPENAI_API_KEY": "of-the-login"})
	p.sshd = p.serve(&login, "far")
	p.server.write("bin/pi", answeringStub)
	p.oats("server", "add", "box", "--ssh", "far", "--workspace", p.server.repo, "--path", p.server.Bin)
	return p
}

func (w *world) serve(server *sandbox.Sandbox, alias string) *sandbox.SSHServer {
	w.t.Helper()
	sshd, err := server.ServeSSH(w.Sandbox, alias)
	if errors.Is(err, sandbox.ErrNoSSH) {
		w.t.Skip(err)
	}
	w.check(err)
	w.t.Cleanup(func() { _ = sshd.Close() })
	return sshd
}

func onBox(args ...string) []string { return append([]string{"--server", "box"}, args...) }

func (p *pair) remote(args ...string) string {
	p.t.Helper()
	return p.oats(onBox(args...)...)
}

// refusal runs oats with --json, and returns its error, which must have this code.
func (w *world) refusal(code events.Code, args ...string) events.Error {
	w.t.Helper()
	out, failure := w.Run(w.repo, "oats", append(args, "--json")...)
	var envelope struct{ Error events.Error }
	if err := json.Unmarshal([]byte(out), &envelope); err != nil || failure == nil || envelope.Error.Code != code {
		w.t.Fatalf("oats %s: wanted %s, and got:\n%s\n%v", shell.Join(args...), code, out, failure)
	}
	return envelope.Error
}

func (w *world) contains(text string, wanted ...string) {
	w.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			w.t.Fatalf("wanted %q in:\n%s", want, text)
		}
	}
}

// untouched fails if the user's machine has started a daemon, or has changed its workspace.
func (p *pair) untouched() {
	p.t.Helper()
	if _, err := os.Stat(filepath.Join(p.State, "bus.json")); err == nil {
		p.t.Error("a daemon was started on the user's machine")
	}
	if got := p.in(p.repo, "git", "status", "--porcelain", "--ignored", "-uall"); got != "?? agents/dev/soul/AGENTS.md\n?? agents/dev/soul/soul.yaml" {
		p.t.Errorf("the local workspace has changed:\n%s", got)
	}
}

type routedSpawn struct {
	events.SpawnResult
	Server, Snapshot string
	Target           struct{ SSHHost, Workspace string }
	RouteConflict    *struct{ ExistingHome string }
}

func (p *pair) spawnThere(args ...string) routedSpawn {
	p.t.Helper()
	return answer[routedSpawn](p.world, onBox(append([]string{"spawn", "dev"}, args...)...)...)
}

func TestAServerSpawnsAttachesUploadsOperatesAndRetires(t *testing.T) {
	p := newPair(t)
	p.remote("init")
	p.contains(p.oats("server", "check", "box"), "Reached box", filepath.Join(p.server.Bin, "pi"))

	const task = "Mend `it's \"$HOME\"`;\nthen stop."
	p.write("my task.md", task)
	spawned := p.spawnThere("--purpose", "login", "--task-file", "../my task.md")
	if spawned.Server != "box" || spawned.Target.Workspace != p.server.repo || !strings.HasPrefix(spawned.Home, p.server.repo) || !spawned.Launched {
		t.Fatalf("%+v", spawned)
	}
	p.contains(p.read(spawned.Home, "TASK.md"), task)
	p.contains(p.read(spawned.Snapshot), `"serverId": "box"`)
	p.contains(spawned.Attach, "oats --server box attach")
	p.contains(p.remote("status", "--json"), `"ok":true`, `"server":"box"`, `"snapshots":[{`, `"running":true`)

	viewer := p.attach("user", 100, 30, "dev-login", "--server", "box")
	viewer.press("size\r")
	p.until("the harness has the viewer's size", func() bool { return strings.Contains(viewer.text(), "size is 30 100") })
	viewer.press(detachKey)
	p.ends(viewer, 0, "oats --server box attach dev-login")
	p.contains(p.remote("logs", "dev-login"), "size is 30 100")

	content := make([]byte, 3*events.UploadChunk+17)
	_, _ = rand.Read(content)
	p.write(`a "shot's" $copy.png`, string(content))
	uploaded := answer[events.UploadResult](p.world, onBox("session", "upload", "--instance", "dev-login", "--file", `../a "shot's" $copy.png`)...)
	if uploaded.Path != filepath.Join(spawned.Home, ".oats-attachments", `a "shot's" $copy.png`) || p.read(uploaded.Path) != string(content) || uploaded.SHA256 != fmt.Sprintf("%x", sha256.Sum256(content)) {
		t.Fatalf("%+v", uploaded)
	}

	p.remote("operation", "run", "messaging:send", "--arg", "to=dev-login", "--arg", `body=it's "here" $HOME`)
	p.contains(p.remote("operation", "run", "messaging:inbox", "--home", "agents/dev/instances/dev-login"), `it's "here" $HOME`)
	harvest := answer[struct{ Server, SourceInstance, SourceHome, Harvest string }](p.world, "okf", "harvest", "--instance", "dev-login", "--server", "box")
	if harvest.Server != "box" || harvest.SourceInstance != "dev-login" || harvest.SourceHome != spawned.Home || harvest.Harvest != "skipped" {
		t.Fatalf("%+v", harvest)
	}

	p.write(filepath.Join(spawned.Home, "work", "unsaved.txt"), "precious")
	p.contains(p.remote("retire", "dev-login"), "Retired dev-login", "oats --server box recover restore")
	p.contains(p.remote("events", "--since", "0", "--json"), events.TypeSpawned, events.TypeRetired)
	if _, err := os.Stat(spawned.Snapshot); err == nil || len(p.server.instances()) > 0 {
		t.Error("the route or the instance is still there")
	}
	if logins := p.sshd.Logins(); logins != 1 {
		t.Errorf("it took %d logins", logins)
	}
	p.untouched()
}

func TestWorkOnAServerGetsItsEnvironmentAndNoneOfTheCallers(t *testing.T) {
	p := newPair(t)
	const secret = "dummy-of-the-caller"
	p.Env = p.Env.With(map[string]string{
		"ANTHROPIC_API_KEY": secret, "GROQ_API_KEY": secret, "OATS_INSTANCE": "dev-env", "OATS_INSTANCE_HOME": "/" + secret, "PI_AGENTS_ROOT": "/" + secret, events.CauseVariable: secret,
	})
	p.server.write("bin/pi", "#!/bin/sh\nenv >\"$HOME/env.part\"\nmv \"$HOME/env.part\" \"$HOME/env\"\nexec sleep 600\n")
	p.server.write("state/env", "ANTHROPIC_API_KEY=of-the-file\nPATH="+filepath.Dir(p.in(".", "sh", "-c", "command -v git"))+"\n")
	if _, err := p.Run(p.repo, "sh", "-c", "oats --server box status 2>&1 | grep 'chmod 600'"); err != nil {
		t.Errorf("no warning of a file that others can read: %v", err)
	}
	p.check(os.Chmod(filepath.Join(p.server.State, "env"), 0o600))
	p.spawnThere("--purpose", "env")
	p.until("the harness has run", func() bool { return p.read(p.server.Home, "env") != "" })
	p.contains(p.read(p.server.Home, "env"), "ANTHROPIC_API_KEY=of-the-file", "OPENAI_API_KEY=of-the-login", p.server.Bin+":")
	// An instance of that name here is not the one there.
	p.refusal(events.CodeBadArgs, onBox("retire", "--self")...)
	p.remote("retire", "dev-env")
	p.check(filepath.WalkDir(p.server.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() && strings.Contains(p.read(path), secret) {
			t.Errorf("%s holds a value of the caller's environment", path)
		}
		return nil
	}))
}

func TestCommandsThatNeedTheServersFilesRunThere(t *testing.T) {
	p := newPair(t)
	p.contains(p.remote("daemon", "status"), "not running")
	p.remote("init")
	spawned := p.spawnThere("--no-launch")
	there := answer[events.DaemonStatus](p.server, "daemon", "status")
	if got := answer[events.DaemonStatus](p.world, onBox("daemon", "status")...); got.Host != there.Host || !got.Running {
		t.Errorf("got %+v, and the server's own is %+v", got, there)
	}
	p.contains(p.remote("logs"), fmt.Sprintf(`"pid":%d`, *there.PID))
	p.contains(p.remote("version", "--json"), `"server":"box"`, `"bus-over-ssh"`)
	p.contains(p.remote("capture", "--home", "agents/dev/instances/"+spawned.Instance), `"appended":0`)
	p.refusal(events.CodeBadArgs, onBox("recall")...)

	p.server.write("repo/.agents/capabilities/owned/tool/oats.json", `{"capability": "acme.tool", "version": "1.0.0", "description": "d", "command": "tool", "commands": {"echo": "echo.sh", "hang": "hang.sh"}}`)
	p.server.write("repo/.agents/capabilities/owned/tool/echo.sh", "#!/bin/sh\npwd\nprintf '<%s>' \"$@\"\ncat\necho complaint >&2\nexit 7\n")
	p.server.write("repo/.agents/capabilities/owned/tool/hang.sh", "#!/bin/sh\ntrap 'touch \"$HOME/hung-up\"; exit' HUP\ntouch \"$HOME/hanging\"\nsleep 600\n")
	p.remote("use", "acme.tool")
	p.remote("trust", "--all")
	var stdout, stderr bytes.Buffer
	cmd := p.Command(p.repo, "oats", "tool", "echo", "--server=box", "it's $(a) \"b\"\n", "", "--", "--server", "--", "x")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("input\x00\xff"), &stdout, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 7 || stdout.String() != p.server.repo+"\n<it's $(a) \"b\"\n><><--server><--><x>input\x00\xff" || stderr.String() != "complaint\n" {
		t.Errorf("%v, with %q and %q", cmd.ProcessState, &stdout, &stderr)
	}
	p.contains(p.in(p.repo, "sh", "-c", "oats --dir agents --server box tool echo; oats --server box tool echo --dir agents; true"), p.server.repo+"/agents\n<>"+p.server.repo+"\n<--dir><agents>")
	exists := func(name string) func() bool {
		return func() bool { _, err := os.Stat(filepath.Join(p.server.Home, name)); return err == nil }
	}
	hanging := p.terminal("user", 80, 24, onBox("tool", "hang")...)
	p.until("the command runs", exists("hanging"))
	hanging.press("\x03")
	p.ends(hanging, 130, "hung up")
	p.until("the command has been told", exists("hung-up"))

	p.remote("mail", "send", spawned.Instance, "from afar")
	p.contains(p.oats("mail", "inbox", "--server", "box", "--instance", spawned.Instance), "from afar")
	p.contains(p.remote("daemon", "stop"), "Stopped")
	p.untouched()
}

// leaves lists the commands below a path, as the shell's completion does.
func (w *world) leaves(path ...string) (all [][]string) {
	_, below, _ := strings.Cut(w.oats(append(slices.Clone(path), "--help")...), "Usage:")
	listing := false
	for line := range strings.Lines(below) {
		if !strings.HasPrefix(line, " ") {
			listing = strings.HasSuffix(line, ":\n") && !strings.HasSuffix(line, "Flags:\n") && line != "Examples:\n" && line != "Aliases:\n"
		} else if listing {
			all = append(all, w.leaves(append(slices.Clone(path), strings.Fields(line)[0])...)...)
		}
	}
	if all == nil {
		return [][]string{path}
	}
	return all
}

func TestNoCommandActsHereWhenItsServerIsAway(t *testing.T) {
	p := newPair(t)
	p.sshd.Cut(true)
	// Each command is tried with these until its arguments fit.
	arguments := [][]string{
		{}, {"x"}, {"x", "y"}, {"1"}, {"x", "--file", "agents/dev/soul/AGENTS.md"}, {"x", "--name", "y"}, {"x", "--text", "y"}, {"x", "--model", "y"}, {"x", "--for", "idle"},
		{"x", "--spawn", "dev"}, {"x", "y", "z"}, {"--all"},
	}
	commands := append(p.leaves(), []string{"mail", "inbox"}, []string{"okf", "harvest"}, []string{"--version"})
	if len(commands) < 80 {
		t.Fatalf("found only %v", commands)
	}
	for _, command := range commands {
		if slices.Contains([]string{"help", "server roster"}, strings.Join(command, " ")) {
			continue
		}
		var said string
		if !slices.ContainsFunc(arguments, func(args []string) bool {
			out, err := p.Run(p.repo, "oats", slices.Concat(command, args, []string{"--server", "box"})...)
			if err == nil {
				t.Fatalf("oats %v %v succeeded: %s", command, args, out)
			}
			said += err.Error()
			return strings.Contains(said, "[E_SSH]") || strings.Contains(said, "takes no --server") || strings.Contains(said, "built without the web app")
		}) {
			t.Errorf("oats %v neither tried the server nor was refused:\n%s", command, said)
		}
	}
	for _, args := range [][]string{{"status", "--server", ""}, {"mail", "inbox", "--server="}, {"status", "--server", "box", "--host", "h"}, {"status", "--server", "box", "--dir", "~/x"}} {
		p.refusal(events.CodeBadArgs, args...)
	}
	p.contains(p.refusal(events.CodeServerUnknown, "status", "--server", "bax").Remedy, "box")
	p.untouched()
}

func TestAnUnfitServerIsSentNothing(t *testing.T) {
	p := newPair(t)
	register := func(script string) {
		p.server.write("other oats", "#!/bin/sh\n"+script+"\n")
		p.oats("server", "add", "box", "--replace", "--ssh", "far", "--workspace", p.server.repo, "--oats", filepath.Join(p.server.Dir, "other oats"))
	}
	// This stands in for OATS for Node, and for releases from before --server.
	register(`[ "$1" = version ] || exit 1; echo '{"schemaVersion":1,"name":"@awebai/oats","version":"0.22.16","features":["retire-home"]}'`)
	p.contains(p.refusal(events.CodeRemoteIncompatible, onBox("spawn", "dev", "--task", "private")...).Message, "0.22.16", "bus-over-ssh")

	// This stands in for a release with fewer features. It keeps what it is sent.
	register(`echo 'oats-server/1 {"probe":{"name":"@awebai/oats","features":["bus-over-ssh"],"runtimes":["pi"],"sessionBackends":["pty"]}}'; cat >>"$HOME/sent"`)
	for lacks, args := range map[string][]string{
		"codex": {"spawn", "dev", "--runtime", "codex"}, "tmux": {"run", "x", "--backend", "tmux"}, "yolo": {"spawn", "dev", "--yolo"},
		"retire-home": {"retire", "x"}, "schedule": {"schedule", "list"}, "operations": {"okf", "harvest"}, "session-upload": {"session", "upload", "x", "--file", "agents/dev/soul/AGENTS.md"},
	} {
		p.contains(p.refusal(events.CodeRemoteIncompatible, onBox(args...)...).Message, "lacks "+lacks)
	}
	if sent := p.read(p.server.Home, "sent"); sent != "" {
		t.Errorf("it was sent %q", sent)
	}

	p.oats("server", "add", "box", "--replace", "--ssh", "far", "--workspace", p.server.repo)
	p.contains(p.refusal(events.CodeRemoteEnvelope, "server", "check", "box").Remedy, "--oats")

	register(`printf 'Welcome!\nno line end'; exec ` + shell.Join(program) + ` "$@"`)
	p.contains(p.remote("status"), "dev")
	p.oats("server", "add", "box", "--replace", "--ssh", "far", "--workspace", "/no/such/place", "--oats", "~/../bin/oats")
	p.contains(p.oats("server", "check", "box", "--json"), `"workspaceReachable":false`, `"error":{"code"`)

	p.sshd.Cut(false)
	p.server.write("sshd/known", "")
	p.until("an unknown host key is refused", func() bool {
		_, err := p.Run(p.repo, "oats", onBox("status")...)
		return err != nil && strings.Contains(err.Error(), "Host key verification failed")
	})
	p.untouched()
}

func TestCallsAtOnceShareOneLogin(t *testing.T) {
	p := newPair(t)
	p.in(p.repo, "sh", "-c", `for i in 1 2 3 4 5 6; do oats --server box spawn dev --no-launch & done; wait`)
	if count := len(p.server.instances()); count != 6 || p.sshd.Logins() > 3 { // On a slow machine a call stops waiting for its turn.
		t.Errorf("%d instances, by %d logins", count, p.sshd.Logins())
	}
}

func TestTheUsersOwnSharedConnectionIsUsed(t *testing.T) {
	p := newPair(t)
	short, err := os.MkdirTemp("/tmp", "oats") // A socket's path must be short.
	p.check(err)
	t.Cleanup(func() { os.RemoveAll(short) })
	p.write(p.sshd.Config, p.read(p.sshd.Config)+"Host *\nControlMaster auto\nControlPersist 10m\nControlPath "+short+"/s\n")
	p.in(".", "ssh", "far", "true")
	// From here on, no new login could succeed.
	p.check(os.Remove(filepath.Join(p.server.Dir, "sshd", "user")))
	p.contains(p.remote("status"), "dev")
}
