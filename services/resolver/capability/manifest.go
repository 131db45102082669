// Package capability finds capabilities on disk, reads their manifests and digests them.
package capability

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
)

// ManifestFile is the name of a capability's manifest.
const ManifestFile = "oats.json"

// Manifest is an oats.json.
type Manifest struct {
	ID            string `json:"capability"`
	Version       string `json:"version"`
	Description   string `json:"description"`
	Compatibility struct {
		OATS string `json:"oats"`
	} `json:"compatibility"`
	Layer       string            `json:"layer"`
	Command     string            `json:"command"`
	Commands    map[string]string `json:"commands"`
	Hooks       map[string]Hook   `json:"hooks"`
	Skills      []string          `json:"skills"`
	Inject      string            `json:"inject"`
	Environment []string          `json:"environment"`
	Namespaces  []string          `json:"environmentNamespaces"`
	InheritEnv  []string          `json:"inheritEnv"`
	Retirement  struct {
		Disposable struct {
			Work []string `json:"work"`
		} `json:"disposable"`
	} `json:"retirement"`

	// Dir holds the manifest.
	Dir string `json:"-"`
}

// Hook is a command string that runs at an event.
type Hook struct {
	Command  string `json:"command"`
	Required bool   `json:"required"`
}

// UnmarshalJSON also takes the command string alone.
func (h *Hook) UnmarshalJSON(raw []byte) error {
	if bytes.HasPrefix(raw, []byte(`"`)) {
		return json.Unmarshal(raw, &h.Command)
	}
	type plain Hook
	return json.Unmarshal(raw, (*plain)(h))
}

// Read reads and checks the manifest in a canonical directory.
func Read(dir string) (*Manifest, error) {
	m := &Manifest{Dir: dir}
	text, err := files.ReadText(m.File(), 1<<20)
	if err != nil {
		return nil, events.Errorf(events.CodeCapabilityBroken, "%v", err).WithRemedy("restore the capability")
	}
	err = json.Unmarshal([]byte(text), m)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, events.Errorf(events.CodeCapabilityBroken, "%s:%d: %v", m.File(), 1+strings.Count(text[:syntax.Offset], "\n"), err).
			WithRemedy("mend the JSON: it allows no comments and no trailing commas")
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, m.broken(mismatch.Field, "docs/capabilities.md lists the fields", "cannot be a JSON %s", mismatch.Value)
	}
	return m, errors.Join(err, m.validate())
}

// File returns the manifest's path.
func (m *Manifest) File() string { return filepath.Join(m.Dir, ManifestFile) }

func (m *Manifest) broken(field, remedy, format string, args ...any) error {
	return events.Errorf(events.CodeCapabilityBroken, "%s: %s %s", m.File(), field, fmt.Sprintf(format, args...)).WithRemedy("%s", remedy)
}

func (m *Manifest) validate() error {
	switch {
	case !strings.ContainsAny(m.ID, ".@/"):
		return m.broken("capability", "use an id such as acme.notes", "must be an id with a dot in it")
	case m.Version == "":
		return m.broken("version", `add "version": "1.0.0"`, "is missing")
	case m.Description == "":
		return m.broken("description", "say in a sentence what it does", "is missing")
	case m.Layer != "" && !slices.Contains(events.Layers(), m.Layer):
		return m.broken("layer", suggest.OneOf(m.Layer, events.Layers()), "cannot be %q", m.Layer)
	}
	known := []string{events.HookScaffold, events.HookSpawn, events.HookPostCommit, events.HookRetire}
	for _, event := range m.HookEvents() {
		switch hook := m.Hooks[event]; {
		case !slices.Contains(known, event):
			return m.broken("hooks."+event, suggest.OneOf(event, known), "is not a hook event")
		case strings.TrimSpace(hook.Command) == "":
			return m.broken("hooks."+event, "name a file inside the capability", "has no command")
		case hook.Required && event != events.HookSpawn:
			return m.broken("hooks."+event, "only a spawn hook can be", "cannot be required")
		}
	}
	for _, name := range slices.Concat(m.Environment, m.InheritEnv) {
		if !environ.ValidName(name) {
			return m.broken("environment or inheritEnv", "list whole names", "holds %q, which is not the name of a variable", name)
		}
	}
	for _, path := range m.Retirement.Disposable.Work {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			return m.broken("retirement.disposable.work", "name paths below the work tree", "cannot hold %q", path)
		}
	}
	return nil
}

// HookEvents lists the events that it has hooks for.
func (m *Manifest) HookEvents() []string {
	return append([]string{}, slices.Sorted(maps.Keys(m.Hooks))...)
}

// Executable reports whether it runs code or widens an agent's environment, and so needs approval.
func (m *Manifest) Executable() bool {
	return len(m.Hooks)+len(m.Commands)+len(m.Environment)+len(m.InheritEnv) > 0
}

// CheckCompatible refuses a capability that asks for another version of OATS.
func (m *Manifest) CheckCompatible() error {
	have, rule := "v"+version.Contract, strings.TrimSpace(m.Compatibility.OATS)
	want := "v" + strings.TrimLeft(rule, ">=^ ")
	ok := true
	switch order := semver.Compare(have, want); {
	case semver.Canonical(want) != want:
	case strings.HasPrefix(rule, ">="):
		ok = order >= 0
	case strings.HasPrefix(rule, "^"):
		ok = order >= 0 && semver.Major(have) == semver.Major(want)
	case "v"+rule == want:
		ok = order == 0
	}
	if ok {
		return nil
	}
	return m.broken("compatibility.oats", "use a version of the capability that fits", "is %q, and this is OATS %s", rule, version.Contract)
}

// Path resolves a path of the manifest, which must exist and stay inside the capability.
func (m *Manifest) Path(field, declared string) (string, error) {
	path, err := filepath.EvalSymlinks(files.From(m.Dir, declared))
	if err != nil {
		return "", m.broken(field, "add the file, or take it out of the manifest", "names %s, which does not exist", declared)
	} else if !files.Within(m.Dir, path) {
		return "", m.broken(field, "keep a capability's files inside its directory", "names %s, which leads outside the capability", declared)
	}
	return path, nil
}

// Program resolves the hook for an event. Without such a hook its File is empty.
func (m *Manifest) Program(event string) (events.HookProgram, error) {
	hook, declared := m.Hooks[event]
	if !declared {
		return events.HookProgram{}, nil
	}
	words := strings.Fields(hook.Command)
	file, err := m.Path("hooks."+event, words[0])
	return events.HookProgram{File: file, Args: strings.Join(words[1:], " "), Environment: m.Environment, Namespaces: m.Namespaces}, err
}
