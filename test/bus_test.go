package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// background starts a program whose output goes to a file. The sandbox ends it.
func (w *world) background(name string, args ...string) (cmd *exec.Cmd, output func() string) {
	w.t.Helper()
	log, err := os.CreateTemp(w.Dir, "output")
	w.check(err)
	defer log.Close()
	cmd = w.Command(w.repo, name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	w.check(cmd.Start())
	w.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd, func() string { return w.read(log.Name()) }
}

func (w *world) shows(output func() string, text string) {
	w.t.Helper()
	if !eventually(func() bool { return strings.Contains(output(), text) }) {
		w.t.Fatalf("%q never came; the output is:\n%s", text, output())
	}
}

// commit makes a commit in a tree and returns its id.
func (w *world) commit(tree, message string) string {
	w.t.Helper()
	w.write(filepath.Join(tree, strings.ReplaceAll(message, " ", "-")), message)
	w.in(tree, "git", "add", "--", strings.ReplaceAll(message, " ", "-"))
	w.in(tree, "git", "commit", "-q", "-m", message)
	return w.in(tree, "git", "rev-parse", "HEAD")
}

// The commands come from docs/events.md, so that the page cannot go wrong unnoticed.
func TestStockClientSpawnsByTheDocs(t *testing.T) {
	w := newWorld(t)
	w.need("nats")
	block := regexp.MustCompile("(?s)## Spawn with a stock client.*?```sh\n(.*?)```").FindStringSubmatch(w.read("../docs/events.md"))
	observer := w.oats("bus", "url", "--observer")
	_, live := w.background("nats", "--server", observer, "sub", "oats.live.>")
	_, everything := w.background("nats", "--server", w.oats("bus", "url"), "sub", ">")
	w.until("both listen", func() bool {
		_, _ = w.Run(w.repo, "oats", "spawn", "nobody")
		return strings.Contains(live(), "oats.receipt") && strings.Contains(everything(), "oats.receipt")
	})

	out := w.in(w.repo, "sh", "-ec", block[1])
	if !strings.Contains(out, `"status":"succeeded"`) || !strings.Contains(out, `"instance":"dev-hello"`) {
		t.Fatalf("no receipt of success in:\n%s", out)
	}
	w.shows(live, "dev-hello.instance.spawned")
	w.in(w.repo, "sh", "-ec", block[1])
	if all := w.instances(); len(all) != 1 || !*all[0].Running {
		t.Fatalf("the same command twice made %+v", all)
	}

	w.Env = append(w.Env, "ANTHROPIC_API_KEY=dummy-secret")
	w.spawn("--purpose", "secret")
	w.shows(everything, "dev-secret.instance.spawned")
	if strings.Contains(everything()+live(), "dummy-secret") {
		t.Fatal("a client on the port saw a caller's environment")
	}

	host := answer[events.BusURL](w, "bus", "url").Host
	spawn := fmt.Sprintf(`{"specversion":"1.0","id":"sneak","source":"t","type":"oats.command.spawn","data":{"dir":%q,"soul":"dev"}}`, w.repo)
	if _, err := w.Run(w.repo, "nats", "--server", observer, "pub", host.Command("lifecycle", "spawn"), spawn); err == nil || !strings.Contains(err.Error(), "Permissions Violation") {
		t.Fatalf("an observer's publish ended with %v", err)
	}
	if n := len(w.instances()); n != 2 {
		t.Fatalf("there are %d instances", n)
	}
}

func TestIssuedURLOutlivesTheDaemonUntilRevoked(t *testing.T) {
	w := newWorld(t)
	url := w.oats("bus", "url")
	w.oats("daemon", "stop")
	if again := w.oats("bus", "url"); again != url {
		t.Fatalf("%s became %s", url, again)
	}
	c, err := client.Connect(url)
	w.check(err)
	defer c.Close()
	req := events.SpawnRequest{Place: events.Place{Dir: w.repo}, Soul: "dev"}
	for range 2 {
		spawned, err := client.Do(t.Context(), c, events.Spawn, req, client.WithID("from afar.>"))
		if w.check(err); spawned.Instance != "dev-1" {
			t.Fatalf("got %s", spawned.Instance)
		}
	}
	if _, err := client.Connect(regexp.MustCompile(`:[^:]*@`).ReplaceAllString(url, ":wrong@")); err == nil {
		t.Fatal("a wrong password was let in")
	}
	w.oats("bus", "url", "--revoke")
	if w.oats("bus", "url") == url {
		t.Fatal("the revoked URL was issued again")
	}
}

func TestBadCommandsGetAFailedReceipt(t *testing.T) {
	w := newWorld(t)
	c := w.client()
	for id, test := range map[string]struct {
		name, body string
		code       events.Code
	}{
		"no-source":     {"spawn", `{"specversion":"1.0","id":"no-source","type":"t"}`, events.CodeBadArgs},
		"unknown-field": {"spawn", `{"specversion":"1.0","id":"unknown-field","source":"t","type":"t","data":{"sole":"dev"}}`, events.CodeBadArgs},
		"relative-dir":  {"spawn", `{"specversion":"1.0","id":"relative-dir","source":"t","type":"t","data":{"dir":".","soul":"dev"}}`, events.CodeBadArgs},
		"unknown-name":  {"spwan", `{"specversion":"1.0","id":"unknown-name","source":"t","type":"t"}`, events.CodeUnknownCommand},
	} {
		_, err := c.JetStream().Publish(t.Context(), c.Host().Command("lifecycle", test.name), []byte(test.body))
		w.check(err)
		var receipt events.Receipt
		w.until(id+" has a receipt", func() bool { receipt, err = c.Receipt(t.Context(), id); return err == nil })
		if receipt.Status != events.Failed || receipt.Error.Code != test.code {
			t.Errorf("%s: %+v", id, receipt.Error)
		}
	}
	_, err := c.JetStream().Publish(t.Context(), c.Host().Command("lifecycle", "spawn"), []byte("not even JSON"))
	w.check(err)
	w.until("the garbage has one too", func() bool { return len(answer[struct{ Receipts []json.RawMessage }](w, "receipts").Receipts) == 5 })
}

func TestExampleIntegrationMissesNothingWhileDown(t *testing.T) {
	w := newWorld(t)
	react := filepath.Join(w.Bin, "react")
	w.check(build(react, "../examples/react"))
	first, output := w.background(react)
	w.spawn("--purpose", "one")
	w.shows(output, "dev-one started on pi")
	w.check(first.Process.Signal(syscall.SIGTERM))
	w.check(first.Wait())

	commit := w.commit(w.spawn("--purpose", "two").Home+"/work", "While down")
	w.oats("retire", "dev-two")
	w.oats("daemon", "stop")
	_, output = w.background(react)
	w.shows(output, "dev-two retired")
	want := fmt.Sprintf("dev-two started on pi\ndev-two committed %.8s \"While down\"\ndev-two retired; unsaved work: false\n", commit)
	if output() != want {
		t.Fatalf("the second run printed:\n%s", output())
	}
}

func TestEachServiceInItsOwnProcess(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": "hook.sh", "post-commit": "hook.sh", "retire": "hook.sh"`, "oats status >/dev/null && echo $OATS_EVENT >>\"$HOME/hooks\"")
	host, _ := w.background("oats", "daemon", "run", "--only", "bus")
	w.until("the bus is up", func() bool { return answer[events.DaemonStatus](w, "daemon", "status").Running })
	for _, service := range events.Services() {
		w.background("oats", "daemon", "run", "--only", service)
	}
	w.oats("trust", "--all")
	spawned := w.spawn()
	w.commit(spawned.Home+"/work", "Work")
	w.write(spawned.Home+"/work/note", "unsaved")
	w.in(spawned.Home, "env", "OATS_INSTANCE=dev-1", "OATS_INSTANCE_HOME="+spawned.Home, "oats", "retire", "--self")
	w.until("it is retired", func() bool { return len(w.history("--type", events.TypeRetired)) == 1 })

	retired, err := events.Data[events.Retired](w.history("--type", events.TypeRetired)[0])
	if w.check(err); w.read(retired.WorkRecovery.Path, "repo/note") != "unsaved" {
		t.Errorf("the note is not in %+v", retired.WorkRecovery)
	}
	if hooks := w.read(w.Home, "hooks"); hooks != "spawn\npost-commit\nretire\n" {
		t.Errorf("the hooks that ran: %q", hooks)
	}
	if pid := *answer[events.DaemonStatus](w, "daemon", "status").PID; pid != host.Process.Pid {
		t.Errorf("process %d took over from the bus", pid)
	}
	if _, err := w.Run(w.repo, "oats", "daemon", "run", "--only", "lifecycle"); err == nil || !strings.Contains(err.Error(), "running already") {
		t.Errorf("a second lifecycle service ended with %v", err)
	}
}

// withHooks gives every soul a capability whose hook.sh runs script. It is not approved yet.
func (w *world) withHooks(hooks, script string) {
	w.write("repo/oats-config.yaml", "capabilities: {additive: {test.hooks: {global: true}}}\n")
	w.write("repo/.agents/capabilities/owned/hooks/oats.json", `{"capability": "test.hooks", "version": "1.0.0", "description": "d", "hooks": {`+hooks+`}}`)
	w.write("repo/.agents/capabilities/owned/hooks/hook.sh", "#!/bin/sh\n"+script+"\n")
}

func TestLogsSayWhyACommandFailedAndCrashReportsAreBounded(t *testing.T) {
	w := newWorld(t)
	report := strings.Repeat("goroutine\n", 1<<17)
	w.write("state/daemon.stderr", report)
	w.refuses([]string{"spawn", "nobody"}, "nobody")
	if w.read(w.State, "daemon.stderr") != "" || w.read(w.State, "daemon.stderr.1") != report {
		t.Error("the large crash report was not put aside")
	}
	w.contains(w.read(w.State, "daemon.log"), `"status":"failed","code":"E_UNKNOWN_AGENT"`)
}
