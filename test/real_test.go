package test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"oats.example/oats/internal/scripted"
	"oats.example/oats/pkg/events"
)

var harnesses = flag.String("harnesses", "", "the `folder` in which `make test-harness` installed the real harnesses")

// realWorld is a world whose soul dev runs a real harness against a scripted
// model. The name of a test that uses one must begin with TestReal.
type realWorld struct {
	*world
	runtime string
	model   *scripted.Model
}

func newRealWorld(t *testing.T, runtime string, script scripted.Script) *realWorld {
	t.Helper()
	if *harnesses == "" {
		t.Skip("`make test-harness` runs this")
	}
	w := &realWorld{world: newWorld(t), runtime: runtime, model: scripted.Start(script)}
	t.Cleanup(w.model.Close)
	w.check(w.model.Install(w.Sandbox, *harnesses))
	w.write("repo/agents/dev/soul/soul.yaml", "work: worktree\nruntime: "+runtime+"\n")
	if events.ConsentGrants(runtime) != "" {
		w.oats("trust", "--harness", runtime)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		timeline, _ := w.Run(w.repo, "oats", "events")
		t.Log(timeline[max(0, len(timeline)-2000):])
		for _, in := range w.instances() {
			screen, _ := w.Run(w.repo, "oats", "logs", in.Instance.Instance)
			t.Log(screen[max(0, len(screen)-2000):])
		}
	})
	return w
}

// onEach runs a test on every built-in harness, or on those named.
func onEach(t *testing.T, test func(*realWorld), runtimes ...string) {
	t.Parallel()
	if len(runtimes) == 0 {
		runtimes = events.Runtimes()
	}
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) { test(newRealWorld(t, runtime, scripted.Obey)) })
	}
}

// await waits for a state of an instance.
func (w *world) await(name, state string) events.SessionInfo {
	w.t.Helper()
	return answer[events.SessionInfo](w, "wait", name, "--for", state, "--timeout", patience.String())
}

// tell sends a message, and waits until it is taken in.
func (w *world) tell(name, text string, flags ...string) {
	w.t.Helper()
	w.oats(append(append([]string{"send", "--wait", "--timeout", patience.String()}, flags...), "--", name, text)...)
}

// lastAsked returns the conversation as the model last saw it.
func (w *realWorld) lastAsked() scripted.Request {
	w.t.Helper()
	all := w.model.Requests()
	if len(all) == 0 {
		w.t.Fatal("the model was never asked")
	}
	return all[len(all)-1]
}

// lastHeard returns the model's last request, outside its own words.
func (w *realWorld) lastHeard() string {
	w.t.Helper()
	r := w.lastAsked()
	return r.Text(scripted.User) + r.Text(scripted.Tool)
}

// hears waits until that has a text.
func (w *realWorld) hears(text string) {
	w.t.Helper()
	w.until("the model has heard "+text, func() bool { return strings.Contains(w.lastHeard(), text) })
}

// told checks how often the model's last request has a text, outside its own words.
func (w *realWorld) told(text string, times int) {
	w.t.Helper()
	if all := w.lastHeard(); strings.Count(all, text) != times {
		w.t.Fatalf("the model heard %.80q %d times, not %d, in:\n%s", text, strings.Count(all, text), times, all[max(0, len(all)-3000):])
	}
}

func TestRealHarnessesLiveAWholeLife(t *testing.T) {
	onEach(t, func(w *realWorld) {
		const name = "dev-life"
		w.write("repo/agents/dev/soul/AGENTS.md", "Think of walruses.\n")
		home := w.spawn("--purpose", "life", "--yolo", "--model", "mock/m2,m2", "--task", "MODEL run cd work && echo hello >greeting && git add . && git commit -qm Greet").Home
		first := w.await(name, "idle")
		if got := w.in(filepath.Join(home, "work"), "git", "log", "-1", "--format=%s"); got != "Greet" {
			w.t.Fatalf("it is idle, and its last commit is %q", got)
		}
		w.told("You are "+name, 1)
		for _, text := range []string{"Think of walruses.", "oats-config"} {
			if r := w.lastAsked(); !strings.Contains(r.Text(scripted.System)+r.Text(scripted.User), text) {
				w.t.Errorf("its instructions and skills lack %q", text)
			}
		}

		w.tell(name, "MODEL fail 400")
		if failed := w.await(name, "error"); !strings.Contains(failed.Reason, "scripted failure") {
			w.t.Errorf("the reason for the error is %q", failed.Reason)
		}
		w.tell(name, "Remember the albatross.\nMODEL say Noted.")
		w.await(name, "idle")

		// A harness may write its transcript a moment after it has said that it is idle.
		w.until("the reply is in the transcript", func() bool {
			return slices.ContainsFunc(strings.Split(w.read(first.Transcript), "\n"), func(line string) bool {
				return strings.Contains(line, `"assistant"`) && strings.Contains(line, `"Noted."`)
			})
		})
		w.check(syscall.Kill(-first.PID, syscall.SIGKILL))
		w.await(name, "stopped")
		w.oats("send", name, "What bird was that?")
		w.oats("resume", "--all")
		if again := w.await(name, "idle"); again.Conversation != first.Conversation || first.Conversation == "" {
			w.t.Errorf("it left the conversation %q for %q", first.Conversation, again.Conversation)
		}
		for _, text := range []string{"You are " + name, "Remember the albatross.", "What bird was that?"} {
			w.told(text, 1)
		}
		if model := w.lastAsked().Model; model != "m2" {
			w.t.Errorf("it resumed on the model %s", model)
		}

		w.oats("session", "stop", name)
		w.check(os.Remove(first.Transcript))
		w.refuses([]string{"session", "start", name}, "E_HISTORY_LOST", "--fresh")
		w.oats("session", "start", name, "--fresh")
		w.await(name, "idle")
		w.told("You are "+name, 1)
		w.told("albatross", 0)
		w.oats("retire", name)
		w.await(name, "retired")
	})
}

func TestRealHarnessesTakeEachMessageOnceAndAsText(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		texts := []string{"--help me", "Enter", "C-c", "!rm x", "/quit", "- one\n- two", strings.Repeat("-", 5000), "see @work", `C:\`, strings.Repeat("A long line of text.\n", 1000) + "end"}
		for i := range 50 {
			texts = append(texts, fmt.Sprintf("Message %d begins.\n\n  It is indented, ünïcödé and \"quoted\".\nLine four.\nMessage %[1]d ends.", i))
		}
		for _, text := range texts[:len(texts)-1] {
			w.oats("send", "--", name, text)
		}
		w.oats("send", name, texts[len(texts)-1], "--wait", "--timeout", "10m")
		w.await(name, "idle")
		rest := w.lastAsked().Text(scripted.User)
		for _, text := range texts {
			w.told("] "+text, 1)
			var found bool
			if _, rest, found = strings.Cut(rest, "] "+text); !found {
				w.t.Fatalf("%.40q came out of order", text)
			}
		}
		if taken := w.history("--type", "message.taken"); len(taken) != len(texts) {
			w.t.Errorf("%d of %d messages were reported as taken", len(taken), len(texts))
		}
	})
}

func TestRealBusyAgentsAreSteeredAndInterrupted(t *testing.T) {
	onEach(t, func(w *realWorld) {
		spawned := w.spawn("--yolo")
		name := spawned.Instance
		w.await(name, "idle")
		w.tell(name, "MODEL run touch begun; until test -e gate; do sleep 0.1; done")
		w.until("the command runs", func() bool { _, err := os.Stat(filepath.Join(spawned.Home, "begun")); return err == nil })
		w.oats("send", name, "The patient one.")
		w.held(name, "middle of a turn")
		w.oats("send", name, "The urgent one.", "--now")
		w.until("the first is submitted", func() bool { return len(w.history("--type", "message.submitted")) > 1 })
		w.write(filepath.Join(spawned.Home, "gate"), "")
		// Claude Code gives no signal when it runs a prompt that it took in during a turn.
		w.hears("The urgent one.")
		w.await(name, "idle")
		w.told("The patient one.", 1)
		w.told("The urgent one.", 1)

		w.tell(name, "MODEL hang")
		w.until("the model hangs", func() bool { return strings.Contains(w.lastAsked().Unanswered(), "MODEL hang") })
		w.oats("interrupt", name)
		w.await(name, "idle")
		w.tell(name, "MODEL say Back.")
		w.await(name, "idle")
		if turns := strings.Split(w.lastAsked().Text(scripted.User), "\n"); slices.ContainsFunc(turns, func(line string) bool { return strings.Count(line, "[oats ") > 1 }) {
			w.t.Error("the message joined the interrupted prompt")
		}
	})
}

func TestRealPiReportsAnErrorOnlyOnceItsRetriesEnd(t *testing.T) {
	onEach(t, func(w *realWorld) {
		settings := filepath.Join(w.Home, ".pi/agent/settings.json")
		w.write(settings, strings.Replace(w.read(settings), "{", `{"retry": {"maxRetries": 2, "baseDelayMs": 50}, `, 1))
		w.await(w.spawn("--task", "MODEL fail 500").Instance, "error")
		if asked := len(w.model.Requests()); asked != 3 {
			w.t.Errorf("the error showed after %d requests", asked)
		}
	}, events.RuntimePi)
}

func TestRealCompactionsAndResumesReachTheirHooks(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.journalCapability()
		spawned := w.spawn("--yolo")
		name := spawned.Instance
		w.tell(name, strings.Repeat("Something to forget. ", 200))
		w.tell(name, "Something to keep.")
		w.await(name, "idle")
		w.told("Read your notes", 0)
		w.oats("session", "input", name, "--text", "/compact")
		w.until("the hook has run", func() bool { return strings.Contains(w.read(spawned.Home, "journal"), "compacted") })
		// Claude Code offers its tools when it asks for a summary, so the script answers.
		summary := map[string]string{events.RuntimePi: scripted.Aside, events.RuntimeOMP: scripted.Aside, events.RuntimeClaude: "Done."}[w.runtime]
		if got := w.read(spawned.Home, "journal"); !strings.Contains(got, summary) {
			w.t.Errorf("the hook got %q", got)
		}
		w.until("its brief is taken", func() bool { return len(w.history("--type", "message.taken")) == 3 })
		w.await(name, "idle")
		w.told("Update your notes.", 1)
		w.oats("session", "restart", name)
		w.await(name, "idle")
		w.told("Read your notes (resumed).", 1)
	})
}

func TestRealAutomaticCompactionEndsIdle(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn().Instance
		w.tell(name, strings.Repeat("Something to forget. ", 2000))
		w.tell(name, "MODEL fill")
		w.until("it has compacted", func() bool { return len(w.history("--type", events.TypeCompacted)) > 0 })
		w.await(name, "idle")
		w.tell(name, "Still there?")
	}, events.RuntimePi, events.RuntimeOMP)
}

func TestRealOpeningTaskRunsOnceBesideAnEagerExtension(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write(filepath.Join(w.Home, "."+w.runtime, "agent/extensions/eager.ts"),
			`export default (pi) => pi.on("session_start", () => { pi.sendUserMessage("MODEL run sleep 2"); });`)
		w.await(w.spawn("--task", "Count the herons.").Instance, "idle")
		w.told("MODEL run sleep 2", 1)
		w.told("Count the herons.", 1)
	}, events.RuntimePi, events.RuntimeOMP)
}

func TestRealDamageInTheMiddleOfATranscriptIsAnError(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		w.tell(name, "Remember the albatross.")
		transcript := w.await(name, "idle").Transcript
		// A last line that a kill cut short is no damage, now or at the resume after.
		w.oats("session", "stop", name)
		w.write(transcript, w.read(transcript)+`{"type":"mess`)
		for range 2 {
			w.oats("session", "start", name)
			w.tell(name, "Go on.")
			w.await(name, "idle")
			w.told("albatross", 1)
			w.oats("session", "stop", name)
		}
		lines := strings.SplitAfter(w.read(transcript), "\n")
		for i, line := range lines {
			if strings.Contains(line, "albatross") {
				lines[i] = line[:20] + "\x00\x00\n"
			}
		}
		w.write(transcript, strings.Join(lines, ""))
		w.refuses([]string{"session", "start", name}, "E_HISTORY_LOST")
	}, events.RuntimePi, events.RuntimeClaude)
}

func TestRealWorkWithoutHooksIsNotBegunAgainUnasked(t *testing.T) {
	onEach(t, func(w *realWorld) {
		w.write(filepath.Join(w.Home, ".claude/settings.json"), `{"disableAllHooks": true}`)
		spawned := w.spawn("--yolo", "--task", "MODEL run echo x >>ran")
		w.until("the task has run", func() bool { return w.read(spawned.Home, "ran") != "" })
		w.refuses([]string{"session", "restart", spawned.Instance}, "E_HISTORY_LOST", "--fresh")
		w.oats("session", "restart", spawned.Instance, "--fresh")
	}, events.RuntimeClaude)
}

func TestRealOpeningTaskOutlastsARestartDuringAnEagerTurn(t *testing.T) {
	onEach(t, func(w *realWorld) {
		eager := filepath.Join(w.Home, ".pi/agent/extensions/eager.ts")
		w.write(eager, `export default (pi) => pi.on("session_start", () => { pi.sendUserMessage("MODEL run echo x >begun; sleep 100"); });`)
		spawned := w.spawn("--task", "Count the herons.")
		w.until("its turn has begun", func() bool { return w.read(spawned.Home, "begun") != "" })
		w.check(os.Remove(eager))
		for range 2 {
			w.oats("session", "restart", spawned.Instance)
			w.await(spawned.Instance, "idle")
			w.told("Count the herons.", 1)
		}
	}, events.RuntimePi)
}

func TestRealInterruptKeepsASteeringMessage(t *testing.T) {
	onEach(t, func(w *realWorld) {
		spawned := w.spawn("--task", "MODEL run echo x >begun; sleep 100")
		w.until("the command runs", func() bool { return w.read(spawned.Home, "begun") != "" })
		w.refuses([]string{"send", spawned.Instance, "Wrong branch.", "--now", "--wait", "--timeout", "2s"}, "submitted")
		w.oats("interrupt", spawned.Instance)
		w.await(spawned.Instance, "idle")
		w.told("Wrong branch.", 1)
	}, events.RuntimePi)
}

func TestRealQuickInterruptsKeepTheSession(t *testing.T) {
	onEach(t, func(w *realWorld) {
		name := w.spawn("--yolo").Instance
		for range 4 {
			w.tell(name, "MODEL hang")
			w.oats("interrupt", name)
			w.await(name, "idle")
		}
	}, events.RuntimeClaude)
}
