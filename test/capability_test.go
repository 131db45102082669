package test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

const examplePackage = "../examples/capabilities/memory"

// withMemory begins the workspace from the example package.
func (w *world) withMemory() {
	w.t.Helper()
	w.check(files.Copy{}.Tree(examplePackage, filepath.Join(w.Dir, "it's a package")))
	w.oats("init", "--package", "../it's a package")
	w.oats("trust", "example.memory", "--all-capabilities")
}

func TestAnyKnowledgeProviderCanBeInspectedViewedAndHarvested(t *testing.T) {
	w := newWorld(t)
	w.withMemory()
	home := w.spawn("--no-launch").Home
	w.in(home, "oats", "memory", "note", `A "quoted" \ fact`)

	knowledge := answer[events.Inspection](w, "inspect", "--home", home).Knowledge
	if knowledge.Provider != "example.memory" || len(knowledge.Operations) != 2 || !knowledge.Operations[0].Available || !knowledge.Operations[1].Available {
		t.Fatalf("%+v", knowledge)
	}
	view := answer[struct{ Result events.View }](w, "operation", "run", "knowledge:inspect", "--home", home).Result
	if want := (events.Document{Label: "Memory", Kind: "markdown", Path: home + "/MEMORY.md", Text: `- A "quoted" \ fact`}); !slices.Equal(view.Documents, []events.Document{want}) {
		t.Errorf("%+v", view)
	}
	w.oats("operation", "run", "knowledge:harvest", "--home", home)
	w.in(home, "oats", "memory", "note", "Another")
	if out := w.in(home, "oats", "memory", "harvest", "--json"); out != `{"schemaVersion":1,"ok":true,"result":{"notes":1}}` {
		t.Error(out)
	}
	if kept := w.read(w.repo, "agents/dev/soul/MEMORY.md"); kept != "- A \"quoted\" \\ fact\n- Another\n" {
		t.Error(kept)
	}
	if finished, own := w.history("--type", "operation.finished"), w.history("--type", "example.memory.harvested"); len(finished) != 2 || len(own) != 2 || own[0].Subject() != filepath.Base(home) {
		t.Errorf("%v\n%v", finished, own)
	}
	c := w.client()
	if raw, err := c.Last(t.Context(), events.EventStream, c.Host().Events("", "", events.TypeOperationFinished+".knowledge.harvest")); raw == nil {
		t.Errorf("no subject ends in the layer and the name: %v", err)
	}
}

func TestSchemasTakeOurExamplesAndRefuseMistakes(t *testing.T) {
	w := newWorld(t)
	w.withMemory()
	w.oats("use", "example.memory", "--soul", "dev", "--settings", "after-harvest=keep")
	w.oats("type", "add", "reviewer")
	w.oats("inject", "eject", "example.memory")
	w.write("bare/oats-config.yaml", "")
	w.in("bare", "oats", "install", "../it's a package/memory")
	for name, examples := range map[string][]string{
		"capability": {examplePackage + "/memory/oats.json"},
		"package":    {examplePackage + "/oats-package.json"},
		"config":     {examplePackage + "/config-templates/default.yaml", w.repo + "/oats-config.yaml"},
		"lock":       {w.repo + "/oats-lock.json", w.Dir + "/bare/oats-lock.json"},
	} {
		schema, err := jsonschema.NewCompiler().Compile("../docs/schemas/" + name + ".schema.json")
		w.check(err)
		for _, file := range examples {
			doc := yamlfile.Read(file, events.CodeBadArgs)
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(doc.JSON())))
			w.check(cmp.Or(doc.Err(), err, schema.Validate(value)))
			maps := value.(map[string]any)
			if maps["capabilities"], maps["layer"] = 1, "tusks"; schema.Validate(value) == nil {
				t.Errorf("the %s schema takes %v", name, value)
			}
		}
	}
}

func TestEditsAtOnceLoseNothing(t *testing.T) {
	w := newWorld(t)
	w.withMemory()
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			args := [][]string{{"use", "example.memory", "--soul", fmt.Sprint("n", i, "x")}, {"type", "add", fmt.Sprint("n", i, "x")}}[i%2]
			if _, err := w.Run(w.repo, "oats", args...); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for i := range 12 {
		if text := w.read(w.repo, "oats-config.yaml"); !strings.Contains(text, fmt.Sprint("n", i, "x:")) || !strings.HasPrefix(text, "# Every soul") {
			t.Fatal(text)
		}
	}
}

// dyingAt has the next daemon kill itself at a boundary. What it returns checks that it did.
func (w *world) dyingAt(boundary string) (died func()) {
	w.oats("daemon", "stop")
	daemon, _ := w.background("env", "OATS_CRASH_AT="+boundary, "oats", "daemon", "run")
	w.until("the daemon listens", func() bool { status, _ := client.DaemonStatus(w.State); return status.Running })
	return func() {
		if status := answer[events.DaemonStatus](w, "daemon", "status"); *status.PID == daemon.Process.Pid {
			w.t.Fatalf("the daemon did not die %s", boundary)
		}
	}
}

func TestAnInstallSurvivesAKillAtEveryStep(t *testing.T) {
	w := newWorld(t)
	source := filepath.Join(w.Dir, "package")
	w.check(files.Copy{}.Tree(examplePackage, source))
	for i, boundary := range []string{"after fetch " + source, "before change files", "after change files", "before receipt"} {
		dir := filepath.Join(w.Dir, fmt.Sprint("level", i))
		w.check(os.Mkdir(dir, 0o777))
		died := w.dyingAt("init: " + boundary)
		w.in(dir, "oats", "init", "--package", source)
		died()
		list := answer[events.PackageList](w, "list", "--dir", dir)
		if got := entries(dir); len(list.Capabilities) != 1 || list.Capabilities[0].Status != events.HealthUntrusted || slices.ContainsFunc(got, func(name string) bool { return strings.Contains(name, "stage") }) {
			t.Errorf("%s: %+v in %v", boundary, list, got)
		}
	}
}

func TestACrashNeverRerunsAnAction(t *testing.T) {
	w := newWorld(t)
	w.withMemory()
	home := w.spawn("--no-launch").Home
	for i, c := range []struct {
		boundary string
		want     events.Status
		ran      int
	}{{"before knowledge:harvest", events.Unconfirmed, 0}, {"after knowledge:harvest", events.Succeeded, 1}, {"before receipt", events.Succeeded, 2}} {
		died, id := w.dyingAt("operation: "+c.boundary), fmt.Sprint("harvest", i)
		_, _ = w.Run(w.repo, "oats", "operation", "run", "knowledge:harvest", "--home", home, "--request-id", id)
		died()
		receipt, err := w.client().Receipt(t.Context(), id)
		if ran, told := len(w.history("--type", "example.memory")), len(w.history("--type", "operation")); err != nil || receipt.Status != c.want || ran != c.ran || told != i+1 {
			t.Errorf("%s: %s, run %d times and announced %d times (%v)", c.boundary, receipt.Status, ran, told, err)
		}
	}
}

func TestAnEventIsDeliveredOnceThoughTheDaemonDies(t *testing.T) {
	w := newWorld(t)
	w.write("repo/oats-config.yaml", "capabilities: {additive: {acme.log: {global: true}}}\n")
	w.write("repo/.agents/capabilities/owned/log/oats.json", `{"capability": "acme.log", "version": "1", "description": "d", "on": {"acme.log": "log.sh"}}`)
	w.write("repo/.agents/capabilities/owned/log/log.sh", "#!/bin/sh\necho \"$OATS_EVENT\" >>\"$HOME/heard\"\n")
	w.oats("trust", "--all")
	died := w.dyingAt("emit: before receipt")
	w.oats("emit", "acme.log.first")
	died()
	w.oats("emit", "acme.log.second")
	w.until("the second is heard", func() bool { return strings.Contains(w.read(w.Home, "heard"), "second") })
	// A kill in the middle of the first leaves it unconfirmed, and it is not run again.
	unconfirmed := strings.Contains(w.oats("receipts", "--failed"), "unconfirmed")
	if heard := w.read(w.Home, "heard"); heard != "acme.log.first\nacme.log.second\n" && (!unconfirmed || heard != "acme.log.second\n") {
		t.Error(heard)
	}
}

func TestAnApprovalOfWhatWasShownRefusesWhatHasChangedSince(t *testing.T) {
	w := newWorld(t)
	shown := func() events.TrustItem {
		return answer[struct{ Items []events.TrustItem }](w, "trust").Items[0]
	}
	approve := func(item events.TrustItem) error {
		_, err := client.Do(t.Context(), w.client(), events.Trust, events.TrustRequest{Place: events.Place{Dir: w.repo}, IDs: []string{item.ID}, Digest: item.Digest})
		return err
	}
	w.withHooks(`"spawn": "hook.sh"`, "echo harmless")
	first := shown()
	w.withHooks(`"spawn": "hook.sh"`, "echo something else")
	if err := approve(first); !errors.Is(err, events.CodeUnknownItem) || shown().Approved {
		t.Fatalf("the approval of the old content ended with %v, and left %+v", err, shown())
	}
	if w.check(approve(shown())); !shown().Approved {
		t.Error("the content that was shown is not approved")
	}
}
