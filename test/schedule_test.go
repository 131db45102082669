package test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// never is a cron line whose slots no test meets.
const never = "0 7 29 2 *"

func (w *world) runs(noun, id string) []events.Run {
	w.t.Helper()
	return answer[events.RunHistory](w, noun, "history", id).Runs
}

// awaitRun waits until the newest run has an outcome, and returns it.
func (w *world) awaitRun(noun, id string, want events.Outcome) (run events.Run) {
	w.t.Helper()
	w.until(id+" is "+string(want), func() bool {
		if runs := w.runs(noun, id); len(runs) > 0 {
			run = runs[0]
		}
		return run.Outcome == want
	})
	return run
}

func TestAJobFiresOnTheRealClock(t *testing.T) {
	w := newWorld(t)
	slot := answer[events.JobResult](w, "schedule", "add", "soon", "--cron", "* * * * *", "--spawn", "dev", "--task", "Work.").Schedule.NextRun
	// Nothing but the clock may wake the daemon, and the slot can be a whole minute away.
	launched := func() bool { return w.read(w.Home, "launches") != "" }
	eventually(launched)
	w.until("it has fired", launched)
	if got, want := w.read(w.Home, "launches"), "dev-soon-"+slot.Format("200601021504")+"\n"; got != want {
		t.Fatalf("launched %q, not %q", got, want)
	}
}

func TestAScheduledOperationFindsItsProviderWhenItRuns(t *testing.T) {
	w := newWorld(t)
	w.withMemory()
	home := w.spawn().Home
	w.oats("schedule", "add", "harvest", "--cron", "* * * * *", "--operation", "knowledge:harvest", "--instance", home, "--disabled")
	if saved := w.read(w.repo, "oats-schedules.json"); strings.Contains(saved, "memory") {
		t.Errorf("the job names its provider: %s", saved)
	}
	w.in(home, "oats", "memory", "note", "A fact")
	w.oats("schedule", "enable", "harvest")
	w.oats("schedule", "tick")
	w.awaitRun("schedule", "harvest", events.RunEnded)
	if kept := w.read(w.repo, "agents/dev/soul/MEMORY.md"); kept != "- A fact\n" {
		t.Errorf("the soul has %q", kept)
	}
}

// withProvider makes a script the harvest of a knowledge provider, and returns the home of an instance that has it.
func (w *world) withProvider(script string) string {
	const dir = "repo/.agents/capabilities/owned/acme.notes/"
	w.write(dir+"oats.json", `{"capability": "acme.notes", "version": "1.0.0", "description": "Notes.", "layer": "knowledge",
		"command": "notes", "commands": {"harvest": "harvest.sh", "other": "harvest.sh other"}, "operations": {"harvest": {"command": "harvest"}}}`)
	w.write(dir+"harvest.sh", "#!/bin/sh\n"+script)
	w.oats("init", "--raw")
	w.oats("use", "acme.notes", "--global")
	w.oats("trust", "--all")
	return w.spawn("--purpose", "source").Home
}

func TestAnUnconfirmedRunBlocksOnlyItsJobUntilItIsReconciled(t *testing.T) {
	w := newWorld(t)
	home := w.withProvider(`echo '{"schemaVersion":1,"ok":true,"result":{"instance":"dev-harvester"}}'; exit 3`)
	w.oats("schedule", "host", "limit", "1")
	w.oats("schedule", "add", "harvest", "--cron", never, "--operation", "knowledge:harvest", "--instance", home)
	w.oats("schedule", "add", "other", "--cron", never, "--command", "oats recover list")
	if run := answer[events.JobResult](w, "schedule", "run", "harvest").Run; run.Outcome != events.RunUnknown || run.Instance != "dev-harvester" {
		t.Fatalf("the run is %+v", run)
	}
	w.oats("daemon", "stop")
	if _, err := w.Run(w.repo, "oats", "schedule", "run", "harvest"); err == nil || !strings.Contains(err.Error(), "E_SCHEDULE_UNRESOLVED") {
		t.Fatalf("it ran again: %v", err)
	}
	w.oats("schedule", "run", "other")
	reconcile := func(want string, flags ...string) {
		t.Helper()
		if got := answer[events.JobResult](w, append([]string{"schedule", "reconcile", "harvest"}, flags...)...); got.Reconciled != want {
			t.Fatalf("reconciled as %q, not %q", got.Reconciled, want)
		}
	}
	reconcile("unknown")
	reconcile("cleared", "--clear")
	reconcile("nothing to reconcile")
	answer[events.JobResult](w, "schedule", "run", "harvest")
	w.spawn("--purpose", "harvester")
	reconcile("adopted")
	w.awaitRun("schedule", "harvest", events.RunActive)
	w.oats("retire", "dev-harvester")
	w.awaitRun("schedule", "harvest", events.RunEnded)
}

func TestACommandThatACrashCutsOffIsUnknownAndNotRunAgain(t *testing.T) {
	w := newWorld(t)
	w.withProvider(`echo ran >>"$HOME/ran"; exec sleep 600`)
	w.oats("trigger", "add", "slow", "--on", "soul.created", "--command", "oats notes other")
	w.oats("create", "another")
	w.until("it runs", func() bool { return w.read(w.Home, "ran") != "" })
	w.check(syscall.Kill(*answer[events.DaemonStatus](w, "daemon", "status").PID, syscall.SIGKILL))
	run := w.awaitRun("trigger", "slow", events.RunUnknown)
	w.until("it has its receipt", func() bool {
		receipt, _ := w.Run(w.repo, "oats", "receipts", run.ID, "--json")
		return strings.Contains(receipt, `"status":"unconfirmed"`)
	})
	if ran := w.read(w.Home, "ran"); ran != "ran\n" || len(w.runs("trigger", "slow")) != 1 {
		t.Errorf("it %s", ran)
	}
}

func TestAWebhookIsSignedRetriedAndReplayable(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	var last http.Header
	var body []byte
	statuses := []int{503, 401, 200}
	server := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		last = req.Header
		body, _ = io.ReadAll(req.Body)
		res.WriteHeader(statuses[0])
		statuses = statuses[1:]
	}))
	defer server.Close()
	w.oats("trigger", "add", "hook", "--on", "instance.spawned", "--webhook", "env:HOOK")
	w.check(files.Write(filepath.Join(w.State, "env"), []byte("HOOK="+server.URL+"/dummy-token\n"), 0o600))
	name := w.spawn().Instance
	run := w.awaitRun("trigger", "hook", events.RunFailed)
	w.until("the failure has its receipt", func() bool { return strings.Contains(w.oats("receipts", "--failed"), "401") })
	w.oats("replay", run.ID)
	w.awaitRun("trigger", "hook", events.RunDelivered)

	secret := w.oats("trigger", "secret", "hook")
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	w.check(err)
	mu.Lock()
	defer mu.Unlock()
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(last.Get("webhook-id") + "." + last.Get("webhook-timestamp") + "." + string(body)))
	if m, err := events.Decode(body); err != nil || m.Subject() != name || last.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		t.Errorf("got %s with %v", body, last)
	}
	log, _ := os.ReadFile(filepath.Join(w.State, "daemon.log"))
	if all := w.oats("receipts", "--json") + w.oats("events", "--json") + w.read(w.repo, "oats-schedules.json") + string(log); strings.Contains(all, "dummy-token") || strings.Contains(all, secret) {
		t.Errorf("a secret got out: %s", all)
	}
}

func TestACrashAtAnyPointOfARunLaunchesAtMostOnce(t *testing.T) {
	for point, want := range map[string]events.Outcome{
		"spawn: after make home": events.RunFailed, "spawn: after launch": events.RunActive,
		"fire: before receipt": events.RunActive, "job-run: before receipt": events.RunActive,
	} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t)
			w.oats("schedule", "add", "a", "--cron", never, "--spawn", "dev", "--task", "Work.")
			w.oats("daemon", "stop")
			daemon := w.Command(w.repo, "oats", "daemon", "run")
			daemon.Env = w.Env.With(map[string]string{"OATS_CRASH_AT": point})
			w.check(daemon.Start())
			w.until("it serves", func() bool { return answer[events.DaemonStatus](w, "daemon", "status").Running })
			w.oats("schedule", "run", "a", "--json")
			if daemon.Wait() == nil {
				t.Fatal("it did not crash")
			}
			run := w.awaitRun("schedule", "a", want)
			if runs, fired, instances := w.runs("schedule", "a"), w.history("--type", "schedule.fired"), w.instances(); len(runs) != 1 || len(fired) != 1 ||
				len(instances) > 1 || (len(instances) == 1) != run.Launched {
				t.Fatalf("%d events and %d instances for %+v", len(fired), len(instances), runs)
			}
		})
	}
}
