package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// workingStub notes its launch and its process id, and at once has unsaved work.
const workingStub = "#!/bin/sh\necho \"$OATS_INSTANCE $$\" >>\"$HOME/launches\"\necho \"$OATS_INSTANCE\" >work/agent-note\nexec sleep 600\n"

// effectHook has an effect at spawn that only its retire hook takes back.
const effectHook = `mkdir -p "$HOME/effects"
if [ $OATS_EVENT = retire ]; then rm -f "$HOME/effects/$OATS_INSTANCE"; else touch "$HOME/effects/$OATS_INSTANCE"; [ "$OATS_TASK" != fail ]; fi`

// newFragileWorld is a world in which every step of a spawn has an effect to lose track of.
func newFragileWorld(t *testing.T) *world {
	w := newWorld(t)
	w.withHooks(`"spawn": {"command": "hook.sh", "required": true}, "retire": "hook.sh"`, effectHook)
	w.write("repo/oats-config.yaml", w.read(w.repo, "oats-config.yaml")+"work-modes: {worktree: {setup: setup.sh}}\n")
	w.write("repo/setup.sh", "touch generated\n")
	w.write("bin/pi", workingStub)
	w.oats("trust", "--all")
	return w
}

func (w *world) home(name string) string { return filepath.Join(w.repo, "agents/dev/instances", name) }

func entries(dir string) (names []string) {
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

// launches maps each instance to the process ids of its harnesses so far.
func (w *world) launches() map[string][]int {
	all := map[string][]int{}
	for line := range strings.Lines(w.read(w.Home, "launches")) {
		var name string
		var pid int
		_, _ = fmt.Sscan(line, &name, &pid)
		all[name] = append(all[name], pid)
	}
	return all
}

func (w *world) alive(pid int) bool {
	stat := w.read(fmt.Sprint("/proc/", pid), "stat")
	// A zombie is dead, and so is a process of someone else's that has been given the id.
	return syscall.Kill(pid, 0) == nil && (stat == "" || !strings.Contains(stat, ") Z ") && strings.Contains(w.read(fmt.Sprint("/proc/", pid), "environ"), w.Dir))
}

// checkSound holds everything that exists against the instances that should.
func (w *world) checkSound(want []string) {
	w.t.Helper()
	want = slices.Sorted(slices.Values(want))
	same := func(what string, got []string) {
		w.t.Helper()
		if slices.Sort(got); !slices.Equal(got, want) {
			w.t.Fatalf("%s: %v, but the instances should be %v", what, got, want)
		}
	}
	w.until("every agent is at work", func() bool {
		return !slices.ContainsFunc(want, func(name string) bool { return w.read(w.home(name), "work/agent-note") == "" })
	})
	var running, living, trees []string
	for _, instance := range w.instances() {
		if *instance.Running && instance.Problem == "" && instance.Busy == "" {
			running = append(running, instance.Instance.Instance)
		}
	}
	for name, pids := range w.launches() {
		if len(pids) > 1 {
			w.t.Fatalf("%s was launched %d times", name, len(pids))
		} else if env := w.read(fmt.Sprint("/proc/", pids[0]), "environ"); w.alive(pids[0]) && (runtime.GOOS != "linux" || strings.Contains(env, "="+name+"\x00")) {
			living = append(living, name)
		}
	}
	for _, entry := range entries(filepath.Join(w.repo, ".git/worktrees")) {
		trees = append(trees, filepath.Base(strings.TrimSuffix(w.read(w.repo, ".git/worktrees", entry, "gitdir"), "/work/.git\n")))
	}
	same("running", running)
	same("harness processes", living)
	same("worktree entries", trees)
	same("homes", entries(w.home("")))
	same("hook effects", entries(filepath.Join(w.Home, "effects")))
	for _, dir := range []string{"instances", "sessions"} {
		if n := len(entries(filepath.Join(w.State, dir))); n != len(want) {
			w.t.Fatalf("the state directory has %d %s for %v", n, dir, want)
		}
	}
	leftovers, _ := filepath.Glob(filepath.Join(w.repo, ".git/oats-*"))
	if journals := entries(filepath.Join(w.State, "journal/lifecycle")); len(journals)+len(leftovers) > 0 {
		w.t.Fatalf("left over: %v %v", journals, leftovers)
	}
	if problems := answer[events.DoctorResult](w, "doctor").Problems; len(problems) > 0 {
		w.t.Fatalf("doctor finds %+v", problems)
	}
}

// attempt runs a command under a request id and returns its receipt, which must agree with what the CLI said.
func (w *world) attempt(id string, args ...string) (events.Receipt, error) {
	_, failure := w.Run(w.repo, "oats", append(args, "--request-id", id, "--json")...)
	out, err := w.Run(w.repo, "oats", "receipts", id, "--json")
	var envelope struct {
		Result struct{ Receipts []events.Receipt }
	}
	if err != nil || json.Unmarshal([]byte(out), &envelope) != nil {
		return events.Receipt{}, fmt.Errorf("%s has no receipt (%w); the CLI ended with %w", id, err, failure)
	}
	receipt := envelope.Result.Receipts[0]
	if (failure == nil) != (receipt.Status == events.Succeeded) || receipt.Status == events.Unconfirmed {
		return receipt, fmt.Errorf("the receipt is %+v (%w), and the CLI ended with %w", receipt, receipt.Err(), failure)
	}
	return receipt, nil
}

// checkUndone fails if a spawn that is said to be undone has launched, or left its branch.
func (w *world) checkUndone(name string) {
	w.t.Helper()
	if branch := w.in(w.repo, "git", "for-each-ref", "refs/heads/agents/"+name); branch != "" || w.launches()[name] != nil {
		w.t.Fatalf("%s is undone, but has the branch %q and the launches %v", name, branch, w.launches()[name])
	}
}

// leaveWork gives an instance a commit on no branch, a staged file and a note, each with its name in it.
func (w *world) leaveWork(name string) {
	w.in(w.home(name)+"/work", "sh", "-ec", `git checkout -q --detach; echo $0 >committed; git add committed; git commit -qm "$0"
		echo $0 >staged; git add staged; echo $0 >../note`, name)
}

func (w *world) checkSaved(name string, receipt events.Receipt) {
	w.t.Helper()
	var result events.RetireResult
	if receipt.Status != events.Succeeded || json.Unmarshal(receipt.Result, &result) != nil || result.WorkRecovery == nil {
		w.t.Fatalf("the retire of %s: %v %s", name, receipt.Err(), receipt.Result)
	}
	saved := result.WorkRecovery.Path
	got := w.in(saved+"/repo", "git", "show", "HEAD:committed", ":staged") + "\n" + w.read(saved, "home/note") + w.read(saved, "repo/agent-note")
	if got != strings.Repeat(name+"\n", 4) {
		w.t.Fatalf("the recovery of %s holds %q", name, got)
	}
}

// checkAnnouncedOnce fails on a second receipt for a command, or a second event of a type for an instance.
func (w *world) checkAnnouncedOnce(spawned, retired int) {
	w.t.Helper()
	seen, count := map[string]bool{}, map[string]int{}
	once := func(key string) {
		if seen[key] {
			w.t.Fatalf("there are two of %s", key)
		}
		seen[key] = true
	}
	for _, receipt := range answer[struct{ Receipts []events.Receipt }](w, "receipts").Receipts {
		once(receipt.ID)
	}
	for _, m := range w.history() {
		if count[m.Type()]++; m.Type() != events.TypeSessionState && m.Type() != events.TypeCommandFailed {
			once(m.Type() + " " + m.Subject())
		}
	}
	if count[events.TypeSpawned] != spawned || count[events.TypeRetired] != retired || count[events.TypeSessionExited] != retired {
		w.t.Fatalf("for %d spawns and %d retires the events are %v", spawned, retired, count)
	}
}

// atEachBoundary runs try once undisturbed, to learn the boundaries of command,
// and then once for each with a daemon that kills itself there.
func (w *world) atEachBoundary(command string, prepare, try func(id string)) {
	round := func(id, boundary string) (output string) {
		prepare(id)
		w.oats("daemon", "stop")
		daemon, log := w.background("env", "OATS_CRASH_AT="+boundary, "oats", "daemon", "run")
		w.shows(log, `"started"`)
		w.until("the daemon listens", func() bool { status, _ := client.DaemonStatus(w.State); return status.Running })
		if try(id); boundary == "" {
			w.oats("daemon", "stop")
		} else if status := answer[events.DaemonStatus](w, "daemon", "status"); *status.PID == daemon.Process.Pid {
			w.t.Fatalf("the daemon did not die %s", boundary)
		}
		return log()
	}
	var boundaries []string
	for line := range strings.Lines(round("calm", "")) {
		if strings.HasPrefix(line, command+": ") {
			boundaries = append(boundaries, strings.TrimSpace(line))
		}
	}
	if len(boundaries) < 16 {
		w.t.Fatalf("only these boundaries: %v", boundaries)
	}
	for i, boundary := range boundaries {
		w.t.Log(boundary)
		round(fmt.Sprint("n", i), boundary)
	}
}

func TestSpawnSurvivesAKillAtEveryStep(t *testing.T) {
	w := newFragileWorld(t)
	var live []string
	undone := 0
	w.atEachBoundary("spawn", func(string) {}, func(id string) {
		receipt, err := w.attempt(id, "spawn", "dev", "--purpose", id)
		if w.check(err); receipt.Status == events.Succeeded {
			live = append(live, "dev-"+id)
		} else {
			w.checkUndone("dev-" + id)
			undone++
		}
		w.checkSound(live)
	})
	if w.checkAnnouncedOnce(len(live), 0); undone == 0 || len(live) < 5 {
		t.Errorf("%d were finished and %d undone", len(live), undone)
	}
}

func TestRollbackSurvivesAKillAtEveryStep(t *testing.T) {
	w := newFragileWorld(t)
	w.atEachBoundary("spawn", func(string) {}, func(id string) {
		_, err := w.attempt(id, "spawn", "dev", "--purpose", id, "--task", "fail")
		w.check(err)
		w.checkUndone("dev-" + id)
		w.checkSound(nil)
	})
}

func TestRetireSurvivesAKillAtEveryStep(t *testing.T) {
	w := newFragileWorld(t)
	rounds := 0
	w.atEachBoundary("retire", func(id string) {
		w.spawn("--purpose", id)
		w.checkSound([]string{"dev-" + id})
		w.leaveWork("dev-" + id)
		rounds++
	}, func(id string) {
		receipt, err := w.attempt(id, "retire", "dev-"+id, "--delete-branch")
		w.check(err)
		w.checkSaved("dev-"+id, receipt)
		w.checkSound(nil)
	})
	w.checkAnnouncedOnce(rounds, rounds)
	if branches, saved := w.in(w.repo, "git", "for-each-ref", "refs/heads/agents"), entries(w.State+"/recoveries"); branches != "" || len(saved) != rounds {
		t.Errorf("after %d retires: branches %q, recoveries %v", rounds, branches, saved)
	}
}

// killDaemon reports whether there was one.
func (w *world) killDaemon() bool {
	status, err := client.DaemonStatus(w.State)
	return err == nil && status.Running && w.alive(*status.PID) && syscall.Kill(*status.PID, syscall.SIGKILL) == nil
}

func TestWorkDoneWhileTheDaemonIsDownIsSaved(t *testing.T) {
	w := newFragileWorld(t)
	w.spawn()
	w.checkSound([]string{"dev-1"})
	w.check(os.Remove(w.home("dev-1") + "/work/agent-note"))
	w.oats("daemon", "stop")
	daemon, log := w.background("env", "OATS_CRASH_AT=retire: before save and remove", "oats", "daemon", "run")
	w.shows(log, `"started"`)
	c := w.client()
	w.check(c.Send(t.Context(), events.Route(events.Retire), events.RetireRequest{Target: events.Target{Home: w.home("dev-1")}}, client.WithID("r")))
	_ = daemon.Wait()
	c.Close()
	w.write(w.home("dev-1")+"/work/late", "typed meanwhile")
	w.until("it is retired", func() bool { return len(w.history("--type", events.TypeRetired)) == 1 })
	if saved := entries(w.State + "/recoveries"); len(saved) != 1 || w.read(w.State, "recoveries", saved[0], "repo/late") != "typed meanwhile" {
		t.Fatalf("the recoveries are %v", saved)
	}
}

func TestCrashEndsHooksAndNeverRerunsThem(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"spawn": "hook.sh", "post-commit": "hook.sh"`, `[ -e "$HOME/hang-$OATS_EVENT" ] || exit 0
echo "$OATS_EVENT $$" >>"$HOME/launches"; exec sleep 600`)
	w.oats("trust", "--all")
	hangs := func(event string) (pid int) {
		w.until("the hook hangs", func() bool { return w.launches()[event] != nil })
		w.check(os.Remove(w.Home + "/hang-" + event))
		return w.launches()[event][0]
	}

	w.write(w.Home+"/hang-spawn", "")
	cli, output := w.background("oats", "spawn", "dev")
	hook := hangs("spawn")
	other := w.spawn("--purpose", "other") // One slow command holds up no other.
	w.killDaemon()
	if err := cli.Wait(); err == nil || !strings.Contains(output(), "E_INTERRUPTED") || w.alive(hook) {
		t.Fatalf("the hook lives: %v; the CLI said %s", w.alive(hook), output())
	}

	w.write(w.Home+"/hang-post-commit", "")
	w.commit(other.Home+"/work", "Work")
	hook = hangs("post-commit")
	w.killDaemon()
	var failed []events.Receipt
	w.until("both have receipts", func() bool {
		failed = answer[struct{ Receipts []events.Receipt }](w, "receipts", "--failed").Receipts
		return len(failed) == 2
	})
	if failed[0].Status != events.Unconfirmed || w.alive(hook) {
		t.Fatalf("the hook lives: %v; the receipt is %+v", w.alive(hook), failed[0])
	}
	if _, err := w.Run(w.repo, "oats", "replay", failed[0].ID); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Fatalf("a replay without --force ended with %v", err)
	}
	w.oats("replay", failed[0].ID, "--force")
}

func TestKillingTheCLIHarmsNothing(t *testing.T) {
	w := newFragileWorld(t)
	w.write("repo/setup.sh", `touch "$HOME/begun"; until [ -e "$HOME/go" ]; do sleep 0.01; done`)
	w.oats("trust", "--all")
	cli, _ := w.background("oats", "spawn", "dev", "--request-id", "x")
	w.until("the spawn is under way", func() bool { return slices.Contains(entries(w.Home), "begun") })
	w.check(cli.Process.Kill())
	w.write(w.Home+"/go", "")
	w.spawn("--request-id", "x")
	w.checkSound([]string{"dev-1"})
}

func TestAnUndoneSpawnSavesWhatWasEditedMeanwhile(t *testing.T) {
	w := newFragileWorld(t)
	w.oats("daemon", "stop")
	daemon, log := w.background("env", "OATS_CRASH_AT=spawn: after run set-up script", "oats", "daemon", "run")
	w.shows(log, `"started"`)
	c := w.client()
	w.check(c.Send(t.Context(), events.Route(events.Spawn), events.SpawnRequest{Place: events.Place{Dir: w.repo}, Soul: "dev"}))
	_ = daemon.Wait()
	w.write(w.home("dev-1")+"/work/late", "typed meanwhile")
	w.until("it is undone", func() bool { return len(w.history("--type", events.TypeCommandFailed)) == 1 })
	if saved := entries(w.State + "/recoveries"); len(saved) != 1 || w.read(w.State, "recoveries", saved[0], "repo/late") != "typed meanwhile" {
		t.Fatalf("the recoveries are %v", saved)
	}
}

func TestForceGetsPastAStuckCheckout(t *testing.T) {
	w := newWorld(t)
	w.sh(w.repo, `echo '*.txt filter=stuck' >.git/info/attributes; git config filter.stuck.smudge 'touch "$HOME/stuck"; sleep 600'`)
	spawn, _ := w.background("oats", "spawn", "dev")
	w.until("it is stuck", func() bool { return slices.Contains(entries(w.Home), "stuck") })
	_, _ = w.Run(w.repo, "oats", "retire", "dev-1", "--force")
	if err := spawn.Wait(); err == nil || len(w.instances()) > 0 {
		t.Fatalf("the spawn ended with %v, and left %+v", err, w.instances())
	}
}
