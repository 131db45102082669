package resolver

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/soul"
)

// maxShown is how much of a file of instructions an inspection holds.
const maxShown = 256 << 10

func (in *inspector) describeSouls() {
	souls, roots, err := in.teamSouls()
	if in.note("", err); in.soul.Name != "" {
		souls = []soul.Soul{in.soul}
	}
	in.result.Scope.AgentsRoots, in.result.Souls = roots, []events.InspectedSoul{}
	for _, one := range souls {
		in.note(one.Capability, one.Err)
		instances, _ := files.Subdirs(filepath.Join(one.Dir, layout.Instances)) // `oats status` reports what cannot be read.
		s := events.InspectedSoul{
			Name: one.Name, Kind: one.Kind, Capability: events.Optional(one.Capability), Type: events.Optional(one.Keys["type"]), Repo: events.Optional(one.Keys["repo"]),
			Work: cmp.Or(one.Keys["work"], events.WorkCheckout), SoulFields: soulFields(one), AgentsRoot: one.Root, Dir: one.Dir,
			SoulFile: one.File(), InstructionsFile: one.InstructionsFile(), Instances: append([]string{}, instances...),
			Editable: events.Editable{Fields: []string{"runtime", "model", "yolo", "backend", "description"}, Instructions: true},
		}
		if s.Runtime = cmp.Or(s.Runtime, events.RuntimePi); one.Capability != "" {
			s.Editable = events.Editable{Fields: []string{}, Reason: events.Optional("it is part of the capability " + one.Capability)}
		}
		if in.soul.Name != "" {
			s.Instructions = contents(s.InstructionsFile, layout.Workspace(one.Root), one.Source)
		}
		in.result.Souls = append(in.result.Souls, s)
	}
}

// contents shows a file, unless a link leads it out of all the given directories.
func contents(file string, within ...string) *events.FileContents {
	c, path := &events.FileContents{File: file}, files.Canonical(file)
	if !files.IsFile(path) || !slices.ContainsFunc(within, func(dir string) bool { return dir != "" && files.Within(dir, path) }) {
		c.Error = "it is missing, or a link leads it out of the workspace"
		return c
	}
	f, err := os.Open(path)
	if err != nil {
		c.Error = events.Optional(err.Error())
		return c
	}
	defer f.Close()
	var start strings.Builder
	sum := sha256.New()
	shown, _ := io.CopyN(io.MultiWriter(&start, sum), f, maxShown) // A shorter file ends it early, and the next read repeats any other error.
	rest, err := io.Copy(sum, f)
	if err != nil {
		c.Error = events.Optional(err.Error())
		return c
	}
	c.Text, c.SHA256, c.Bytes, c.Truncated = new(strings.ToValidUTF8(start.String(), "")), events.Optional(fmt.Sprintf("%x", sum.Sum(nil))), shown+rest, rest > 0
	return c
}

// describeHome sets what the home was given against what a spawn would give now.
func (in *inspector) describeHome() {
	home, current := in.snapshot, in.configured()
	in.result.Snapshot = &events.Snapshot{
		Home: in.home, Instance: home.Instance, Agent: in.soul.Name, Runtime: events.Optional(home.Runtime), Model: events.Optional(home.Model), Yolo: home.Yolo,
		Launched: home.Launched, CreatedAt: home.CreatedAt, Layers: home.Layers, Capabilities: append([]events.Capability{}, home.Capabilities...),
		Instructions: contents(filepath.Join(in.home, layout.Instructions), in.home), Drift: in.drift(current),
	}
	in.result.Snapshot.Instructions.Sources = home.Instructions
	in.result.CurrentConfig = &events.CurrentConfig{Layers: in.layerStates(current), Activations: []events.CurrentActivation{}}
	for _, a := range current {
		in.result.CurrentConfig.Activations = append(in.result.CurrentConfig.Activations, events.CurrentActivation{ID: a.ID, Target: winner(a), Level: a.Level.Dir, Settings: in.settled(a)})
	}
	for layer, state := range in.result.Layers {
		if level, off := strings.CutPrefix(home.Layers[layer], "none @ "); off && state.ID == "" {
			in.result.Layers[layer] = switchedOff(level)
		} else if state.ID == "" {
			in.result.Layers[layer] = events.LayerState{}
		}
	}
}

func (in *inspector) drift(current []config.Activation) []events.Drift {
	drift := []events.Drift{}
	for _, then := range in.on {
		if now, on := withID(current, then.ID); !on {
			drift = append(drift, events.Drift{ID: then.ID, Field: "activation", Snapshot: true, Config: false})
		} else if was, is := plain(in.settled(then)), plain(in.settled(now)); !reflect.DeepEqual(was, is) {
			drift = append(drift, events.Drift{ID: then.ID, Field: "settings", Snapshot: was, Config: is})
		}
	}
	for _, now := range current {
		if _, was := withID(in.on, now.ID); !was {
			drift = append(drift, events.Drift{ID: now.ID, Field: "activation", Snapshot: false, Config: true})
		}
	}
	for _, runtime := range in.snapshot.CapabilityRuntime {
		var digest string
		if found, ok := in.catalog.ByID[runtime.ID]; ok {
			digest, _ = found.Digest() // Its health says why there is none.
		}
		if was := runtime.Trust.Integrity; was != "" && was != digest {
			drift = append(drift, events.Drift{ID: runtime.ID, Field: "integrity", Snapshot: was, Config: events.Optional(digest)})
		}
	}
	return drift
}

// plain makes settings comparable however their JSON was spaced.
func plain(settings events.Settings) (value any) {
	raw, _ := json.Marshal(settings) // They were decoded from JSON.
	_ = json.Unmarshal(raw, &value)
	return value
}
