package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oats.example/oats/internal/scripted"
	"oats.example/oats/pkg/events"
)

func TestRealHarnessesAreListedWithTheirModels(t *testing.T) {
	w := newRealWorld(t, events.RuntimePi, scripted.Obey)
	all := answer[events.HarnessList](w.world, "harness", "list").Harnesses
	want := map[string]string{"pi": "mock/m2", "omp": "mock/m2", "claude": "opus", "codex": "gpt-5.5"}
	for _, h := range all {
		if h.Status != events.HarnessAvailable || !strings.Contains(w.in("/", h.Name, "--version"), h.Version) || strings.Count(h.Version, ".") != 2 || !slices.Contains(h.Models, want[h.Name]) {
			t.Errorf("%+v", h)
		}
	}
	if left := answer[events.HistoryResult](w.world, "session", "history", "--dir", "/", "-r"); len(all) != len(want) || left.Total != 0 || len(w.model.Requests()) != 0 {
		t.Errorf("it listed %d harnesses, left %d conversations and asked the model %d times", len(all), left.Total, len(w.model.Requests()))
	}
	w.check(os.Remove(filepath.Join(w.Bin, "bun")))
	if h := answer[events.HarnessList](w.world, "harness", "list", "omp").Harnesses[0]; h.Status != events.HarnessUnrunnable || !strings.Contains(h.Reason, "bun") {
		t.Errorf("without bun it is %+v", h)
	}
}

func TestRealConversationsAreInTheHistory(t *testing.T) {
	onEach(t, func(w *realWorld) {
		const prompt = "Name a walrus."
		w.in(w.repo, w.runtime, map[string][]string{"pi": {"-p", prompt}, "omp": {"--no-title", "-p", prompt}, "claude": {"-p", prompt}, "codex": {"exec", prompt}}[w.runtime]...)
		spawned := w.spawn("--yolo", "--task", "MODEL say Done.")
		live := w.await(spawned.Instance, "idle")
		own := answer[events.HistoryResult](w.world, "session", "history").Conversations
		if len(own) != 1 || own[0].Runtime != w.runtime || own[0].Title != prompt || own[0].Owner != nil || own[0].StartedAt.IsZero() {
			w.t.Errorf("the folder has %+v", own)
		}
		w.until("the instance's conversation is listed as its own", func() bool {
			all := answer[events.HistoryResult](w.world, "session", "history", "--recursive").Conversations
			return len(all) == 2 && all[0].ID == live.Conversation && all[0].Running && all[0].Owner.Home == spawned.Home && all[0].Title != ""
		})
	})
}

func TestRealOMPIsConfiguredAndKeepsItsSecrets(t *testing.T) {
	w := newRealWorld(t, events.RuntimeOMP, scripted.Obey)
	const secret = "dummy-5ecret"
	// This notes each argument list on its way to the real one.
	installed, err := os.Readlink(filepath.Join(w.Bin, "omp"))
	w.check(err)
	w.check(os.Remove(filepath.Join(w.Bin, "omp")))
	w.write("bin/omp", "#!/bin/sh\necho \"$*\" >>\"$HOME/arguments\"\nexec '"+installed+"' \"$@\"\n")
	config := func(args ...string) events.HarnessSetting {
		t.Helper()
		return answer[events.HarnessSetting](w.world, append([]string{"harness", "config", "omp"}, args...)...)
	}
	plugins := func(args ...string) []events.HarnessPlugin {
		t.Helper()
		return answer[events.PluginList](w.world, append([]string{"harness", "plugins", "omp"}, args...)...).Plugins
	}

	if s := config("set", "autoResume", "yes"); string(s.Value) != "true" || w.in("/", "omp", "config", "get", "autoResume") != "true" {
		t.Errorf("it is set to %+v", s)
	}
	if s := config("reset", "autoResume"); string(s.Value) != "false" {
		t.Errorf("it is reset to %+v", s)
	}
	w.refuses([]string{"harness", "config", "omp", "set", "autoResum", "true"}, "E_BAD_ARGS", "autoResume")
	w.refuses([]string{"harness", "config", "omp", "set", "autoResume", "perhaps"}, "E_HARNESS_FAILED", "Invalid boolean")

	w.write("repo/plugin/x.ts", "export default () => {};")
	w.write("repo/plugin/package.json", `{"name": "demo", "version": "1.2.3", "omp": {"extensions": ["./x.ts"], "settings": {"pin": {"type": "string", "secret": true}, "level": {"type": "number", "default": 2}}}}`)
	if all := plugins("link", "plugin"); len(all) != 1 || all[0].Version != "1.2.3" || !all[0].Enabled || plugins("disable", "demo")[0].Enabled || !plugins("enable", "demo")[0].Enabled {
		t.Fatalf("the plugins are %+v", plugins())
	}
	if s := config("set", "level", "5", "--plugin", "demo"); string(s.Value) != "5" || string(config("reset", "level", "--plugin", "demo").Value) != "2" {
		t.Errorf("the plugin's setting is %+v", s)
	}

	shown := w.in(w.repo, "sh", "-c", "echo "+secret+" | oats harness config omp set searxng.token -")
	for _, s := range []events.HarnessSetting{config("set", "pin", secret, "--plugin", "demo"), config("set", "hindsight.apiUrl", "http://me:"+secret+"@127.0.0.1:1")} {
		if !s.Secret || !s.Present || s.Value != nil {
			t.Errorf("a secret shows as %+v", s)
		}
	}
	out, refusal := w.Run(w.repo, "sh", "-c", "echo "+secret+" | oats harness config omp set images.urls.credentials - 2>&1")
	if refusal == nil || w.in("/", "omp", "config", "get", "searxng.token") != secret || !strings.Contains(w.in("/", "omp", "plugin", "config", "list", "demo", "--json"), secret) {
		t.Fatal("omp did not get the secrets, or took a bad one")
	}
	shown += out + refusal.Error()[strings.LastIndex(refusal.Error(), "2>&1"):] + w.oats("harness", "config", "omp", "--plugin", "demo", "--json")
	var present []string
	for _, s := range answer[events.SettingList](w.world, "harness", "config", "omp").Settings {
		if shown += string(s.Value); s.Secret && s.Present {
			present = append(present, s.Key)
		}
	}
	if !slices.Equal(present, []string{"hindsight.apiUrl", "searxng.token"}) || len(plugins("uninstall", "demo")) != 0 || len(w.history("--type", "harness.configured")) != 11 {
		t.Errorf("the secrets that are present are %v, after %d changes", present, len(w.history("--type", "harness.configured")))
	}
	w.oats("daemon", "stop")
	w.wantUnwritten(secret, w.State)
	if strings.Contains(shown, secret) || strings.Contains(w.read(w.Home, "arguments"), secret) {
		t.Errorf("the secret was shown, or was an argument:\n%s", w.read(w.Home, "arguments"))
	}
}
