package resolver

import (
	"context"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/slug"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/soul"
)

func (e *edit) addType(_ context.Context, req events.AddTypeRequest) (events.AgentType, error) {
	added := events.AgentType{Name: req.Name, Description: req.Description}
	s, err := e.openLevel(req.Dir)
	if err != nil {
		return added, err
	} else if added.Level = s.context; req.Name != slug.Of(req.Name) {
		return added, events.Errorf(events.CodeBadArgs, "a type cannot be named %q", req.Name).WithRemedy("use lowercase letters, digits and hyphens, as in %s", slug.Of(req.Name))
	} else if slices.ContainsFunc(s.chain[0].AgentTypes, func(t events.AgentType) bool { return t.Name == req.Name }) {
		return added, events.Errorf(events.CodeBadArgs, "%s has the type %s already", s.chain[0].File(), req.Name).WithRemedy("edit it there")
	}
	return added, e.editLevel(s, func(editor *yamlfile.Editor) {
		if editor.Document().At("agent-types").IsList() {
			editor.Set(map[string]any{}, "agent-types")
			for _, listed := range s.chain[0].AgentTypes {
				editor.Set(map[string]any{}, "agent-types", listed.Name)
			}
		}
		if editor.Set(map[string]any{}, "agent-types", req.Name); req.Description != "" {
			editor.Set(req.Description, "agent-types", req.Name, "description")
		}
	})
}

func (r *resolver) listTypes(ctx context.Context, _ *service.Call, place events.Place) ([]events.AgentType, error) {
	t, err := r.selectTarget(ctx, events.Selector{Dir: place.Dir})
	if err != nil {
		return nil, err
	}
	types := []events.AgentType{}
	index := func(first events.AgentType) int {
		if i := slices.IndexFunc(types, func(known events.AgentType) bool { return known.Name == first.Name }); i >= 0 {
			return i
		}
		types = append(types, first)
		return len(types) - 1
	}
	for _, level := range t.chain {
		for _, declared := range level.AgentTypes {
			index(declared)
		}
	}
	souls, _, err := t.teamSouls()
	for _, one := range souls {
		if name := one.Keys["type"]; name != "" {
			i := index(events.AgentType{Name: name})
			types[i].Souls = append(types[i].Souls, one.Name)
		}
	}
	return types, err
}

// strayType points out a soul whose type no config knows, though they know
// others. Types are only descriptive, so this stops nothing.
func (s *scope) strayType(of soul.Soul) *events.Error {
	var known []string
	for _, level := range s.chain {
		for _, declared := range level.AgentTypes {
			known = append(known, declared.Name)
		}
	}
	name := of.Keys["type"]
	bound := s.chain.Nearest(func(l *config.Level) bool {
		return slices.ContainsFunc(l.Entries, func(e config.Entry) bool { _, has := e.Types[name]; return has })
	})
	if name == "" || len(known) == 0 || slices.Contains(known, name) || bound != nil || of.Capability != "" {
		return nil
	}
	return events.Errorf(events.CodeSoulBroken, "the type %q of %s is in no config, so nothing is bound to it", name, of.Name).WithRemedy("%s", suggest.OneOf(name, known))
}
