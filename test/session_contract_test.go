package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"oats.example/oats/pkg/events"
)

// nativePane is a session as the backend's own clients have it.
type nativePane struct {
	read  func() (text string, exists bool)
	press func(keys string)
	close func()
}

func (w *world) tmuxPane(session events.SessionInfo) nativePane {
	// The socket's path may be too long for tmux, and its name is not.
	tmux := func(command string, args ...string) (string, bool) {
		out, err := w.Run(filepath.Dir(session.Tmux.Socket), "tmux",
			append([]string{"-u", "-S", filepath.Base(session.Tmux.Socket), command, "-t", "=" + session.Tmux.Session + ":" + session.Tmux.Window}, args...)...)
		return out, err == nil
	}
	return nativePane{
		read:  func() (string, bool) { return tmux("capture-pane", "-p") },
		press: func(keys string) { tmux("send-keys", "-l", keys) },
		close: func() { tmux("kill-window") },
	}
}

// backend is a world with the flags that spawn on one backend.
type backend struct {
	*world
	flags []string
	// pane is nil if the backend has none.
	pane func(events.SessionInfo) nativePane
}

func (b backend) start() events.SpawnResult { return b.answering(b.flags...) }

// TestBackendContract is what every backend must do.
func TestBackendContract(t *testing.T) {
	t.Parallel()
	backends := map[string]func(*world) backend{
		"pty": func(w *world) backend { return backend{world: w} },
		"tmux": func(w *world) backend {
			w.need("tmux")
			return backend{w, []string{"--backend", "tmux"}, w.tmuxPane}
		},
		"herdr stand-in": func(w *world) backend {
			w.standInForHerdr(w.Dir + "/herdr.sock")
			return backend{w, []string{"--backend", "herdr", "--herdr-socket", w.Dir + "/herdr.sock"}, w.herdrPane}
		},
		"real herdr": func(w *world) backend {
			if !w.Offer("herdr") {
				w.t.Skip("no real Herdr is installed, so only the stand-in is tested")
			}
			// Herdr's socket lies below this, and must have a short path.
			config, err := os.MkdirTemp("/tmp", "herdr")
			w.check(err)
			w.t.Cleanup(func() { _, _ = w.Close(), os.RemoveAll(config) })
			w.Env = append(w.Env, "XDG_CONFIG_HOME="+config)
			w.write(config+"/herdr/config.toml", "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n")
			return backend{w, []string{"--backend", "herdr"}, w.herdrPane}
		},
	}
	for name, setUp := range backends {
		for behaviour, test := range map[string]func(backend){
			"input is literal": inputIsLiteral, "input checks the occupant": inputChecksTheOccupant, "attach, resize and detach": attachResizeAndDetach,
			"the exit code is known": exitCodeIsKnown, "a new daemon adopts it": newDaemonAdoptsIt, "it launches once": launchesOnce,
			"odd paths work and no secret shows": oddPathsWorkAndNoSecretShows, "the pane is the session": paneIsTheSession,
		} {
			if name != "pty" || behaviour != "the pane is the session" {
				t.Run(name+"/"+behaviour, func(t *testing.T) { test(setUp(newWorld(t))) })
			}
		}
	}
}

func inputIsLiteral(b backend) {
	b.start()
	var want string
	for i, text := range []string{"--help", "Enter", "C-c", "!rm x", "/quit", "- one\n- two;\n\n\t$(three) #{four} 日本語", strings.Repeat("-", 4000)} {
		for range 2 {
			b.oats("session", "input", "dev-1", "--text="+text, "--request-id", fmt.Sprint("input-", i))
		}
		want += text + "\n"
	}
	b.heard(want)
	b.refuses([]string{"session", "input", "dev-1", "--text", "a\x1b[201~b"}, "U+001B")
	b.refuses([]string{"session", "input", "dev-1", "--text", strings.Repeat("-x", 2500)}, "E_SESSION_INPUT_FAILED", "would cut")

	// A program that asks for it gets one paste, however long, and one Enter.
	b.write("bin/pi", "#!/bin/sh\nstty raw -echo\nprintf '\\033[?2004hpaste now'\nexec cat >\"$HOME/heard\"\n")
	b.oats("session", "restart", "dev-1")
	b.shows(func() string { return b.oats("logs", "dev-1") }, "paste now")
	text := strings.Repeat(strings.Repeat("-", 8191)+"\n", 32)
	b.write("text", text)
	b.oats("session", "input", "dev-1", "--text-file", b.Dir+"/text")
	b.heard("\x1b[200~" + text + "\x1b[201~\r")
	b.write("text", text+"x")
	b.refuses([]string{"session", "input", "dev-1", "--text-file", b.Dir + "/text"}, "256 KiB")
}

func inputChecksTheOccupant(b backend) {
	b.start()
	b.oats("session", "input", "dev-1", "--text", "shell")
	b.until("a shell has the terminal", func() bool { return b.inspect("dev-1").Terminal.Occupant == events.OccupantShell })
	b.refuses([]string{"session", "input", "dev-1", "--text", "touch ran"}, "E_SESSION_INPUT_FAILED", "a shell")
	b.oats("session", "stop", "dev-1")
	b.refuses([]string{"session", "input", "dev-1", "--text", "late"}, "E_SESSION_INPUT_FAILED", "stopped")
	b.oats("session", "start", "dev-1")
	b.oats("session", "input", "dev-1", "--text", "next")
	b.heard("shell\nnext\n")
}

func attachResizeAndDetach(b backend) {
	b.start()
	ann := b.attach("ann", 100, 30, "dev-1")
	ann.press("size\r")
	b.shows(ann.text, "size is 30 100")
	b.check(ann.resize(70, 20))
	b.hasSize(70, 20)
	ann.press("size\r")
	b.shows(ann.text, "size is 20 70")
	ann.press("last\r" + detachKey)
	b.ends(ann, 0, "Detached from dev-1")
	if s := b.inspect("dev-1"); !s.Running || s.Terminal.Controller != nil || s.Terminal.Viewers != 0 || s.Terminal.Size.Rows != 20 {
		b.t.Fatalf("after the detach: %+v, %+v", s, s.Terminal)
	}
	b.shows(b.attach("ben", 100, 30, "dev-1").text, "heard <last>")
	b.launched(1)
}

func exitCodeIsKnown(b backend) {
	b.start()
	ann := b.attach("ann", 80, 24, "dev-1")
	ann.press("quit\r")
	b.ends(ann, 0, "dev-1 exited with code 7")
	b.until("the exit is announced", func() bool { return len(b.history("--type", events.TypeSessionExited)) == 1 })
	s := b.inspect("dev-1")
	if s.Present || s.State != events.StateStopped || *s.ExitCode != 7 {
		b.t.Fatalf("after the exit: %+v", s)
	}
	if b.pane != nil {
		b.until("its pane has closed", func() bool { _, exists := b.pane(s).read(); return !exists })
	}
}

func newDaemonAdoptsIt(b backend) {
	b.start()
	before := b.inspect("dev-1")
	b.killDaemon()
	if after := b.inspect("dev-1"); after.PID != before.PID || after.Reference != before.Reference || after.PaneID != before.PaneID {
		b.t.Fatalf("%+v became %+v", before, after)
	}
	b.oats("session", "input", before.Reference, "--text", "still here")
	b.heard("still here\n")

	b.oats("daemon", "stop")
	b.check(syscall.Kill(before.PID, syscall.SIGKILL))
	b.until("the exit in the gap is known", func() bool { return b.inspect("dev-1").Signal == "SIGKILL" })
	b.launched(1)
}

func launchesOnce(b backend) {
	b.write("bin/pi", answeringStub)
	b.spawn(append(b.flags, "--no-launch")...)
	b.refuses([]string{"session", "input", "dev-1", "--text", "early"}, "E_SESSION_NOT_RUNNING")
	outcomes := make([]error, 4)
	var starts sync.WaitGroup
	for i := range outcomes {
		starts.Go(func() { _, outcomes[i] = b.Run(b.repo, "oats", "session", "start", "dev-1") })
	}
	starts.Wait()
	if all := fmt.Sprint(outcomes); strings.Count(all, "<nil>") != 1 || strings.Count(all, "E_SESSION_RUNNING") != 3 {
		b.t.Fatalf("four starts ended with %s", all)
	}
	b.launched(1)
	first := b.inspect("dev-1")
	b.oats("session", "restart", "dev-1")
	b.launched(2)
	b.refuses([]string{"attach", first.Reference}, "E_SESSION_GONE")
	if second := b.inspect("dev-1"); b.alive(first.PID) || second.Backend != first.Backend || (second.PaneID != "") != (b.pane != nil) {
		b.t.Fatalf("%+v was followed by %+v", first, second)
	}
	b.oats("retire", "dev-1")
	if b.alive(b.launches()["dev-1"][1]) {
		b.t.Fatal("the harness outlived its retire")
	}
}

func oddPathsWorkAndNoSecretShows(b backend) {
	secret := "dummy-" + events.NewID()
	b.Env = append(b.Env, "ANTHROPIC_API_KEY="+secret)
	b.write("bin/pi", "#!/bin/sh\necho \"key of ${#ANTHROPIC_API_KEY} in $PWD.\"\nexec sleep 600\n")
	b.State += strings.Repeat("-long", 24)
	b.Env = b.Env.With(map[string]string{"OATS_HOME_DIR": b.State})
	b.repo, _ = b.Repo("it's C#Sharp #{x};", 1)
	b.oats("create", "dev")
	spawned := b.spawn(b.flags...)
	b.oats("session", "restart", "dev-1")
	b.shows(func() string { return b.oats("logs", "dev-1") }, fmt.Sprintf("key of %d in %s.", len(secret), spawned.Home))
	exposed, _ := filepath.Glob("/proc/*/cmdline")
	_ = filepath.WalkDir(b.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			exposed = append(exposed, path)
		}
		return nil
	})
	for _, path := range exposed {
		if strings.Contains(b.read(path), secret) {
			b.t.Errorf("the secret is in %s", path)
		}
	}
}

func paneIsTheSession(b backend) {
	spawned := b.start()
	b.spawn(b.flags...)
	session := b.inspect("dev-1")
	if record := b.read(spawned.Home, "instance.json"); session.Tmux != nil && !strings.Contains(record, session.Tmux.Session) ||
		session.Herdr != nil && !strings.Contains(record, session.TerminalID) {
		b.t.Errorf("instance.json does not name the pane of %+v", session)
	}
	pane, other := b.pane(session), b.pane(b.inspect("dev-2"))
	shown := func() string { text, _ := pane.read(); return text }
	b.shows(shown, "ready")
	b.oats("daemon", "stop")
	pane.press("native\r")
	b.shows(shown, "heard <native>")

	ann := b.attach("ann", 80, 24, "dev-1")
	ann.press("attached\r")
	b.shows(shown, "heard <attached>")
	if text, _ := other.read(); strings.Contains(text, "heard") {
		b.t.Errorf("another session's pane shows:\n%s", text)
	}
	// The holder hears the keys before the end of the pane, and so has refused them by then.
	pane.press("refused\r")
	pane.close()
	b.ends(ann, 0, "dev-1 exited")
	b.heard("native\nattached\n")
	if !b.inspect("dev-2").Running {
		b.t.Error("the other session ended too")
	}
}
