package resolver

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/requires"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

// survey is a look at everything that a spawn from one place could come to use.
type survey struct {
	site
	// here is the config of the place itself. Souls with other repositories have their own.
	here     *scope
	items    []events.TrustItem
	problems []events.Problem
}

func (r *resolver) survey(ctx context.Context, place events.Place) (*survey, error) {
	s, err := r.locate(ctx, place)
	if err != nil {
		return nil, err
	}
	// A linked worktree's copy of the config is never the one that a spawn reads.
	primary, err := root.Primary(ctx, s.dir)
	if err != nil {
		return nil, err
	}
	sv := &survey{site: s, items: []events.TrustItem{}, problems: []events.Problem{}}
	if sv.here, err = r.openScope(primary, s.dir); err != nil {
		return nil, err
	}
	scopes := []*scope{sv.here}
	sv.lookAtScope(sv.here)
	var souls []soul.Soul
	if s.root != "" {
		souls = slices.DeleteFunc(soul.List(s.root), func(one soul.Soul) bool { return s.adopt(one).Capability != "" })
	}
	for _, one := range append(souls, s.capabilityAgents()...) {
		context := s.contextOf(ctx, one)
		i := slices.IndexFunc(scopes, func(sc *scope) bool { return sc.context == context })
		if i < 0 {
			sc, err := r.openScope(context, s.dir)
			if sv.note(err); err != nil {
				continue
			}
			sv.lookAtScope(sc)
			i, scopes = len(scopes), append(scopes, sc)
		}
		sv.lookAtSoul(scopes[i], one)
	}
	for _, sc := range scopes {
		for _, item := range sc.items {
			if !slices.ContainsFunc(sv.items, trust.Same(item)) {
				sv.items = append(sv.items, item)
			}
		}
	}
	sv.lookAtJobs(ctx)
	return sv, nil
}

func problemOf(err error) events.Problem {
	e := events.Classify(err, events.CodeConfigBroken)
	return events.Problem{Code: e.Code, Message: e.Message, Remedy: e.Remedy}
}

func (sv *survey) note(err error) {
	if err != nil && !slices.Contains(sv.problems, problemOf(err)) {
		sv.problems = append(sv.problems, problemOf(err))
	}
}

// lookAtScope resolves what does not depend on a soul, for the items that this brings up.
func (sv *survey) lookAtScope(sc *scope) {
	sc.lenient = true
	for _, broken := range sc.catalog.Broken {
		sv.note(broken.Err)
	}
	_, lockErr := sc.catalog.Locks()
	sv.note(lockErr)
	for _, id := range sc.catalog.IDs() {
		// What differs from its lock cannot be approved.
		found := sc.catalog.ByID[id]
		if _, err := found.Verify(); err != nil {
			sv.note(err)
		} else if found.Executable() {
			item, err := trust.Capability(found)
			if sv.note(err); err == nil {
				sc.judge(item)
			}
		}
	}
	for _, name := range sc.chain.RuntimeNames() {
		_, err := sc.runtime(name)
		sv.note(err)
		sv.note(sc.launchOptions(&events.Plan{Runtime: events.Runtime{Name: name}}, soul.Soul{}, events.SpawnRequest{Policy: events.Policy{Mode: events.ModeRPC}}))
	}
	sc.yolo()
	sc.inheritEnv()
	sc.kernelInjection()
	sc.configBlocks()
	_, _, setupErr := sc.worktreeMode()
	_, err := sc.activate("", "")
	sv.note(errors.Join(setupErr, err))
}

func (sv *survey) lookAtSoul(sc *scope, one soul.Soul) {
	if sv.note(one.Err); one.Err == nil {
		sv.note(sc.fill(&events.Plan{}, soul.Draft{Soul: one}, events.SpawnRequest{}))
		for _, idle := range sc.idleConfig(one) {
			sv.note(idle)
		}
	}
}

// diagnose shows how the config resolves. Only a config that cannot be read at all is an error.
func (r *resolver) diagnose(ctx context.Context, call *service.Call, req events.DoctorRequest) (events.Diagnosis, error) {
	sv, err := r.survey(ctx, req.Place)
	if err != nil {
		return events.Diagnosis{}, err
	}
	sc, one := sv.here, soul.Soul{}
	if req.Soul != "" {
		var exists bool
		if one, exists, err = sv.findSoul(req.Soul, true); err != nil || !exists || one.Err != nil {
			return events.Diagnosis{}, cmp.Or(err, one.Err, sv.unknownSoul(req.Soul))
		}
		if sc, err = r.openScope(sv.contextOf(ctx, one), sv.dir); err != nil {
			return events.Diagnosis{}, err
		}
		sc.lenient = true
	}
	d, err := sc.describe(one)
	for _, c := range d.Capabilities {
		for _, missing := range sc.lacking(c.ID, c.Settings, lazyEnv(ctx, call)) {
			sv.note(requires.Refusal(missing))
		}
	}
	for _, item := range sv.items {
		if !item.Approved {
			sv.note(trust.Refusal(item))
		}
	}
	d.Root, d.Trust, d.Problems = sv.root, sv.items, sv.problems
	return d, err
}

// describe resolves the scope for one soul, which may be the zero Soul.
func (s *scope) describe(one soul.Soul) (events.Diagnosis, error) {
	d := events.Diagnosis{
		Context: s.context, Team: s.chain.Team(), Chain: s.levels(), Injects: s.configBlocks(),
		Capabilities: []events.DiagnosedCapability{}, InheritEnv: s.inheritEnv(),
	}
	for _, name := range s.chain.RuntimeNames() {
		if runtime, err := s.runtime(name); err == nil {
			d.Runtimes = append(d.Runtimes, runtime)
		}
	}
	if file := s.kernelInjection(); file != "" {
		d.KernelInjection = &events.Instruction{Source: "kernel:oats", File: file}
	}
	all, err := s.activate(one.Name, one.Keys["type"])
	if err != nil {
		return d, err
	}
	d.Layers = s.layers(all)
	draft := soul.Draft{Soul: one}
	if one.Name == "" {
		draft.Instructions = "\n"
	}
	composed, err := s.compose(draft, cmp.Or(one.Keys["work"], events.WorkCheckout), all)
	for i, described := range composed.Capabilities {
		d.Capabilities = append(d.Capabilities, events.DiagnosedCapability{Capability: described, Trust: all[i].trust})
	}
	if one.Name != "" {
		d.ComposedInstructions, d.InstructionBlocks, d.Skills = composed.Text, composed.Instructions, composed.Skills
	}
	return d, err
}

func (s *scope) levels() []events.Level {
	levels := []events.Level{}
	for _, level := range s.chain {
		levels = append(levels, events.Level{File: level.File(), Level: level.Dir, LevelKind: level.Kind()})
	}
	return levels
}
