// Package capability finds capabilities on disk, reads their manifests and digests them.
package capability

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/requires"
)

// ManifestFile is the name of a capability's manifest.
const ManifestFile = "oats.json"

// Manifest is an oats.json.
type Manifest struct {
	ID            string                      `json:"capability"`
	Version       string                      `json:"version"`
	Description   string                      `json:"description"`
	Compatibility Compatibility               `json:"compatibility"`
	Layer         string                      `json:"layer"`
	Command       string                      `json:"command"`
	Commands      map[string]string           `json:"commands"`
	Operations    map[string]events.Operation `json:"operations"`
	Hooks         map[string]Hook             `json:"hooks"`
	On            map[string]Hook             `json:"on"`
	Emits         []string                    `json:"emits"`
	Skills        []string                    `json:"skills"`
	Inject        string                      `json:"inject"`
	Agents        []string                    `json:"agents"`
	Environment   []string                    `json:"environment"`
	Namespaces    []string                    `json:"environmentNamespaces"`
	InheritEnv    []string                    `json:"inheritEnv"`
	Settings      map[string]events.Setting   `json:"settings"`
	Requires      []requires.Need             `json:"requires"`
	Retirement    struct {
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
	// Agent limits a command under `on` to the events of one soul's instances.
	Agent string `json:"agent"`
	// Repeatable has a command under `on` run again if the daemon dies under it.
	Repeatable bool `json:"repeatable"`
}

// UnmarshalJSON also takes the command string alone.
func (h *Hook) UnmarshalJSON(raw []byte) error {
	if bytes.HasPrefix(raw, []byte(`"`)) {
		return json.Unmarshal(raw, &h.Command)
	}
	type plain Hook
	return json.Unmarshal(raw, (*plain)(h))
}

// Compatibility is the versions of OATS that a capability or a package works with.
type Compatibility struct {
	OATS string `json:"oats"`
}

// Check refuses, as a mistake in file, a rule that asks for another version of OATS.
func (c Compatibility) Check(file jsonfile.File) error {
	have, rule := "v"+version.Contract, strings.TrimSpace(c.OATS)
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
	return file.Fail("compatibility.oats", "use a version of it that fits", "is %q, and this is OATS %s", rule, version.Contract)
}

// Read reads and checks the manifest in a canonical directory.
func Read(dir string) (*Manifest, error) {
	m := &Manifest{Dir: dir}
	content := struct {
		*Manifest
		targeting
	}{Manifest: m}
	if err := m.source().Read(&content); err != nil {
		// The decoder names the struct that is embedded here.
		e := events.Classify(err, events.CodeCapabilityBroken)
		e.Message = strings.Replace(e.Message, ": Manifest.", ": ", 1)
		return m, e
	}
	m.fillOperations()
	return m, cmp.Or(m.validate(), content.refuse(m))
}

func (m *Manifest) fillOperations() {
	for name, op := range m.Operations {
		op.Kind, op.Context = cmp.Or(op.Kind, events.OperationAction), cmp.Or(op.Context, events.ContextHome)
		op.Args = append([]events.OperationArg{}, op.Args...)
		for i, arg := range op.Args {
			op.Args[i].Flag = cmp.Or(arg.Flag, "--"+arg.Name)
		}
		m.Operations[name] = op
	}
}

// File returns the manifest's path.
func (m *Manifest) File() string { return filepath.Join(m.Dir, ManifestFile) }

func (m *Manifest) source() jsonfile.File {
	return jsonfile.File{Path: m.File(), Code: events.CodeCapabilityBroken}
}

func (m *Manifest) broken(field, remedy, format string, args ...any) error {
	return m.source().Fail(field, remedy, format, args...)
}

// Names lists the keys of a map in order. It is never nil.
func Names[V any](of map[string]V) []string {
	return append([]string{}, slices.Sorted(maps.Keys(of))...)
}

// Surface lists what it runs, and what it adds to an agent's environment.
func (m *Manifest) Surface() events.Surface {
	return events.Surface{
		Commands: Names(m.Commands), Hooks: Names(m.Hooks), On: Names(m.On),
		Environment: append([]string{}, m.Environment...), InheritEnv: m.InheritEnv,
	}
}

// Executable reports whether it has a surface, and so needs approval.
func (m *Manifest) Executable() bool {
	return len(m.Hooks)+len(m.On)+len(m.Commands)+len(m.Environment)+len(m.InheritEnv) > 0
}

// CheckCompatible refuses a capability that asks for another version of OATS.
func (m *Manifest) CheckCompatible() error { return m.Compatibility.Check(m.source()) }

// Settle fills the gaps in settings with the defaults. It fails on a value that is not allowed.
func (m *Manifest) Settle(given events.Settings) (settings events.Settings, err error) {
	settings = events.Settings{}
	maps.Copy(settings, given)
	for _, name := range Names(m.Settings) {
		declared := m.Settings[name]
		if raw, set := given[name]; !set && declared.Default != nil {
			settings[name], _ = json.Marshal(declared.Default) // It was decoded from JSON.
		} else if set && !allows(declared, raw) {
			allowed, _ := json.Marshal(declared.Values)
			err = cmp.Or[error](err, events.Errorf(events.CodeConfigBroken, "the setting %s of %s cannot be %s", name, m.ID, raw).WithRemedy("use one of %s", allowed))
		}
	}
	return settings, err
}

func allows(declared events.Setting, raw json.RawMessage) bool {
	var value any
	_ = json.Unmarshal(raw, &value) // What cannot be read is null.
	return declared.Values == nil || slices.ContainsFunc(declared.Values, func(allowed any) bool {
		// YAML makes a number of an unquoted 2, where the manifest may list "2".
		return reflect.DeepEqual(allowed, value) || allowed == any(string(raw))
	})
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

// Paths lists each path that the manifest names, after its field.
func (m *Manifest) Paths() (paths [][2]string) {
	for _, path := range m.Skills {
		paths = append(paths, [2]string{"skills", path})
	}
	for _, path := range m.Agents {
		paths = append(paths, [2]string{"agents", path})
	}
	if m.Inject != "" {
		paths = append(paths, [2]string{"inject", m.Inject})
	}
	commands := m.commandStrings()
	for _, field := range Names(commands) {
		paths = append(paths, [2]string{field, strings.Fields(commands[field])[0]})
	}
	return paths
}

// CheckFiles resolves all of [Manifest.Paths].
func (m *Manifest) CheckFiles() error {
	for _, path := range m.Paths() {
		if _, err := m.Path(path[0], path[1]); err != nil {
			return err
		}
	}
	return nil
}

// commandStrings maps the field of each command string to it.
func (m *Manifest) commandStrings() map[string]string {
	all := map[string]string{}
	for name, command := range m.Commands {
		all["commands."+name] = command
	}
	for event, hook := range m.Hooks {
		all["hooks."+event] = hook.Command
	}
	for event, hook := range m.On {
		all["on."+event] = hook.Command
	}
	return all
}

// Split resolves the command string in a field to its file and its other words.
func (m *Manifest) Split(field string) (file string, args []string, err error) {
	words := strings.Fields(m.commandStrings()[field])
	if len(words) == 0 {
		return "", nil, nil
	}
	file, err = m.Path(field, words[0])
	return file, words[1:], err
}

// Program resolves the hook for an event, or the command under a key of `on`. Without one its File is empty.
func (m *Manifest) Program(event string) (events.HookProgram, error) {
	field := "on." + event
	if slices.Contains(events.HookEvents(), event) {
		field = "hooks." + event
	}
	file, args, err := m.Split(field)
	return events.HookProgram{File: file, Args: strings.Join(args, " "), Environment: m.Environment, Namespaces: m.Namespaces}, err
}
