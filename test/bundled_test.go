package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/scripted"
	"oats.example/oats/pkg/events"
)

const defaultLayers = "capabilities:\n  layers:\n    knowledge: {capability: oats.okf}\n    messaging: {capability: oats.mail}\n    tasks: {capability: oats.tasks}\n"

// promoteAll is what a harvester does when it keeps each note. It begins in its home.
const promoteAll = `set --; k=$(sed -n 's/^Soul to edit: //p' TASK.md)/knowledge; for n in notes/*.md; do n=${n#notes/}; ` +
	`printf -- '---\ntype: Lesson\ntitle: A\ndescription: B\n---\n' | cat - notes/$n >$k/$n; echo "* [A]($n) - B" >>$k/index.md; set -- "$@" --promoted $n; done; `

// withDefaults commits the soul dev, with the default layers on.
func (w *world) withDefaults() {
	w.write("repo/oats-config.yaml", defaultLayers)
	w.in(w.repo, "git", "add", "-A")
	w.in(w.repo, "git", "commit", "-qm", "Add a team")
}

// untilSays waits for a text in what a command prints.
func (w *world) untilSays(text string, args ...string) {
	w.t.Helper()
	w.until(fmt.Sprint(args, " says ", text), func() bool {
		out, _ := w.Run(w.repo, "oats", args...)
		return strings.Contains(out, text)
	})
}

func TestTwentyAgentsClaimOneTaskEach(t *testing.T) {
	w := newWorld(t)
	w.withDefaults()
	var homes [20]string
	for i := range homes {
		homes[i] = w.spawn("--no-launch", "--purpose", fmt.Sprint("n", i)).Home
		w.oats("tasks", "add", fmt.Sprint("Task ", i))
	}
	var claims errgroup.Group
	for _, home := range homes {
		claims.Go(func() error {
			_, err := w.Run(w.repo, "oats", "tasks", "claim", "--home", home)
			return err
		})
	}
	w.check(claims.Wait())
	holders := map[string]bool{}
	for _, task := range answer[struct {
		Tasks []struct{ Holder struct{ Home string } }
	}](w, "tasks", "list").Tasks {
		holders[task.Holder.Home] = true
	}
	if len(holders) != len(homes) || holders[""] {
		t.Fatalf("the tasks are held by %v", holders)
	}
}

// The daemon is killed once in each round, just after another event of the harvest.
func TestAKilledDaemonLosesNoNoteAndNoMail(t *testing.T) {
	w := newWorld(t)
	w.write("bin/pi", "#!/bin/sh\ncase $OATS_INSTANCE in memory-harvest-*) "+promoteAll+`until oats okf deliver "$@"; do sleep 0.1; done; esac; exec sleep 600`+"\n")
	w.withDefaults()
	source := w.spawn()
	for i, after := range []string{"instance.committed", "instance.spawned", "okf.harvest.started", "okf.harvest.delivered", "instance.retired"} {
		note, seen := fmt.Sprint("lesson-", i, ".md"), len(w.history("--type", after))
		w.write(filepath.Join(source.Home, "notes", note), "Kept.\n")
		w.oats("mail", "send", source.Instance, note)
		w.in(filepath.Join(source.Home, "work"), "git", "commit", "-qm", note, "--allow-empty")
		w.until(after, func() bool { return len(w.history("--type", after)) > seen })
		w.check(syscall.Kill(answer[struct{ PID int }](w, "daemon", "status").PID, syscall.SIGKILL))
		w.until(note+" is delivered", func() bool {
			// A spawn that the kill undid leaves a failed harvest, which waits for this.
			_, _ = w.Run(w.repo, "oats", "okf", "retry", "dev")
			_, pending := os.Stat(filepath.Join(source.Home, "notes", note))
			patch, _ := w.Run(w.repo, "oats", "okf", "diff")
			if pending != nil && !strings.Contains(patch, note) {
				t.Fatalf("%s is gone, and not in the soul:\n%s", note, patch)
			}
			return pending != nil
		})
		w.untilSays("No harvest is waiting", "okf", "status")
		w.untilSays(note, "mail", "inbox", "--home", source.Home)
	}
}

func TestAParentHearsThatItsChildNeedsInput(t *testing.T) {
	w := newWorld(t)
	w.write("bin/pi", "#!/bin/sh\n[ $OATS_INSTANCE != dev-kid ] || oats instance waiting --reason Which\nexec sleep 600\n")
	w.withDefaults()
	parent := w.spawn("--purpose", "lead")
	w.spawn("--purpose", "kid", "--parent", parent.Instance)
	w.untilSays("dev-kid needs input", "mail", "inbox", "--home", parent.Home)
	w.untilSays("Mail from dev-kid", "events", "--json", "--instance", parent.Instance, "--type", "message.queued")
}

func TestACompactionIsJournalled(t *testing.T) {
	w := newWorld(t)
	w.withDefaults()
	in := w.spawn()
	fact := events.Compacted{Ref: events.Ref{Home: in.Home}, Summary: "Half done.\n## Goal\nThe cart"}
	w.check(w.client().Send(t.Context(), events.Route(events.AfterCompaction), fact))
	w.untilSays("STATE.md", "events", "--json", "--type", "message.queued")
	if log := w.read(in.Home, "log.md"); !strings.Contains(log, "* **Compaction**: Half done.\n  ## Goal\n  The cart\n* **Creation**") {
		t.Fatalf("the log is:\n%s", log)
	}
}

func TestRealKnowledgeCompounds(t *testing.T) {
	w := newRealWorld(t, events.RuntimePi, func(r scripted.Request) scripted.Reply {
		if strings.Contains(r.Text(scripted.System), "# Memory harvester") {
			return scripted.Reply{Run: promoteAll + `oats okf deliver "$@"`}
		}
		return scripted.Obey(r)
	})
	w.withDefaults()
	first := w.spawn("--purpose", "first", "--task", "MODEL run echo 'Walruses bite.' >notes/walrus.md && git -C work commit -qm Work --allow-empty")
	w.untilSays("walrus.md", "events", "--json", "--type", "okf.harvest.delivered")
	w.untilSays("No harvest is waiting", "okf", "status")
	w.oats("okf", "land", "dev")
	if report := w.oats("okf", "validate", "--strict"); !strings.Contains(report, "1 concepts, 0 errors, 0 warnings") {
		t.Fatal(report)
	}
	w.await(first.Instance, "idle")
	w.oats("capture", "--home", first.Home)
	if found := w.oats("recall", "walruses"); !strings.Contains(found, "Walruses bite.") {
		t.Fatalf("the record has %q", found)
	}

	next := w.spawn("--purpose", "next", "--task", "MODEL run cat soul/knowledge/walrus.md").Instance
	w.await(next, "idle")
	w.told("Walruses bite.", 1)
	w.oats("mail", "send", next, "Hello")
	w.await(next, "idle")
	w.told("Mail from operator", 1)
	w.oats("session", "restart", next)
	w.await(next, "idle")
	w.told("Your session was restarted", 1)
}

func TestRealTranscriptsAreCaptured(t *testing.T) {
	onEach(t, func(w *realWorld) {
		in := w.spawn("--yolo")
		w.tell(in.Instance, "MODEL say The albatross has landed.")
		w.await(in.Instance, "idle")
		w.until("the answer is in the record", func() bool {
			w.oats("capture", "--home", in.Home)
			return strings.Contains(w.oats("recall", "albatross", "--json"), `"role":"assistant","text":"The albatross has landed."`)
		})
	})
}

func TestRealHarvesterThatNeverDeliversIsRemindedAndThenFails(t *testing.T) {
	w := newRealWorld(t, events.RuntimePi, scripted.Obey)
	w.withDefaults()
	home := w.spawn("--no-launch").Home
	w.write(filepath.Join(home, "notes/kept.md"), "Kept.\n")
	w.oats("okf", "harvest", "--home", home)
	w.untilSays("ended two turns without", "receipts", "--failed", "--json")
	w.told("The harvest is not delivered", 1)
	if w.read(home, "notes/kept.md") != "Kept.\n" || len(w.instances()) != 1 {
		t.Fatalf("the note is gone, or the harvester is not: %v", w.instances())
	}
}
