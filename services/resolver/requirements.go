package resolver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/requires"
	"oats.example/oats/services/resolver/soul"
)

// lazyEnv asks the caller only if something needs to know.
func lazyEnv(ctx context.Context, call *service.Call) func() environ.Env {
	return func() environ.Env {
		env, _ := call.Env(ctx, "") // It is usable even with an error.
		return env.Anonymous()
	}
}

// lacking lists the programs that a capability needs and the caller lacks.
func (s *scope) lacking(id string, settings events.Settings, env func() environ.Env) []events.Requirement {
	if found, ok := s.catalog.ByID[id]; ok && len(found.Requires) > 0 {
		return requires.Commands(id, found.Requires, settings, env())
	}
	return []events.Requirement{}
}

// lackingPackages is [scope.lacking] for the packages of a harness.
func (s *scope) lackingPackages(ctx context.Context, id string, settings events.Settings, harness events.Runtime, env func() environ.Env) ([]events.Requirement, error) {
	if found, ok := s.catalog.ByID[id]; ok && len(found.Requires) > 0 {
		return requires.Packages(ctx, id, found.Requires, settings, harness, env())
	}
	return nil, nil
}

// checkRequirements warns of a missing program, and refuses a spawn whose harness lacks a package.
func (s *scope) checkRequirements(ctx context.Context, p *events.Plan, env func() environ.Env) error {
	for i, c := range p.CapabilityRuntime {
		for _, missing := range s.lacking(c.ID, c.Settings, env) {
			raw, _ := json.Marshal(missing) // It was decoded from JSON.
			p.CapabilityRuntime[i].MissingRequires = append(p.CapabilityRuntime[i].MissingRequires, raw)
			s.warnings = append(s.warnings, requires.Refusal(missing).Explain())
		}
		if missing, err := s.lackingPackages(ctx, c.ID, c.Settings, p.Runtime, env); err != nil {
			return err
		} else if len(missing) > 0 {
			return requires.Refusal(missing[0])
		}
	}
	return nil
}

// requirements lists what is lacking for the capabilities that are on in a context, for anyone or for one of its souls.
func (r *resolver) requirements(ctx context.Context, dir string, env func() environ.Env) ([]events.Requirement, error) {
	t, err := r.selectTarget(ctx, events.Selector{Dir: dir})
	if err != nil {
		return nil, err
	}
	souls := []soul.Soul{{}}
	if t.root != "" {
		souls = append(souls, soul.List(t.root)...)
	}
	var all []events.Requirement
	for _, one := range souls {
		harness, unusable := t.runtime(cmp.Or(one.Keys["runtime"], events.RuntimePi))
		for _, a := range t.chain.Activate(one.Name, one.Keys["type"]) {
			settings := t.settled(a)
			all = append(all, t.lacking(a.ID, settings, env)...)
			if one.Name != "" && unusable == nil {
				missing, _ := t.lackingPackages(ctx, a.ID, settings, harness, env) // A spawn reports a harness that cannot be asked.
				all = append(all, missing...)
			}
		}
	}
	return all, nil
}

// meetRequirements reports what is lacking, and installs only what accept names.
func (e *edit) meetRequirements(ctx context.Context, contexts, accept []string, result *events.ReconcileResult) error {
	env := lazyEnv(ctx, e.call)
	for _, dir := range contexts {
		lacking, err := e.requirements(ctx, dir, env)
		if err != nil {
			result.Failures = append(result.Failures, failedArtifact(events.Artifact{ID: dir, Kind: "config", Level: dir}, err))
		}
		for _, r := range lacking {
			i := slices.IndexFunc(result.Requirements, func(known events.Requirement) bool { return known.ID == r.ID })
			if i < 0 {
				result.Requirements = append(result.Requirements, r)
			} else if other := result.Requirements[i]; slices.Contains(accept, r.ID) && !slices.EqualFunc(other.Plan, r.Plan, slices.Equal) {
				return events.Errorf(events.CodeCapabilityRequires, "%s and %s would install %s in different ways", other.Capability, r.Capability, r.ID).WithRemedy("install it yourself")
			}
		}
	}
	for i, r := range result.Requirements {
		if !slices.Contains(accept, r.ID) {
			continue
		}
		err := e.call.Step("install "+r.ID, func() error { return requires.Install(ctx, r, e.call.ForSubprocess(env())) })
		if _, found := env().LookPath(r.Command); err == nil && r.Command != "" && !found {
			err = events.Errorf(events.CodeCapabilityRequires, "it was installed, but is not on the PATH").WithRemedy("add the installer's bin directory to the PATH")
		}
		if result.Requirements[i].Status = "installed"; err != nil {
			result.Requirements[i].Status = "failed"
			result.Failures = append(result.Failures, failedArtifact(events.Artifact{ID: r.ID, Kind: "requirement", Level: result.Boundary}, err))
		}
	}
	return nil
}
