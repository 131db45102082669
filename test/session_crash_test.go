package test

import (
	"fmt"
	"testing"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// crashing runs a command while a daemon kills itself at a boundary. It must succeed all the same.
func (w *world) crashing(boundary string, args ...string) {
	w.t.Helper()
	w.oats("daemon", "stop")
	daemon, _ := w.background("env", "OATS_CRASH_AT="+boundary, "oats", "daemon", "run")
	w.until("the daemon listens", func() bool { status, _ := client.DaemonStatus(w.State); return status.Running })
	if w.oats(args...); *answer[events.DaemonStatus](w, "daemon", "status").PID == daemon.Process.Pid {
		w.t.Fatalf("the daemon did not die %s", boundary)
	}
}

func TestSessionCommandsHappenOnceThroughACrash(t *testing.T) {
	w := newWorld(t)
	home := w.answering().Home
	launches := 1
	for _, boundary := range []string{"after check", "before stop session", "after stop session", "after launch", "before receipt", "after receipt"} {
		w.crashing("session-restart: "+boundary, "session", "restart", "dev-1")
		launches++
		if w.launched(launches); w.instances()[0].RestartCount != launches-1 {
			t.Fatalf("%s: %d restarts are counted", boundary, w.instances()[0].RestartCount)
		}
	}
	var heard string
	for _, boundary := range []string{"before type", "after type", "after receipt"} {
		w.crashing("input: "+boundary, "session", "input", "dev-1", "--text", boundary)
		heard += boundary + "\n"
	}
	w.oats("session", "input", "dev-1", "--text", "last")
	w.heard(heard + "last\n")

	w.write("note", "text")
	for _, boundary := range []string{"after receive", "after name", "before receipt"} {
		w.crashing("upload: "+boundary, "session", "upload", "dev-1", "--file", w.Dir+"/note")
	}
	if names := fmt.Sprint(entries(home + "/.oats-attachments")); names != "[note note-2 note-3]" {
		t.Errorf("three uploads left %s", names)
	}
	if w.crashing("session-stop: before stop session", "session", "stop", "dev-1"); w.inspect("dev-1").Running {
		t.Error("it still runs")
	}
}
