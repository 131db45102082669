package resolver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/trust"
)

// active is a capability that is on for a soul.
type active struct {
	config.Activation
	found capability.Found
	trust events.CapabilityTrust
}

// activate resolves a soul's capabilities and checks them against each other.
func (s *scope) activate(soul, agentType string) ([]active, error) {
	var all []active
	holders := map[string]string{}
	for _, activation := range s.chain.Activate(soul, agentType) {
		a, err := s.load(activation)
		if err != nil {
			return nil, err
		}
		for _, claim := range [][2]string{{"layer", a.found.Layer}, {"command namespace", a.found.Command}} {
			key := claim[0] + " " + claim[1]
			if other, taken := holders[key]; taken && claim[1] != "" {
				return nil, events.Errorf(events.CodeConfigBroken, "%s and %s both provide the %s", other, a.ID, key).
					WithRemedy("switch one off where it is declared, with `global: false`")
			}
			holders[key] = a.ID
		}
		all = append(all, a)
	}
	return all, nil
}

func (s *scope) load(activation config.Activation) (a active, err error) {
	a = active{Activation: activation, trust: events.CapabilityTrust{Trusted: true}}
	if a.found, err = s.catalog.Get(a.ID, a.Level.File()); err != nil {
		return a, err
	}
	if err := s.checkEntries(a.found); err != nil {
		return a, err
	}
	if _, err := a.found.Verify(); err != nil {
		return a, err
	}
	for _, item := range settingItems(activation, a.found) {
		if err := s.demand(item); err != nil {
			return a, err
		}
	}
	if a.Settings, err = a.found.Settle(a.Settings); err != nil {
		e := events.Classify(err, "")
		e.Message = a.Level.File() + ": " + e.Message
		return a, e
	}
	if !a.found.Executable() {
		if a.found.Pin != nil {
			a.trust.Integrity, err = a.found.Digest()
		}
		return a, err
	}
	for _, event := range slices.Concat(capability.Names(a.found.Hooks), capability.Names(a.found.On)) {
		if _, err := a.found.Program(event); err != nil {
			return a, err
		}
	}
	item, err := trust.Capability(a.found)
	if err != nil {
		return a, err
	}
	if a.found.Hooks[events.HookSpawn].Required {
		err = s.demand(item)
	}
	if a.trust = (events.CapabilityTrust{Trusted: s.allows(item), Integrity: item.Digest}); !a.trust.Trusted {
		a.trust.Reason = trust.Why(s.judge(item))
	}
	return a, err
}

// settingItems lists the settings that need approval. A default is the capability's own affair.
func settingItems(a config.Activation, found capability.Found) (items []events.TrustItem) {
	defaults, _ := found.Settle(nil)
	for _, key := range capability.Names(a.Settings) {
		if item, needed := trust.Setting(a.ID, key, a.SetAt[key].Dir, a.Settings[key], found.Manifest); needed && !bytes.Equal(a.Settings[key], defaults[key]) {
			items = append(items, item)
		}
	}
	return items
}

// settled returns the settings with their defaults, whether or not they are allowed.
func (s *scope) settled(a config.Activation) events.Settings {
	found := s.catalog.ByID[a.ID]
	settings, _ := cmp.Or(found.Manifest, &capability.Manifest{}).Settle(a.Settings)
	return settings
}

// checkEntries holds what the config says of a capability against its manifest.
func (s *scope) checkEntries(found capability.Found) error {
	for _, level := range s.chain {
		for _, entry := range level.Entries {
			switch {
			case entry.ID != found.ID:
			case entry.Layer != found.Layer:
				return events.Errorf(events.CodeConfigBroken, "%s lists %s under %s, but its manifest puts it under %s",
					level.File(), found.ID, slot(entry.Layer), slot(found.Layer)).WithRemedy("move the entry")
			case entry.From != "" && !strings.HasPrefix(entry.From+":", found.Kind+":"):
				return events.Errorf(events.CodeConfigBroken, "%s says that %s is `from: %s`, but it was found as %s",
					level.File(), found.ID, entry.From, found.Origin()).WithRemedy("correct `from`, or take it out")
			}
		}
	}
	return found.CheckCompatible()
}

func slot(layer string) string {
	if layer == "" {
		return "capabilities.additive"
	}
	return "capabilities.layers." + layer
}

// layerStates says which capability fills each layer, or which level emptied it.
func (s *scope) layerStates(all []config.Activation) map[string]events.LayerState {
	layers := map[string]events.LayerState{}
	for _, layer := range events.Layers() {
		layers[layer] = events.LayerState{}
		if level := s.chain.SwitchedOff(layer); level != nil {
			layers[layer] = switchedOff(level.Dir)
		}
	}
	for _, a := range all {
		if a.Layer != "" {
			provenance := fmt.Sprintf("%s [%s]", a.ID, strings.Join(a.Provenance, " + "))
			layers[a.Layer] = events.LayerState{ID: events.Optional(a.ID), Level: events.Optional(a.Level.Dir), Provenance: events.Optional(provenance)}
		}
	}
	return layers
}

func switchedOff(level string) events.LayerState {
	return events.LayerState{Level: events.Optional(level), Provenance: events.Optional("none @ " + level), Disabled: true}
}

// layers is [scope.layerStates] without the layers that nothing mentions.
func (s *scope) layers(all []active) map[string]events.LayerStatus {
	activations := make([]config.Activation, len(all))
	for i, a := range all {
		activations[i] = a.Activation
	}
	layers := map[string]events.LayerStatus{}
	for layer, state := range s.layerStates(activations) {
		if state.Provenance != "" {
			layers[layer] = events.LayerStatus{Integration: string(state.ID), Provenance: string(state.Provenance)}
		}
	}
	return layers
}

func (a active) describe() events.Capability {
	return events.Capability{
		ID: a.ID, Layer: a.found.Layer, Command: a.found.Command, Origin: a.found.Origin(), Level: a.Level.Dir, Settings: a.Settings,
		Provenance: a.Provenance, Skills: []string{}, Hooks: capability.Names(a.found.Hooks), Trusted: a.trust.Trusted, Environment: a.found.Environment,
	}
}

// runtime leaves out the hooks of a capability that is not approved.
func (a active) runtime() events.CapabilityRuntime {
	runtime := events.CapabilityRuntime{
		ID: a.ID, Layer: a.found.Layer, Level: a.Level.Dir, Dir: a.found.Dir, Store: a.found.Level, Settings: a.Settings, Trust: a.trust,
		Hooks: map[string]string{}, RequiredHooks: []string{}, Environment: append([]string{}, a.found.Environment...), MissingRequires: []json.RawMessage{},
	}
	for event, hook := range a.found.Hooks {
		if a.trust.Trusted {
			runtime.Hooks[event] = hook.Command
		}
		if hook.Required {
			runtime.RequiredHooks = append(runtime.RequiredHooks, event)
		}
	}
	return runtime
}
