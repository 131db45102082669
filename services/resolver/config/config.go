// Package config reads the chain of oats-config.yaml files and applies their precedence.
package config

import (
	"os"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

// Level is one config file.
type Level struct {
	Dir  string
	Name string
	Team *events.Team
	Yolo *bool
	// Entries holds the layer entries, then the additive ones.
	Entries []Entry
	// None lists the layers that this level switches off.
	None           []string
	SkillOverrides map[string]string
	Injections     []Injection
	// KernelOverride is a path, "none", "default" or unset.
	KernelOverride string
	WorkModes      map[string]WorkMode
	Runtimes       []events.Runtime
	// Launches has the options of each runtime.
	Launches   map[string]Launch
	InheritEnv []string
	AgentTypes []events.AgentType
	// Templates maps a name to a path or a git URL.
	Templates map[string]string
}

// Entry is what one level says about one capability.
type Entry struct {
	ID string
	// Layer is empty for an additive entry.
	Layer    string
	From     string
	Global   *Binding
	Types    map[string]Binding
	Souls    map[string]Binding
	Settings events.Settings
	// InjectionOverride is a path, "none", "default" or unset.
	InjectionOverride string
}

// Binding switches a capability on or off for a target.
type Binding struct {
	Enabled  bool
	Settings events.Settings
}

// Injection is a file of instructions for every soul.
type Injection struct{ Label, Path string }

// WorkMode adjusts a work mode.
type WorkMode struct {
	Setup      string
	Disposable []string
}

// The values of an injection override, besides a path.
const (
	None    = "none"
	Default = "default"
)

// File returns the level's config file.
func (l *Level) File() string { return filepath.Join(l.Dir, layout.Config) }

// Kind is "laptop", "repo" or "workspace".
func (l *Level) Kind() string {
	if home, err := os.UserHomeDir(); err == nil && files.Canonical(home) == l.Dir {
		return "laptop"
	} else if files.Exists(filepath.Join(l.Dir, ".git")) {
		return "repo"
	}
	return "workspace"
}

// Chain is the levels at and above a directory, nearest first.
type Chain []*Level

// Load reads the chain of a canonical directory.
func Load(dir string) (Chain, error) {
	var chain Chain
	for at := range files.Upward(dir) {
		if !files.Exists(filepath.Join(at, layout.Config)) {
			continue
		}
		level, err := Decode(at, yamlfile.Read(filepath.Join(at, layout.Config), events.CodeConfigBroken))
		if err != nil {
			return nil, err
		}
		chain = append(chain, level)
	}
	return chain, nil
}

// Nearest returns the first level that passes the test, or nil.
func (c Chain) Nearest(test func(*Level) bool) *Level {
	if i := slices.IndexFunc(c, test); i >= 0 {
		return c[i]
	}
	return nil
}

// Team returns the nearest team, or nil.
func (c Chain) Team() *events.Team {
	if level := c.Nearest(func(l *Level) bool { return l.Team != nil }); level != nil {
		return level.Team
	}
	return nil
}

// Runtime returns the nearest declaration of a runtime, with its level, or nil.
func (c Chain) Runtime(name string) (events.Runtime, *Level) {
	for _, level := range c {
		if i := slices.IndexFunc(level.Runtimes, func(r events.Runtime) bool { return r.Name == name }); i >= 0 {
			return level.Runtimes[i], level
		}
	}
	return events.Runtime{Name: name}, nil
}

// RuntimeNames lists the built-in runtimes, then the declared ones.
func (c Chain) RuntimeNames() []string {
	names := events.Runtimes()
	for _, level := range c {
		for _, runtime := range level.Runtimes {
			if !slices.Contains(names, runtime.Name) {
				names = append(names, runtime.Name)
			}
		}
	}
	return names
}

// Entry returns what the level says about a capability.
func (l *Level) Entry(id string) (Entry, bool) {
	if i := slices.IndexFunc(l.Entries, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return l.Entries[i], true
	}
	return Entry{}, false
}

// Mentioning returns the nearest level that has an entry for a capability, or nil.
func (c Chain) Mentioning(id string) *Level {
	return c.Nearest(func(l *Level) bool { _, has := l.Entry(id); return has })
}

// Targets maps the entry's bindings by "global", "type:NAME" and "soul:NAME".
func (e Entry) Targets() map[string]Binding {
	targets := map[string]Binding{}
	if e.Global != nil {
		targets["global"] = *e.Global
	}
	for name, binding := range e.Types {
		targets["type:"+name] = binding
	}
	for name, binding := range e.Souls {
		targets["soul:"+name] = binding
	}
	return targets
}

// Path is the keys that lead to the entry in its file.
func (e Entry) Path(more ...string) []string {
	if e.Layer == "" {
		return append([]string{"capabilities", "additive", e.ID}, more...)
	}
	return append([]string{"capabilities", "layers", e.Layer}, more...)
}
