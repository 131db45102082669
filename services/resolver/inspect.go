package resolver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
)

// inspector describes a selection. Only one that cannot be opened is an error; all else is a problem in the answer.
type inspector struct {
	*selection
	env    func() environ.Env
	on     []config.Activation
	result events.Inspection
}

func (r *resolver) inspect(ctx context.Context, call *service.Call, sel events.Selector) (events.Inspection, error) {
	t, err := r.selectTarget(ctx, sel)
	if err != nil {
		return events.Inspection{}, err
	}
	in := &inspector{selection: t, env: sync.OnceValue(lazyEnv(ctx, call)), on: t.activations(), result: events.Inspection{
		OperationsAPI: events.OperationsAPI, Kernel: version.Contract, Problems: []events.InspectedProblem{}, Capabilities: []events.InspectedCapability{},
		Scope:     events.InspectedScope{Context: t.context, Workspace: t.workspace(), Team: t.team(), Chain: t.levels()},
		Selected:  events.Selected{Soul: events.Optional(t.soul.Name), AgentsRoot: events.Optional(t.soul.Root), Home: events.Optional(t.home), Source: "config"},
		Knowledge: events.Knowledge{Operations: []events.InspectedOperation{}},
	}}
	if in.result.Layers = t.layerStates(in.on); t.snapshot != nil {
		in.result.Selected.Source = "snapshot"
		in.describeHome()
	}
	in.describeSouls()
	for _, id := range in.capabilityIDs(sel.Bundled) {
		c := in.describeCapability(id)
		if in.result.Capabilities = append(in.result.Capabilities, c); in.result.Layers[events.LayerKnowledge].ID == events.Optional(id) {
			in.result.Knowledge = events.Knowledge{Provider: events.Optional(id), Version: c.Version, Operations: c.Operations}
		}
	}
	for _, broken := range t.catalog.Broken {
		in.note(broken.ID, broken.Err)
	}
	if stray := t.strayType(t.soul); stray != nil {
		in.note("", stray)
	}
	t.lenient = true
	_, err = t.activate(t.soul.Name, t.soul.Keys["type"])
	in.note("", err)
	return in.result, nil
}

func (in *inspector) note(id string, err error) {
	if err == nil {
		return
	}
	problem := problemOf(err)
	if !slices.ContainsFunc(in.result.Problems, func(known events.InspectedProblem) bool { return strings.HasPrefix(known.Message, problem.Message) }) {
		in.result.Problems = append(in.result.Problems, events.InspectedProblem{Problem: problem, Capability: id})
	}
}

// capabilityIDs lists all that is found, locked, named in a config or part of the home.
func (in *inspector) capabilityIDs(bundled bool) []string {
	ids := in.catalog.IDs()
	if bundled {
		ids = capability.Names(in.catalog.ByID)
	}
	locks, err := in.catalog.Locks()
	in.note("", err)
	for _, l := range locks {
		ids = append(ids, l.IDs()...)
	}
	for _, level := range in.chain {
		for _, entry := range level.Entries {
			ids = append(ids, entry.ID)
		}
	}
	for _, a := range in.on {
		ids = append(ids, a.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (in *inspector) describeCapability(id string) events.InspectedCapability {
	c := events.InspectedCapability{ID: id, Activation: in.activation(id), Operations: []events.InspectedOperation{}}
	found, err := in.catalog.Get(id, "the config")
	state := events.HealthMissing
	if err == nil {
		state, err = found.Verify()
		c.Health = health(found, state, err, in.approvals, in.userDir)
	} else {
		found = capability.Found{Manifest: &capability.Manifest{}}
		found.Pin, _ = in.catalog.Pin(id)
		if c.Health = health(found, state, err, in.approvals, in.userDir); !errors.Is(err, events.CodeUnknownCap) {
			c.Health.Status, c.Health.Installed = events.HealthBroken, true
		}
	}
	if c.Health.Status != events.HealthOK && (c.Health.Status != events.HealthUntrusted || c.Activation.Enabled) {
		in.note(id, events.Errorf(events.Code(c.Health.Code), "%s", c.Health.Detail))
	}
	c.Version, c.Description, c.Layer, c.Command = events.Optional(found.Version), events.Optional(found.Description), events.Optional(found.Layer), events.Optional(found.Command)
	c.Origin, c.Level, c.Dir, c.Settings = events.Optional(found.Kind), events.Optional(found.Level), events.Optional(found.Dir), found.Settings
	if pin := found.Pin; pin != nil {
		c.Package, c.Source = events.Optional(pin.Package), events.Optional(pin.From.Source)
		c.Version, c.Level = cmp.Or(c.Version, events.Optional(pin.Version)), cmp.Or(c.Level, events.Optional(pin.Level))
	}
	c.MissingRequires = in.lacking(id, c.Activation.Settings, in.env)
	unavailable := in.availability(id, found)
	for _, name := range capability.Names(found.Operations) {
		op := found.Operations[name]
		reason := unavailable(name)
		c.Operations = append(c.Operations, events.InspectedOperation{
			Name: name, Operation: op, Argv: []string{cmp.Or(found.Command, id), op.Command}, Available: reason == "", Reason: events.Optional(reason),
		})
	}
	return c
}

// availability returns what says why an operation cannot run. It makes the checks that running it makes.
func (in *inspector) availability(id string, found capability.Found) func(operation string) string {
	activation, on := withID(in.on, id)
	load := sync.OnceValues(func() (active, error) {
		if _, err := in.byLayer(found.Layer); err != nil {
			return active{}, err
		}
		return in.runnable(activation)
	})
	return func(operation string) string {
		if !on {
			return id + " is not switched on here"
		} else if found.Layer == "" {
			return id + " fills no layer, so this runs only as its command"
		}
		a, err := load()
		if err == nil {
			err = in.ready(a, operation, in.env)
		}
		if err != nil {
			return events.Classify(err, "").Explain()
		}
		return ""
	}
}

func (in *inspector) activation(id string) events.ActivationState {
	a, on := withID(in.on, id)
	state := events.ActivationState{Enabled: on, Source: in.result.Selected.Source, Provenance: append([]string{}, a.Provenance...), DeclaredAt: []events.Declaration{}}
	if a.ID = id; on {
		state.Target, state.Level = events.Optional(winner(a)), events.Optional(a.Level.Dir)
	}
	state.Settings = in.settled(a)
	var off *config.Level
	for _, level := range in.chain {
		if entry, has := level.Entry(id); has {
			state.DeclaredAt = append(state.DeclaredAt, events.Declaration{Level: level.Dir, Slot: cmp.Or(entry.Layer, "additive"), Targets: capability.Names(entry.Targets())})
			off = cmp.Or(off, in.chain.SwitchedOff(entry.Layer))
		}
	}
	switch {
	case on:
	case in.snapshot != nil:
		state.Reason = "it was not on when this instance was spawned"
	case len(state.DeclaredAt) == 0:
		state.Reason = "no config names it"
	case off != nil:
		state.Reason = "its layer is switched off at " + off.Dir
	default:
		state.Reason = "no binding switches it on for " + cmp.Or(in.soul.Name, "all souls")
	}
	return state
}

// winner is the target of the binding that decided.
func winner(a config.Activation) string {
	if len(a.Provenance) == 0 {
		return ""
	}
	target, _, _ := strings.Cut(a.Provenance[len(a.Provenance)-1], " @ ")
	return target
}
