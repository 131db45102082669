package config

import (
	"fmt"
	"maps"
	"slices"

	"oats.example/oats/internal/collation"
	"oats.example/oats/pkg/events"
)

// Activation is a capability that is on for a soul.
type Activation struct {
	ID string
	// Level holds the binding that won.
	Level    *Level
	Settings events.Settings
	// SetAt is the level from which each setting comes.
	SetAt      map[string]*Level
	Provenance []string
	// Layer is the slot in which the config lists it.
	Layer string

	enabled bool
}

// Activate resolves the bindings for a soul, which may be unnamed and untyped.
// The result is in capability order: outermost level first, then by id.
func (c Chain) Activate(soul, agentType string) []Activation {
	found := map[string]*Activation{}
	// From low rank to high and from far to near, so that the last word wins.
	for _, target := range []string{"global", "type:" + agentType, "soul:" + soul} {
		for _, level := range slices.Backward(c) {
			for _, entry := range level.Entries {
				if found[entry.ID] == nil {
					found[entry.ID] = &Activation{ID: entry.ID, Settings: events.Settings{}, SetAt: map[string]*Level{}}
				}
				found[entry.ID].apply(level, entry, target, soul, agentType)
			}
		}
	}
	var active []Activation
	for _, a := range found {
		none := c.SwitchedOff(a.Layer)
		if a.enabled && (none == nil || slices.Index(c, a.Level) <= slices.Index(c, none)) {
			active = append(active, *a)
		}
	}
	collation.SortFunc(active, func(a Activation) string { return a.ID })
	slices.SortStableFunc(active, func(a, b Activation) int { return slices.Index(c, b.Level) - slices.Index(c, a.Level) })
	return active
}

func (a *Activation) apply(level *Level, entry Entry, target, soul, agentType string) {
	var binding Binding
	var bound bool
	switch target {
	case "global":
		// The entry's own settings count even where it has no global binding.
		a.merge(level, entry.Settings)
		if bound = entry.Global != nil; bound {
			binding = *entry.Global
		}
	case "soul:" + soul:
		binding, bound = entry.Souls[soul]
	default:
		binding, bound = entry.Types[agentType]
	}
	if bound {
		a.merge(level, binding.Settings)
		a.enabled, a.Level, a.Layer = binding.Enabled, level, entry.Layer
		a.Provenance = append(a.Provenance, fmt.Sprintf("%s @ %s", target, level.Dir))
	}
}

func (a *Activation) merge(level *Level, settings events.Settings) {
	maps.Copy(a.Settings, settings)
	for key := range settings {
		a.SetAt[key] = level
	}
}

// Deciding returns the nearest level that fills a layer or says none for it, or nil.
func (c Chain) Deciding(layer string) *Level {
	return c.Nearest(func(l *Level) bool {
		return slices.Contains(l.None, layer) || slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Layer == layer })
	})
}

// SwitchedOff returns the level that decides a layer, if it says none.
func (c Chain) SwitchedOff(layer string) *Level {
	if level := c.Deciding(layer); level != nil && slices.Contains(level.None, layer) {
		return level
	}
	return nil
}
