package resolver

import (
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/soul"
)

// idleConfig points out config that is allowed, has no effect on a soul, and was most likely meant to have one.
func (s *scope) idleConfig(of soul.Soul) (found []*events.Error) {
	workspace := layout.Workspace(of.Root)
	if file := filepath.Join(workspace, layout.Config); workspace != s.context && files.Within(s.context, workspace) && files.Exists(file) {
		found = append(found, errBelowTop(file, s.context))
	}
	for _, a := range s.chain.Activate(of.Name, of.Keys["type"]) {
		if c, known := s.catalog.ByID[a.ID]; known {
			found = append(found, mistypedSettings(c.Manifest, a.Settings)...)
		}
	}
	return found
}

func errBelowTop(config, top string) *events.Error {
	return events.Errorf(events.CodeConfigBroken, "agents that work in %s get nothing from %s, since a spawn reads no config below the top of its repository", top, config).
		WithRemedy("move it and %s/ to %s", layout.Agents, top)
}

// mistypedSettings finds the undeclared settings that are a slip away from a declared one which is not given.
func mistypedSettings(m *capability.Manifest, given events.Settings) (found []*events.Error) {
	absent := slices.DeleteFunc(capability.Names(m.Settings), func(name string) bool { _, has := given[name]; return has })
	for _, key := range capability.Names(given) {
		if _, declared := m.Settings[key]; declared {
			continue
		}
		if meant := suggest.Nearest(key, absent); meant != "" && yamlfile.IsSlip(key, meant) {
			found = append(found, events.Errorf(events.CodeConfigBroken, "%s declares no setting %q", m.ID, key).WithRemedy("did you mean %q?", meant))
		}
	}
	return found
}

func explain(mistakes []*events.Error) (warnings []string) {
	for _, mistake := range mistakes {
		warnings = append(warnings, mistake.Explain())
	}
	return warnings
}
