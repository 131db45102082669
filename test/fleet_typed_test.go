package test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oats.example/oats/pkg/events"
)

// withTool adds `oats tool echo`, which counts its runs, and the action `oats tool act`.
func (w *world) withTool() {
	const dir = "repo/.agents/capabilities/owned/tool/"
	w.write(dir+"oats.json", `{"capability": "acme.tool", "version": "1.0.0", "description": "d", "command": "tool",
		"commands": {"echo": "echo.sh", "act": "act.sh"}, "operations": {"act": {"command": "act", "context": "scope"}}}`)
	w.write(dir+"echo.sh", "#!/bin/sh\necho ran >>\"$HOME/runs\"\npwd\nprintf '<%s>' \"$@\" \"$CALLERS\"\ncat\necho complaint >&2\nexit \"${STATUS:-0}\"\n")
	w.write(dir+"act.sh", "#!/bin/sh\nprintf '<%s>' \"$@\" >\"$HOME/acted\"\necho '{\"schemaVersion\": 1, \"ok\": true, \"result\": {}}'\n")
	w.oats("use", "acme.tool")
	w.oats("trust", "--all")
}

func TestACapabilitysCommandsRunOnAnotherHost(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b", "--accept-commands")
	b.withTool()
	b.spawn()
	b.write("state/env", "STATUS=7\n")
	b.check(os.Chmod(filepath.Join(b.State, "env"), 0o600))
	a.Env = append(a.Env, "CALLERS=dummy-of-a")
	a.sees(b, true)
	for range 2 {
		var stdout, stderr bytes.Buffer
		cmd := a.Command(a.repo, "oats", "tool", "echo", "--host", "b", "--request-id=once", "it's $(a)", "-", "--", "--host", "db")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("input\x00\xff"), &stdout, &stderr
		if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 7 || stdout.String() != b.repo+"\n<--request-id=once><it's $(a)><-><--host><db><>input\x00\xff" || stderr.String() != "complaint\n" {
			t.Fatalf("%v, with %q and %q", cmd.ProcessState, &stdout, &stderr)
		}
	}
	if runs := b.read(b.Home, "runs"); runs != "ran\n" {
		t.Errorf("its runs: %q", runs)
	}
	a.contains(a.oats("receipts", "once", "--host", "b"), "once failed", "exit status 7: complaint")
	a.contains(a.in(a.repo, "sh", "-c", "oats --dir agents --host b tool echo; oats --host b tool echo --dir agents; true"), b.repo+"/agents\n<>"+b.repo+"\n<--dir><agents>")
	a.oats("mail", "send", "dev-1", "From afar", "--host", "b", "--request-id", "letter")
	a.contains(a.oats("mail", "inbox", "--host", "b", "--instance", "dev-1"), "From afar")
	a.contains(a.oats("--host", "b", "tool", "--help"), "acme.tool 1.0.0", "echo")
	a.refusal(events.CodeUnknownCommand, "tool", "ecko", "--host", "b")
	a.contains(a.oats("host", "list", "--host", "b", "--json"), `"name":"b","hub"`)

	b.line.Cut(true)
	a.sees(b, false)
	a.refusal(events.CodeHostOffline, "tasks", "list", "--host", "b")
	a.refusal(events.CodeHostOffline, "schedule", "tick", "--host", "b")
	a.contains(a.oats("tasks", "add", "For later", "--host", "b", "--queue"), "nothing has run yet")
	a.oats("tool", "act", "x", "--host", "b", "--queue", "--request-id", "act")
	b.line.Cut(false)
	b.untilSays("For later", "tasks", "list")
	b.until("the action has run", func() bool { return b.read(b.Home, "acted") == "<x><--json>" })
	a.sees(b, true)
	a.contains(a.oats("tool", "act", "x", "--host", "b", "--request-id", "act"), "Ran tool:act")
	if strings.Contains(a.oats("tasks", "list"), "For later") {
		t.Error("the task was added here")
	}
}

func TestACommandThatFailsOnAnotherHostHasAFailedReceiptAndKeepsItsOutputToItsCaller(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b", "--accept-commands")
	b.withTool()
	b.write("state/env", "STATUS=7\n")
	b.check(os.Chmod(filepath.Join(b.State, "env"), 0o600))
	a.sees(b, true)
	a.contains(a.in(a.repo, "sh", "-c", "oats tool echo private --host b --request-id first; echo status $?"), "<private>", "status 7")
	a.contains(a.oats("receipts", "--failed", "--host", "b"), "first", "exited with status 7")
	b.untilSays("exited with status 7", "events", "--type", events.TypeCommandFailed)
	if told := b.oats("events", "--json", "--type", events.TypeCommandFailed); strings.Contains(told, "complaint") || strings.Contains(told, "stdout") {
		t.Errorf("every host can read %s", told)
	}
	b.write("state/env", "STATUS=0\n")
	b.check(os.Chmod(filepath.Join(b.State, "env"), 0o600))
	a.contains(a.oats("replay", "first", "--host", "b"), "<private>", "exit status 0")
	a.contains(a.oats("receipts", "first", "--host", "b"), "failed, replayed")
}

func TestACapabilityIsHandedItsOwnHostFlag(t *testing.T) {
	w := newWorld(t)
	w.oats("init")
	w.withTool()
	w.contains(w.oats("tool", "echo", "x", "--", "--host", "db", "--server=pg"), "\n<x><--host><db><--server=pg><>")
	w.contains(w.oats("tool", "echo", "--", "--", "--host"), "\n<--><--host><>")
	w.contains(w.oats("tool", "echo", "--", "-x"), "\n<--><-x><>")
	w.contains(w.oats("tool", "act", "--", "--host", "db", "--json"), `"ok":true`)
	w.contains(w.read(w.Home, "acted"), "<--host><db><--json>")
	for _, flags := range [][]string{{"--host", "db"}, {"--host", "db.example.com"}, {"--host"}, {"--host="}, {"--server", "pg"}, {"--server", "http://pg:1"}, {"--host=a", "--server=b"}} {
		w.refuses(append([]string{"tool", "echo"}, flags...), "put -- directly before it")
	}
}

func TestACapabilitysCommandWorksFromTheDirThatPrecedesIt(t *testing.T) {
	w := newWorld(t)
	w.oats("init")
	w.withTool()
	w.contains(w.oats("--dir", "agents", "tool", "echo"), w.repo+"/agents\n<>")
	w.contains(w.oats("tool", "echo", "--dir", "agents"), w.repo+"\n<--dir><agents>")
}

func TestADamagedListOfServersDoesNotHideTheOtherMachines(t *testing.T) {
	w := newWorld(t)
	w.spawn("--no-launch")
	w.write("state/servers.json", "{")
	w.contains(w.oats("status", "--all"), "servers.json", "dev-1")
	w.contains(w.oats("status", "--all", "--json"), `"problems":[{"code":"E_SERVERS_UNREADABLE"`, "dev-1")
}
