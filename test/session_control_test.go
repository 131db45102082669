package test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func TestOneControllerAndManyObservers(t *testing.T) {
	w := newWorld(t)
	w.answering()
	ann := w.attach("ann", 100, 30, "dev-1")
	ben := w.attach("ben", 60, 8, "--observe", w.oats("session", "ref", "dev-1"))
	ben.press("from an observer\r")
	w.shows(ben.output.String, "an observer cannot type")
	w.check(ben.resize(50, 6))
	ann.press("size\r")
	w.shows(ben.text, "size is 30 100")

	second := w.terminal("cat", 200, 24, "attach", "dev-1")
	w.ends(second, 1, "E_SESSION_CONTROLLED")
	for _, word := range []string{"ann@", "--observe", "--take"} {
		w.shows(second.text, word)
	}
	w.refuses([]string{"session", "input", "dev-1", "--text", "from a script"}, "E_SESSION_CONTROLLED", "ann@", "--take")

	cat := w.attach("cat", 90, 25, "dev-1", "--take")
	w.shows(ann.output.String, "observing dev-1, controlled by cat@")
	ann.press("from the former\r")
	w.shows(ann.output.String, "an observer cannot type")
	cat.press("size\r")
	w.shows(ann.text, "size is 25 90")

	w.oats("session", "input", "dev-1", "--take", "--text", "taken")
	w.shows(cat.output.String, "observing dev-1")
	w.heard("size\nsize\ntaken\n")
	w.launched(1)
	var changes []string
	w.until("each change is an event", func() bool {
		changes = nil
		for _, m := range w.history("--type", events.TypeSessionControl) {
			changed, _ := events.Data[events.ControlChanged](m)
			changes = append(changes, fmt.Sprintf("%.5v", changed.Controller))
		}
		return len(changes) == 3
	})
	if !strings.Contains(changes[0], "ann") || !strings.Contains(changes[1], "cat") || !strings.Contains(changes[2], "nil") {
		t.Errorf("the controllers were %v", changes)
	}
}

func TestViewersKeepTheirRolesAcrossDaemons(t *testing.T) {
	w := newWorld(t)
	w.answering()
	ann, ben := w.attach("ann", 80, 24, "dev-1"), w.attach("ben", 80, 24, "dev-1", "--observe")
	for i, restart := range []func(){func() { w.killDaemon() }, func() { w.oats("daemon", "stop") }} {
		restart()
		// A key that is on its way when a connection breaks may be lost, so one is pressed until it shows.
		word := fmt.Sprint("after-", i)
		w.until("both have reconnected", func() bool { ann.press(word + "\r"); return strings.Contains(ben.text(), "heard <"+word+">") })
		w.shows(ann.text, "heard <"+word+">")
		if who := w.controller(); who != "ann" {
			t.Fatalf("control went to %q", who)
		}
	}
	ben.press("x")
	w.shows(ben.output.String, "an observer cannot type")
	w.launched(1)

	// A viewer is of one execution, and does not follow to the next.
	w.oats("session", "restart", "dev-1")
	w.ends(ann, 0, "dev-1 exited on request")
}

func TestAVanishedControllersHoldLapses(t *testing.T) {
	w := newWorld(t)
	w.answering()
	ann := w.attach("ann", 80, 24, "dev-1")
	w.check(ann.cmd.Process.Kill())
	w.until("its hold has lapsed", func() bool { return w.controller() == "" })

	// So does that of one which goes while there is no daemon to notice.
	ben := w.attach("ben", 80, 24, "dev-1")
	w.check(ben.cmd.Process.Signal(syscall.SIGSTOP))
	w.killDaemon()
	w.until("that hold has lapsed", func() bool { return w.controller() == "" })
	w.attach("cat", 80, 24, "dev-1")
	w.check(ben.cmd.Process.Signal(syscall.SIGCONT))
	w.shows(ben.output.String, "observing dev-1, controlled by cat@")
}

func TestASlowViewerHoldsUpNobody(t *testing.T) {
	w := newWorld(t)
	w.answering()
	ann, slow := w.attach("ann", 80, 24, "dev-1"), w.attach("slow", 80, 24, "dev-1", "--observe")
	slow.reading.Lock()
	ann.press("flood\r")
	w.shows(ann.output.String, "flooded")
	slow.reading.Unlock()
	w.shows(slow.output.String, "flooded")
	var size int64
	for _, session := range entries(w.State + "/sessions") {
		for _, name := range entries(w.State + "/sessions/" + session) {
			if info, err := os.Stat(w.State + "/sessions/" + session + "/" + name); err == nil {
				size += info.Size()
			}
		}
	}
	if size > 4<<20+128<<10 {
		t.Errorf("8 MB of output left %d bytes on the disk", size)
	}
}

func TestTheFirstOfManyLinesIsStillReachable(t *testing.T) {
	w := newWorld(t)
	w.answering()
	ann := w.attach("ann", 100, 30, "dev-1")
	ann.press("count\r")
	w.shows(ann.output.String, "line 5000.")
	w.check(ann.resize(60, 10))
	w.hasSize(60, 10)
	ann.press(detachKey)
	w.ends(ann, 0, "Detached")
	w.killDaemon()

	var want strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&want, "line %d.\n", i+1)
	}
	// The notice in the corner is covered again after a moment.
	w.shows(w.attach("ann", 90, 20, "dev-1").text, "\ncount\n"+want.String())
}

func TestRunAttachesOnATerminalAndUndoesModesOnDetach(t *testing.T) {
	w := newWorld(t)
	const modes = `\033[?1049h\033[?1002h\033[?1006h\033[?2004h\033[>1u\033[>4;2m\033[?25l`
	w.write("bin/pi", "#!/bin/sh\nstty raw -echo\nprintf '"+modes+"set'\nexec cat >\"$HOME/heard\"\n")
	ann := w.terminal("ann", 80, 24, "run", "Try")
	w.shows(ann.text, "set")
	// A click, Shift-Enter, and a paste with the detach key in it all get through.
	keys := "\x1b[<0;3;4M\x1b[13;2u\x1b[200~a" + detachKey + "b\x1b[201~"
	ann.press(keys)
	w.heard(keys)
	ann.press("\x1b[92;5u")
	w.ends(ann, 0, "Detached from pi-try")

	again := w.terminal("ann", 80, 24, "session", "attach", "--home", w.inspect("pi-try").Home)
	w.shows(again.output.String, "detaches")
	restored := again.output.String()
	again.press(detachKey)
	w.ends(again, 0, "Detached")
	undone := strings.TrimPrefix(again.output.String(), restored)
	for mode, undo := range map[string]string{"?1049h": "?1049l", "?1002h": "?1002l", "?1006h": "?1006l", "?2004h": "?2004l", ">1u": "<1u", ">4;2m": ">4m", "?25l": "?25h"} {
		if !strings.Contains(restored, "\x1b["+mode) || !strings.Contains(undone, "\x1b["+undo) {
			t.Errorf("%s is not both restored in %q and undone in %q", mode, restored, undone)
		}
	}
	w.ends(w.terminal("ann", 80, 24, "run", "--detach", "Alone"), 0, "oats attach pi-alone")
}

// tmux is the terminal here, so that the picture is judged by an emulator that is not ours.
func TestAFullScreenProgramLooksTheSameAfterReattaching(t *testing.T) {
	w := newWorld(t)
	w.need("tmux", "vim")
	w.write("sample.go", "package sample\n\n// 日本語 and "+strings.Repeat("広", 70)+"\n"+strings.Repeat("func f() string { return \"text\" }\n", 80))
	w.write("bin/pi", "#!/bin/sh\necho before vim\nexec vim -u NONE -N -n -i NONE --cmd 'set number laststatus=2 encoding=utf-8' -c 'syntax on' '"+w.Dir+"/sample.go'\n")
	w.spawn()
	tmux := func(args ...string) string {
		return w.in(w.Dir, "tmux", slices.Concat([]string{"-u", "-f", "/dev/null", "-S", "viewer.sock"}, args)...)
	}
	look := func(session string) string {
		return tmux("capture-pane", "-p", "-e", "-t", session) + tmux("display", "-p", "-t", session, "#{cursor_x},#{cursor_y} #{alternate_on} #{keypad_cursor_flag}")
	}
	open := func(session string) {
		tmux("new-session", "-d", "-s", session, "-x", "91", "-y", "25", "-c", w.repo, "sh", "-c", "oats attach dev-1; echo over; sleep 600")
	}
	open("first")
	w.hasSize(91, 25)
	w.shows(func() string { return look("first") }, "sample")
	// Vim redraws all of it, so the first picture is its own and not a repaint.
	w.until("the notice has gone", func() bool { return !strings.Contains(look("first"), "detaches") })
	tmux("send-keys", "-t", "first", ":vsplit", "Enter", "C-l", "5Gwve")
	w.shows(func() string { return look("first") }, "-- VISUAL --")
	var first string
	w.until("the selection is drawn", func() bool { first = look("first"); return strings.HasSuffix(first, "11,7 1 1") })
	tmux("send-keys", "-t", "first", `C-\`)
	w.shows(func() string { return look("first") }, "over")
	if after := look("first"); !strings.Contains(after, "before vim") || !strings.HasSuffix(after, " 0 0") {
		t.Errorf("the detach left:\n%s", after)
	}
	open("second")
	if !eventually(func() bool { return look("second") == first }) {
		t.Fatalf("before:\n%s\nafter:\n%s", first, look("second"))
	}
}

// recorder is a display for a client that is no terminal.
type recorder struct{ lockedBuffer }

func (*recorder) Connected(events.Attached)    {}
func (r *recorder) Output(p []byte) error      { _, err := r.Write(p); return err }
func (r *recorder) Status(s events.ViewStatus) { _ = json.NewEncoder(r).Encode(s) }

func TestAClientOnThePortViewsAndIsRefusedByTheService(t *testing.T) {
	w := newWorld(t)
	w.answering()
	c, err := client.Connect(w.oats("bus", "url"))
	w.check(err)
	defer c.Close()
	target := events.SessionTarget{Reference: w.oats("session", "ref", "dev-1")}
	for mode, want := range map[events.ViewMode]string{events.ViewObserve: "E_SESSION_OBSERVING", events.ViewControl: "heard <control>"} {
		ctx, detach := context.WithCancel(t.Context())
		view, shown, done := c.NewView(target, events.Viewer{Name: "browser", Mode: mode}), &recorder{}, make(chan error)
		go func() { _, err := view.Run(ctx, shown); done <- err }()
		view.Type([]byte(mode + "\r"))
		w.shows(shown.String, want)
		detach()
		w.check(<-done)
	}
	w.heard("control\n")
}

func TestInputNeverAnswersADialog(t *testing.T) {
	w := newWorld(t)
	target := events.SessionTarget{Target: events.Target{Home: w.answering().Home}}
	signal := func(state events.SessionState) {
		_, err := client.Do(t.Context(), w.client(), events.SessionSignal, events.SignalRequest{SessionTarget: target, State: state})
		w.check(err)
	}
	signal(events.StateNeedsInput)
	w.killDaemon()
	w.refuses([]string{"session", "input", "dev-1", "--text", "yes"}, "E_SESSION_INPUT_FAILED", "needs-input")
	signal(events.StateIdle)
	w.oats("session", "input", "dev-1", "--text", "now")
	w.heard("now\n")
}

func TestRestartListsWhatIsStillInFlight(t *testing.T) {
	w := newWorld(t)
	w.withHooks(`"post-commit": "hook.sh"`, `touch "$HOME/begun"; until [ -e "$HOME/go" ]; do sleep 0.05; done`)
	w.oats("trust", "--all")
	w.commit(w.answering().Home+"/work", "Work")
	w.spawn()
	w.until("the hook runs", func() bool { return slices.Contains(entries(w.Home), "begun") })
	if other := answer[events.SessionStarted](w, "session", "restart", "dev-2"); len(other.InFlight)+len(other.Settled) > 0 {
		t.Errorf("another instance's restart minded %+v", other)
	}
	started := answer[events.SessionStarted](w, "session", "restart", "dev-1")
	if len(started.InFlight) != 1 || started.InFlight[0].Command != "post-commit" {
		t.Fatalf("in flight: %+v", started.InFlight)
	}
	w.write(w.Home+"/go", "")
	w.until("a restart finds nothing unsettled", func() bool {
		return len(answer[events.SessionStarted](w, "session", "restart", "dev-1").InFlight) == 0
	})
}

func TestARestartTakesOverASessionOfOATSForNode(t *testing.T) {
	w := newWorld(t)
	w.need("tmux")
	w.write("bin/pi", answeringStub)
	record, err := json.Marshal(object{
		"agent": "dev", "kind": "persistent", "instance": "dev-1", "repo": w.repo, "work": "checkout", "runtime": "pi", "launched": true, "yolo": true,
		"command": "touch from-the-file", "theirs": "kept", "tmux": events.TmuxTarget{Session: "pi-agents", Window: "dev-1", Socket: w.Dir + "/node.sock"},
	})
	w.check(err)
	w.write(w.home("dev-1")+"/instance.json", string(record))
	w.in(w.Dir, "tmux", "-f", "/dev/null", "-S", "node.sock", "new-session", "-d", "-s", "pi-agents", "-n", "dev-1", "-c", w.home("dev-1"), "sleep", "600")
	w.until("it shows as running", func() bool { return w.inspect("dev-1").Present })
	theirs := w.inspect("dev-1").PID
	w.refuses([]string{"session", "input", "dev-1", "--text", "early"}, "E_SESSION_UNAVAILABLE")
	w.refuses([]string{"session", "start", "dev-1"}, "E_SESSION_RUNNING")

	started := answer[events.SessionStarted](w, "session", "restart", "dev-1")
	w.oats("session", "input", "dev-1", "--text", "ours now")
	w.heard("ours now\n")
	if w.alive(theirs) || !strings.Contains(fmt.Sprint(started.Warnings), "without yolo") || !strings.Contains(w.read(w.home("dev-1"), "instance.json"), `"theirs": "kept"`) {
		t.Errorf("the restart gave %+v, and left %s", started, w.read(w.home("dev-1"), "instance.json"))
	}
}
