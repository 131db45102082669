package capability

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

// spelt reports whether text starts with one of first, and holds only those and others.
func spelt(text, first, others string) bool {
	return text != "" && strings.Contains(first, text[:1]) && strings.Trim(text, first+others) == ""
}

// ValidEventName reports whether name is dotted words that can end an event's type.
func ValidEventName(name string) bool {
	return len(name) <= 200 && !slices.ContainsFunc(strings.Split(name, "."), func(word string) bool { return !spelt(word, lower+upper+digits+"@", "-_/") })
}

// targeting is the keys with which a capability would choose its own souls.
type targeting struct {
	Global  json.RawMessage `json:"global"`
	Groups  json.RawMessage `json:"groups"`
	Souls   json.RawMessage `json:"souls"`
	Targets json.RawMessage `json:"targets"`
}

func (t targeting) refuse(m *Manifest) error {
	fields := map[string]json.RawMessage{"global": t.Global, "groups": t.Groups, "souls": t.Souls, "targets": t.Targets}
	for _, field := range Names(fields) {
		if fields[field] != nil {
			return m.broken(field, "take it out; oats-config.yaml says who gets a capability", "is not allowed in a manifest")
		}
	}
	return nil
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
	case m.Command != "" && !spelt(m.Command, lower+digits, "-"):
		return m.broken("command", "use lowercase letters, digits and hyphens", "cannot be %q", m.Command)
	}
	for _, path := range m.Retirement.Disposable.Work {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			return m.broken("retirement.disposable.work", "name paths below the work tree", "cannot hold %q", path)
		}
	}
	for i, need := range m.Requires {
		if cause := need.Mistake(); cause != "" {
			return m.broken(fmt.Sprint("requires.", i), "write {command, why} or {runtime, package, why}", "%s", cause)
		}
	}
	for _, name := range Names(m.Settings) {
		if raw, _ := json.Marshal(m.Settings[name].Default); m.Settings[name].Default != nil && !allows(m.Settings[name], raw) {
			return m.broken("settings."+name+".default", "add it to values, or choose one of them", "is not among its values")
		}
	}
	return cmp.Or(m.validateCommands(), m.validateVariables(), m.validateOperations())
}

func (m *Manifest) validateCommands() error {
	for _, event := range Names(m.Hooks) {
		if !slices.Contains(events.HookEvents(), event) {
			return m.broken("hooks."+event, suggest.OneOf(event, events.HookEvents()), "is not a hook event")
		} else if m.Hooks[event].Required && event != events.HookSpawn {
			return m.broken("hooks."+event, "only a spawn hook can be", "cannot be required")
		}
	}
	for _, key := range Names(m.On) {
		if !ValidEventName(key) || slices.Contains(events.HookEvents(), key) {
			return m.broken("on."+key, "name a type such as "+events.TypeCommitted+", or its beginning", "is not an event type")
		} else if m.On[key].Required {
			return m.broken("on."+key, "only a spawn hook can be", "cannot be required")
		}
	}
	if i := slices.IndexFunc(m.Emits, func(name string) bool { return !ValidEventName(name) }); i >= 0 {
		return m.broken("emits", "give words with dots between them, as in note.saved", "cannot hold %q", m.Emits[i])
	}
	commands := m.commandStrings()
	for _, field := range Names(commands) {
		if strings.TrimSpace(commands[field]) == "" {
			return m.broken(field, "name a file inside the capability", "has no command")
		}
	}
	return nil
}

func (m *Manifest) validateVariables() error {
	for _, name := range slices.Concat(m.Environment, m.InheritEnv) {
		if !environ.ValidName(name) {
			return m.broken("environment or inheritEnv", "list whole names", "holds %q, which is not the name of a variable", name)
		}
	}
	for _, prefix := range m.Namespaces {
		if stem, closed := strings.CutSuffix(prefix, "_"); !closed || !spelt(stem, upper, digits) || events.ReservedVariable(prefix) {
			return m.broken("environmentNamespaces", "use a prefix of your own, such as ACME_", "cannot hold %q", prefix)
		}
	}
	return nil
}

func (m *Manifest) validateOperations() error {
	for _, name := range Names(m.Operations) {
		op, field := m.Operations[name], "operations."+name
		switch {
		case !spelt(name, lower, digits+"-"):
			return m.broken(field, "use lowercase letters, digits and hyphens", "is not the name of an operation")
		case m.Commands[op.Command] == "":
			return m.broken(field+".command", "name a key of commands", "is %q, which is not one of its commands", op.Command)
		case op.Kind != events.OperationAction && op.Kind != events.OperationView:
			return m.broken(field+".kind", "use action or view", "cannot be %q", op.Kind)
		case op.Context != events.ContextHome && op.Context != events.ContextScope:
			return m.broken(field+".context", "use home or scope", "cannot be %q", op.Context)
		}
		for i, arg := range op.Args {
			repeated := slices.ContainsFunc(op.Args[:i], func(other events.OperationArg) bool { return other.Name == arg.Name })
			if repeated || !spelt(arg.Name, lower+upper, digits+"-_") || !spelt(arg.Flag, "-", lower+upper+digits+"_") {
				return m.broken(fmt.Sprint(field, ".args.", i), "give each a name of its own, and a flag that starts with a hyphen", "cannot be %q with the flag %q", arg.Name, arg.Flag)
			}
		}
	}
	return nil
}
