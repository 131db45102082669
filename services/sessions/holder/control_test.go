package holder

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func TestExactlyOneViewerOrThePaneMayType(t *testing.T) {
	ids := []string{"a", "b", "c"}
	modes := []events.ViewMode{events.ViewControl, events.ViewObserve, events.ViewTake, events.ViewResume}
	rapid.Check(t, func(t *rapid.T) {
		var c control
		var owner string
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				id, mode := rapid.SampledFrom(ids).Draw(t, "id"), rapid.SampledFrom(modes).Draw(t, "mode")
				refusal, taken := c.claim(events.Viewer{ID: id, Name: "viewer " + id, Mode: mode}), owner != "" && owner != id
				if (refusal != nil) != (taken && mode == events.ViewControl) || refusal != nil && !strings.Contains(refusal.Message, "viewer "+owner) {
					t.Fatalf("while %q has control, %s got %v", owner, mode, refusal)
				}
				if mode == events.ViewObserve && !taken {
					owner = ""
				} else if mode == events.ViewTake || !taken {
					owner = id
				}
			},
			"leave": func(t *rapid.T) {
				id := rapid.SampledFrom(ids).Draw(t, "id")
				if c.release(id); id == owner {
					owner = ""
				}
			},
			"": func(t *rapid.T) {
				for _, id := range ids {
					if c.admits(events.Viewer{ID: id, Mode: events.ViewControl}) != (id == owner) {
						t.Fatalf("%q should have control, and it is %+v", owner, c)
					}
				}
				if c.admits(events.Viewer{ID: "pane", Mode: viewPane}) != (owner == "") {
					t.Fatalf("the pane is wrong while %q has control", owner)
				}
			},
		})
	})
}

func TestOnlyAShellWithoutAScriptTakesCommands(t *testing.T) {
	for line, want := range map[string]bool{
		"-zsh": true, "/bin/bash --login -i": true, "bash -o vi": true, "bash --rcfile rc": true, "sh -s x": true,
		"/bin/sh /bin/pi -i": false, "bash -lc claude": false, "bash -e run.sh": false, "node": false, "": false,
	} {
		if takesCommands(strings.Fields(line)) != want {
			t.Errorf("%q should be %v", line, want)
		}
	}
}
