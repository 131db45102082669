package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (w *world) linuxOnly() {
	if runtime.GOOS != "linux" {
		w.t.Skip("only Linux lets a process keep hold of its orphans")
	}
}

func (w *world) pidsIn(file string, count int) (pids []int) {
	w.t.Helper()
	w.until(file+" is complete", func() bool { return len(strings.Fields(w.read(w.Home, file))) >= count })
	for word := range strings.FieldsSeq(w.read(w.Home, file)) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

func TestRetireEndsTheAgentsProcessesAndNoOthers(t *testing.T) {
	w := newWorld(t)
	w.linuxOnly()
	w.need("setsid")
	w.write("bin/pi", `#!/bin/sh
[ $OATS_INSTANCE = dev-child ] && exec sleep 600
sh -c 'trap "" HUP TERM; echo $$ >>"$HOME/pids"; while :; do sleep 1; done' &
setsid -f env -i HOME="$HOME" PATH="$PATH" sh -c 'echo $$ >>"$HOME/pids"; exec sleep 600'
until [ -e "$HOME/go" ]; do sleep 0.01; done
oats spawn dev --purpose child
echo $$ >>"$HOME/pids"
exec sleep 600
`)
	users, _ := w.background("sleep", "600")
	w.spawn()
	// The agent itself starts the next daemon, and through it another agent. Neither is its to take along.
	w.oats("daemon", "stop")
	w.write(w.Home+"/go", "")
	pids := w.pidsIn("pids", 3)
	daemon := *answer[events.DaemonStatus](w, "daemon", "status").PID
	w.oats("retire", "dev-1")
	if slices.ContainsFunc(pids, w.alive) {
		t.Errorf("one of %v lives", pids)
	}
	if all := w.instances(); !w.alive(users.Process.Pid) || !w.alive(daemon) || len(all) != 1 || !*all[0].Running {
		t.Errorf("the user's program lives: %v; the daemon: %v; instances: %+v", w.alive(users.Process.Pid), w.alive(daemon), all)
	}
}

func TestAgentsOutliveTheDaemon(t *testing.T) {
	w := newWorld(t)
	w.write("bin/pi", "#!/bin/sh\nuntil [ -e \"$HOME/end-$OATS_INSTANCE\" ]; do sleep 0.02; done\necho last words\nexit 7\n")
	stays, ends := w.spawn(), w.spawn()
	before := w.instances()
	w.killDaemon()
	commit := w.commit(stays.Home+"/work", "In the gap")
	w.write(w.Home+"/end-"+ends.Instance, "")
	w.until("it has ended", func() bool { return !w.alive(before[1].PID) })
	w.until("the gap is reported", func() bool {
		return len(w.announcedCommits()) > 0 && len(w.history("--type", events.TypeSessionExited)) > 0
	})

	// A newer CLI replaces the daemon, but not from inside a hook.
	newer := filepath.Join(w.Dir, "newer", "oats")
	w.check(build(newer, "../cmd/oats", "-tags", "crashpoints", "-ldflags", "-X oats.example/oats/internal/version.Version=99.0.0"))
	version := func() string { return *answer[events.DaemonStatus](w, "daemon", "status").Version }
	if w.in(w.repo, "env", "OATS_RUN=x", newer, "status"); version() == "99.0.0" {
		t.Error("a hook replaced the daemon")
	}
	w.until("the daemon is replaced", func() bool { w.in(w.repo, newer, "status"); return version() == "99.0.0" })

	after := w.instances()
	if after[0].PID != before[0].PID || *after[1].Running || *after[1].ExitCode != 7 || w.oats("logs", ends.Instance) != "last words" || version() != "99.0.0" {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
	if exits := w.history("--type", events.TypeSessionExited); len(exits) != 1 || !slices.Equal(w.announcedCommits(), []string{commit}) {
		t.Errorf("%d exits, and the commits %v", len(exits), w.announcedCommits())
	}
}

func (w *world) parentOf(pid int) int {
	stat := w.read(fmt.Sprint("/proc/", pid), "stat")
	parent, err := strconv.Atoi(strings.Fields(stat[strings.LastIndex(stat, ")"):])[2])
	w.check(err)
	return parent
}

func TestStateIsTrueAfterAReboot(t *testing.T) {
	w := newWorld(t)
	w.linuxOnly()
	w.write(w.spawn().Home+"/work/f", "kept")
	harness := w.instances()[0].PID
	holder := w.parentOf(harness)
	w.killDaemon()
	w.check(syscall.Kill(holder, syscall.SIGKILL))
	_ = syscall.Kill(harness, syscall.SIGKILL)
	w.until("all are gone", func() bool { return !w.alive(holder) && !w.alive(harness) })

	// The stored process ids now mean someone else, whom nothing may touch.
	users, _ := w.background("sleep", "600")
	record := filepath.Join(w.State, "sessions", entries(w.State + "/sessions")[0], "session.json")
	w.write(record, strings.Replace(w.read(record), `"state":`, fmt.Sprintf(`"pid":%d,"state":`, users.Process.Pid), 1))
	if now := w.instances()[0]; *now.Running || now.RuntimeState != events.StateStopped || now.ExitCode != nil || now.PID != 0 {
		t.Errorf("status says %+v", now)
	}
	if saved := answer[events.RetireResult](w, "retire", "dev-1").WorkRecovery; w.read(saved.Path, "repo/f") != "kept" || !w.alive(users.Process.Pid) {
		t.Errorf("saved %+v; the user's program lives: %v", saved, w.alive(users.Process.Pid))
	}
}

func TestEnvironmentComesFromTheCallerAndIsNeverStored(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": "hook.sh", "post-commit": "hook.sh"`, `echo "$ANTHROPIC_API_KEY" | tr a-z A-Z >"$HOME/hook-$OATS_EVENT"`)
	w.write("elsewhere/pi", "#!/bin/sh\nenv | tr a-z A-Z >\"$HOME/env.new\"; mv \"$HOME/env.new\" \"$HOME/env\"\nexec sleep 600\n")
	foreign := []string{"OATS_INSTANCE=other", "OATS_HOME=/other", "PI_AGENT_HOME=/other", "OATS_EVENT=other", "TMUX=other", "GIT_DIR=/other", "GIT_INDEX_FILE=/other"}
	w.in(w.repo, "env", slices.Concat(foreign, []string{"PATH=/other", "LEAK=other", w.Bin + "/oats", "trust", "--all"})...)
	w.in(w.repo, "env", slices.Concat(foreign, []string{
		"PATH=" + w.Dir + "/elsewhere:" + w.Env.Get("PATH"), "ANTHROPIC_API_KEY=dummy-secret", "GITHUB_TOKEN=dummy-secret", "oats", "spawn", "dev",
	})...)
	w.until("the harness has run", func() bool { return w.read(w.Home, "env") != "" })
	if env := w.read(w.Home, "env"); strings.Contains(env, "OTHER") || strings.Contains(env, "GITHUB_TOKEN") || !strings.Contains(env, "ANTHROPIC_API_KEY=DUMMY-SECRET") {
		t.Errorf("the harness got:\n%s", env)
	}
	w.killDaemon() // The session's environment outlives it, in the holder's memory.
	w.commit(w.home("dev-1")+"/work", "Work")
	w.until("the hook has the key", func() bool { w.oats("status"); return w.read(w.Home, "hook-post-commit") == "DUMMY-SECRET\n" })
	_, _ = w.Run(w.repo, "env", "ANTHROPIC_API_KEY=dummy-secret", "oats", "spawn", "nobody")

	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range commandLines {
		if strings.Contains(w.read(file), "dummy-secret") && strings.Contains(w.read(filepath.Dir(file), "environ"), w.Dir) {
			t.Errorf("the secret is in %q", w.read(file))
		}
	}
	w.check(filepath.WalkDir(w.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(w.read(path), "dummy-secret") {
			t.Errorf("the secret is in %s", path)
		}
		return nil
	}))
}

func TestUnattendedWorkUsesTheUsersEnvFile(t *testing.T) {
	w := newWorld(t)
	w.write("bin/pi", "#!/bin/sh\necho \"key=$ANTHROPIC_API_KEY.\"\nexec sleep 600\n")
	c, err := client.Connect(w.oats("bus", "url"))
	w.check(err)
	defer c.Close()
	w.write(w.State+"/env", "\ufeff# keys\r\nexport ANTHROPIC_API_KEY='dummy'\r\n")
	for _, want := range []string{"key=.", "key=dummy."} {
		spawned, err := client.Do(t.Context(), c, events.Spawn, events.SpawnRequest{Place: events.Place{Dir: w.repo}, Soul: "dev"})
		if w.check(err); (len(spawned.Warnings) == 1) != (want == "key=.") {
			t.Errorf("the warnings are %v", spawned.Warnings)
		}
		w.until("it prints "+want, func() bool { return w.oats("logs", spawned.Instance) == want })
		w.check(os.Chmod(w.State+"/env", 0o600))
	}
}

func TestOddAndLongPaths(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": "hook.sh", "retire": "hook.sh"`, `echo "$OATS_EVENT $(pwd -P)" >>"$HOME/ran"`)
	w.write("repo/oats-config.yaml", w.read(w.repo, "oats-config.yaml")+"work-modes: {worktree: {setup: setup.sh}}\nruntimes: {mine: {command: [./agent.sh]}}\n")
	w.write("repo/setup.sh", "#!/bin/sh\necho \"setup $(pwd -P)\" >>\"$HOME/ran\"\n")
	w.write("repo/agent.sh", "#!/bin/sh\noats status >/dev/null && echo \"agent $(pwd -P)\" >>\"$HOME/ran\"\nexec sleep 600\n")
	odd := filepath.Join(w.Dir, "it's my [dir] $x")
	w.in(w.Dir, "sh", "-ec", `mkdir "$0"; mv repo "$0/C#Sharp"; mv home "$0/home"; cp bin/oats "$0/oats"; rm bin/oats; ln -s "$0/oats" bin/oats`, odd)
	w.repo, w.Home, w.State = odd+"/C#Sharp", odd+"/home", filepath.Join(odd, strings.Repeat("s", 120))
	w.Env = w.Env.With(map[string]string{"HOME": w.Home, "OATS_HOME_DIR": w.State})
	w.oats("trust", "--all")
	home := w.spawn("--runtime", "mine").Home
	w.until("the agent has run", func() bool { return strings.Contains(w.read(w.Home, "ran"), "\nagent ") })
	w.write(home+"/work/f", "kept")
	saved := answer[events.RetireResult](w, "retire", "dev-1").WorkRecovery
	if want := fmt.Sprintf("setup %s/work\nspawn %[1]s\nagent %[1]s\nretire %[1]s\n", home); w.read(w.Home, "ran") != want || w.read(saved.Path, "repo/f") != "kept" {
		t.Errorf("what ran:\n%s", w.read(w.Home, "ran"))
	}
}

func TestLargeTasksArriveWhole(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": {"command": "hook.sh", "required": true}`, `cp "$OATS_TASK_FILE" hook-copy; test -n "$OATS_TASK"`)
	w.write("bin/claude", "#!/bin/sh\ncp \"$OATS_TASK_FILE\" copy.new; mv copy.new agent-copy\nexec sleep 600\n")
	w.oats("trust", "--all")
	for _, size := range []int{20 << 10, 200 << 10, events.MaxTask} {
		task := strings.Repeat("<é>\"", size/5)
		w.write("task", task)
		home := w.spawn("--runtime", "claude", "--task-file", w.Dir+"/task").Home
		w.until("the harness has it", func() bool { return w.read(home, "agent-copy") != "" })
		if w.read(home, "hook-copy") != task || !strings.HasSuffix(w.read(home, "agent-copy"), "\n"+task+"\n") {
			t.Errorf("a task of %d bytes did not arrive whole", size)
		}
	}
	w.write("task", strings.Repeat("x", events.MaxTask+1))
	if _, err := w.Run(w.repo, "oats", "spawn", "dev", "--task-file", w.Dir+"/task"); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a task past the limit ended with %v", err)
	}
}

func TestUnrulyHooks(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": "hook.sh"`, `case $OATS_TASK in
flood) yes | head -c 100000000 ;;
linger) sleep 600 & echo '{"brief":"It answered."}' ;;
esac`)
	w.oats("trust", "--all")
	if warnings := w.spawn("--task", "flood").Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "more than 16 MiB") {
		t.Errorf("the warnings are %v", warnings)
	}
	if spawned := w.spawn("--task", "linger"); len(spawned.Warnings) > 0 || !strings.Contains(w.read(spawned.Home, "TASK.md"), "It answered.") {
		t.Errorf("got %+v", spawned)
	}
}

// The home is laid out by hand, with the fields that OATS for Node writes.
func TestHomesOfOATSForNode(t *testing.T) {
	w := newWorld(t)
	w.need("tmux", "node")
	w.withHooks(`"retire": "hook.mjs retire"`, "")
	capability, server := w.repo+"/.agents/capabilities/owned/hooks", "tmux.sock"
	w.write(capability+"/hook.mjs", `import fs from "fs"; fs.writeFileSync(process.env.HOME + "/retired", process.env.OATS_META);`)
	w.oats("trust", "--all")
	tmux := func(args ...string) string {
		return w.in(w.Dir, "tmux", append([]string{"-f", "/dev/null", "-S", server}, args...)...)
	}
	tmux("new-session", "-d", "-s", "pi-agents", "-n", "hq", "sleep 600")
	for _, name := range []string{"dev-old", "dev-reused"} {
		w.in(w.repo, "git", "worktree", "add", "-q", "-b", "agents/"+name, w.home(name)+"/work")
		record, err := json.Marshal(map[string]any{
			"agent": "dev", "kind": "persistent", "instance": name, "home": w.home(name), "repo": w.repo, "work": "worktree", "branch": "agents/" + name,
			"runtime": "pi", "launched": true, "createdAt": "2026-01-02T03:04:05.678Z", "restartCount": 1,
			"tmux":           map[string]string{"session": "pi-agents", "window": name, "socket": filepath.Join(w.Dir, server)},
			"capabilityMeta": map[string]any{"test.hooks": map[string]string{"alias": name}},
			"capabilities":   []any{map[string]string{"id": "test.hooks", "origin": "owned:" + w.repo}},
			"capabilityRuntime": []any{map[string]any{"id": "test.hooks", "hooks": map[string]string{
				"retire": "node '" + capability + "/hook.mjs' retire; touch \"$HOME/from-the-file\"",
			}}},
		})
		w.check(err)
		w.write(w.home(name)+"/instance.json", string(record))
	}
	tmux("new-window", "-d", "-n", "dev-old", "-c", w.home("dev-old"), "sleep 600; exec sh")
	tmux("new-window", "-d", "-n", "dev-reused", "-c", w.Dir, "sleep 600") // The user's own, under the same name.
	w.write(w.home("dev-old")+"/work/f", "kept")

	w.until("status shows them", func() bool { all := w.instances(); return len(all) == 2 && *all[0].Running && !*all[1].Running })
	w.oats("diff", "dev-old")
	w.oats("retire", "dev-reused")
	result := answer[events.RetireResult](w, "retire", "dev-old")
	if !result.WorktreeRemoved || w.read(result.WorkRecovery.Path, "repo/f") != "kept" || w.read(w.Home, "retired") != `{"alias":"dev-old"}` {
		t.Errorf("got %+v; the hook saw %q", result, w.read(w.Home, "retired"))
	}
	w.until("only its window is gone", func() bool { return tmux("list-windows", "-F", "#W") == "hq\ndev-reused" })
	if slices.Contains(entries(w.Home), "from-the-file") {
		t.Error("a shell line from instance.json was run")
	}
}
