package resolver

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/requires"
	"oats.example/oats/services/resolver/trust"
)

// runnable loads a capability whose code is about to run. It must be intact and approved as it is now.
func (t *selection) runnable(activation config.Activation) (active, error) {
	a, err := t.load(activation)
	if err == nil && !a.trust.Trusted {
		var item events.TrustItem
		if item, err = trust.Capability(a.found); err == nil {
			err = t.demand(item)
		}
	}
	e := events.Classify(err, events.CodeCapabilityBroken)
	if e == nil {
		return a, nil
	} else if slices.Contains([]events.Code{events.CodeUntrusted, events.CodeIntegrityDrift, events.CodeInvalidLock}, e.Code) {
		e.Code = events.CodeCapabilityBlocked
	} else if e.Code == events.CodeUnknownCap {
		e.Code = events.CodeCapabilityBroken
	}
	return a, e
}

// ready says why an operation of a runnable capability cannot run on the selection.
func (t *selection) ready(a active, name string, env func() environ.Env) error {
	if missing := t.lacking(a.ID, a.Settings, env); len(missing) > 0 {
		return requires.Refusal(missing[0]).WithDetails(map[string]any{"missingRequires": missing})
	} else if a.found.Operations[name].Context == events.ContextHome && t.home == "" {
		return events.Errorf(events.CodeOperationUnavailable, "%s runs on an instance", operationName(a.found, name)).WithRemedy("name its home with --home")
	}
	return nil
}

// operationName begins with the layer or, for an additive capability, with its namespace.
func operationName(found capability.Found, name string) string {
	return cmp.Or(found.Layer, found.Command, found.ID) + ":" + name
}

// provider returns the activation of the capability that passes the test.
func (t *selection) provider(what string, clash events.Code, test func(config.Activation, capability.Found) bool) (config.Activation, bool, error) {
	all := slices.DeleteFunc(t.activations(), func(a config.Activation) bool { return !test(a, t.catalog.ByID[a.ID]) })
	if len(all) == 0 {
		return config.Activation{}, false, nil
	} else if len(all) > 1 {
		return all[0], false, events.Errorf(clash, "%s and %s both provide %s", all[0].ID, all[1].ID, what).WithRemedy("switch one off with `oats use ID --disable`")
	}
	return all[0], true, nil
}

func (t *selection) byLayer(layer string) (config.Activation, error) {
	a, exists, err := t.provider("the "+layer+" layer", events.CodeConfigBroken, func(a config.Activation, found capability.Found) bool {
		return found.Manifest == nil && a.Layer == layer || found.Manifest != nil && found.Layer == layer
	})
	if err == nil && !exists {
		err = events.Errorf(events.CodeOperationUnavailable, "nothing fills the %s layer here", layer).WithRemedy("bind a capability with `oats use`; an instance keeps what it was spawned with")
	}
	return a, err
}

// byNamespace returns the capability that has a namespace. If none that is on has it, its activation is zero.
func (t *selection) byNamespace(namespace string) (config.Activation, capability.Found, error) {
	a, on, err := t.provider("the command "+namespace, events.CodeDuplicateNamespace, func(_ config.Activation, found capability.Found) bool {
		return found.Manifest != nil && found.Command == namespace
	})
	if on || err != nil {
		return a, t.catalog.ByID[a.ID], err
	}
	var known []string
	for _, id := range capability.Names(t.catalog.ByID) {
		if found := t.catalog.ByID[id]; found.Command == namespace {
			return a, found, nil
		} else if found.Command != "" {
			known = append(known, found.Command)
		}
	}
	for _, broken := range t.catalog.Broken {
		if broken.Command == namespace {
			return a, broken.Found, broken.Err
		}
	}
	unknown := events.Errorf(events.CodeUnknownCommand, "there is no command %q", namespace)
	if nearest := suggest.Nearest(namespace, known); nearest != "" {
		return a, capability.Found{}, unknown.WithRemedy("did you mean %q?", nearest)
	}
	for _, activation := range t.activations() {
		if _, err := t.catalog.Get(activation.ID, "the config"); err != nil {
			return a, capability.Found{}, unknown.WithRemedy("%s", events.Classify(err, "").Explain())
		}
	}
	return a, capability.Found{}, unknown
}

// namespaced checks a typed command, and returns the action that it is, if any.
func namespaced(activation config.Activation, found capability.Found, command string) (action string, err error) {
	if activation.ID == "" {
		return "", events.Errorf(events.CodeCapabilityInactive, "%s is not switched on here", found.ID).WithRemedy("run `oats use %s`, or name a soul that has it with --soul", found.ID)
	} else if _, has := found.Commands[command]; !has {
		return "", events.Errorf(events.CodeUnknownCommand, "%s has no command %q", found.ID, command).WithRemedy("%s", offer(command, capability.Names(found.Commands)))
	}
	for _, name := range append([]string{command}, capability.Names(found.Operations)...) {
		if op := found.Operations[name]; op.Command == command && op.Kind == events.OperationAction {
			return name, nil
		}
	}
	return "", nil
}

func offer(word string, known []string) string {
	if len(known) == 0 {
		return "it has none"
	}
	return suggest.OneOf(word, known)
}

func describeCommands(found capability.Found) events.Invocation {
	return events.Invocation{Capability: found.ID, Version: found.Version, Description: found.Description, Commands: capability.Names(found.Commands)}
}

func (t *selection) invocation(a active, command string) (inv events.Invocation, err error) {
	inv, team := describeCommands(a.found), cmp.Or(t.team(), &events.Team{})
	settings, _ := json.Marshal(a.Settings) // They were decoded from JSON.
	inv.About, inv.Argv, inv.Variables = t.ref(), []string{cmp.Or(a.found.Command, a.ID), command}, map[string]string{
		"OATS_CAPABILITY": a.ID, "OATS_SETTINGS": string(settings), "OATS_TEAM_NAME": team.Name, "OATS_TEAM_ID": team.ID, "OATS_TEAM_SCOPE": team.Scope,
	}
	inv.File, inv.Args, err = a.found.Split("commands." + command)
	return inv, err
}

func (r *resolver) resolveCommand(ctx context.Context, _ *service.Call, q events.CommandQuery) (events.Invocation, error) {
	t, err := r.selectTarget(ctx, q.Selector)
	if err != nil {
		return events.Invocation{}, err
	}
	activation, found, err := t.byNamespace(q.Namespace)
	if err != nil {
		return events.Invocation{}, err
	} else if q.Help || q.Command == "" {
		return describeCommands(found), nil
	}
	action, err := namespaced(activation, found, q.Command)
	if err != nil || action != "" {
		// An action is checked when it runs, so that a refusal has a receipt too.
		return events.Invocation{Operation: operationName(found, action), Kind: events.OperationAction}, err
	}
	a, err := t.runnable(activation)
	if err != nil {
		return events.Invocation{}, err
	}
	return t.invocation(a, q.Command)
}

func (r *resolver) describeCommand(ctx context.Context, call *service.Call, q events.CommandQuery) (events.Invocation, error) {
	inv, err := r.resolveCommand(ctx, call, q)
	inv.File, inv.Args, inv.Variables = "", nil, nil
	return inv, err
}

// resolveProgram readies a typed command as its user's own oats would, unless it is an action.
func (r *resolver) resolveProgram(ctx context.Context, command []string, call events.ProgramCall) (events.Invocation, error) {
	inv, err := r.resolveCommand(ctx, nil, events.CommandQuery{Selector: call.Selector, Namespace: command[0], Command: command[1]})
	if err != nil || inv.Kind == events.OperationAction {
		return inv, err
	} else if !filepath.IsAbs(call.Cwd) || !files.IsDir(call.Cwd) {
		return inv, events.Errorf(events.CodeBadArgs, "%q is not a directory", call.Cwd).WithRemedy("check --dir")
	}
	inv.Operation, inv.Kind, inv.Cwd = strings.Join(inv.Argv, " "), events.OperationProgram, call.Cwd
	inv.Argv, inv.Args = append(inv.Argv, call.Args...), slices.Concat(inv.Args, call.Args)
	return inv, nil
}

// findOperation returns the provider of an operation, and its name in the manifest.
func (t *selection) findOperation(req events.OperationRequest) (activation config.Activation, name string, err error) {
	if len(req.Command) >= 2 && req.Operation == "" && len(req.Args) == 0 {
		activation, found, err := t.byNamespace(req.Command[0])
		if err == nil {
			name, err = namespaced(activation, found, req.Command[1])
		}
		if err == nil && name == "" {
			err = events.Errorf(events.CodeOperationUnknown, "oats %s %s is not an action", req.Command[0], req.Command[1]).
				WithRemedy("`oats operation run` reaches its operations; %s", offer("", capability.Names(found.Operations)))
		}
		return activation, name, err
	}
	layer, name, _ := strings.Cut(req.Operation, ":")
	if !slices.Contains(events.Layers(), layer) || name == "" || len(req.Command) > 0 {
		return activation, "", events.Errorf(events.CodeBadArgs, "%q is not an operation", req.Operation).
			WithRemedy("write LAYER:NAME, where LAYER is one of %s", strings.Join(events.Layers(), ", "))
	}
	activation, err = t.byLayer(layer)
	return activation, name, err
}

func (r *resolver) resolveOperation(ctx context.Context, _ *service.Call, q events.OperationQuery) (inv events.Invocation, err error) {
	if q.Program != nil && !q.ViewOnly && len(q.Command) >= 2 && q.Command[1] != "" {
		if inv, err = r.resolveProgram(ctx, q.Command, *q.Program); err != nil || inv.Kind == events.OperationProgram {
			return inv, err
		}
	}
	t, err := r.selectTarget(ctx, q.Selector)
	if err != nil {
		return inv, err
	}
	activation, name, err := t.findOperation(q.OperationRequest)
	if err != nil {
		return inv, err
	}
	if found, ok := t.catalog.ByID[activation.ID]; ok {
		if op, declared := found.Operations[name]; !declared {
			return inv, events.Errorf(events.CodeOperationUnknown, "%s has no operation %q", found.ID, name).WithRemedy("%s", offer(name, capability.Names(found.Operations)))
		} else if q.ViewOnly && op.Kind != events.OperationView {
			return inv, events.Errorf(events.CodeNotAView, "%s is an action", operationName(found, name)).WithRemedy("send it as the command %s", events.RunOperation.Name)
		}
	}
	a, err := t.runnable(activation)
	if err == nil {
		err = t.ready(a, name, func() environ.Env { return environ.Env{"PATH=" + q.Path} })
	}
	if err != nil {
		return inv, err
	}
	op := a.found.Operations[name]
	args, argsErr := operationArgs(op, q.OperationRequest)
	if inv, err = t.invocation(a, op.Command); argsErr != nil || err != nil {
		return inv, cmp.Or(argsErr, err)
	}
	inv.Operation, inv.Kind, inv.Argv, inv.Args = operationName(a.found, name), op.Kind, append(inv.Argv, args...), slices.Concat(inv.Args, args, []string{"--json"})
	t.identify(&inv, op.Context)
	return inv, nil
}

// operationArgs puts the declared arguments in their order. A typed command keeps its own.
func operationArgs(op events.Operation, req events.OperationRequest) (args []string, err error) {
	if len(req.Command) > 0 {
		return req.Command[2:], nil
	}
	var names []string
	for _, arg := range op.Args {
		value, given := req.Args[arg.Name]
		if names = append(names, arg.Name); given && !strings.Contains(value, "\x00") {
			args = append(args, arg.Flag, value)
		} else if given || arg.Required {
			err = events.Errorf(events.CodeBadArgs, "%s needs text as its argument %s", req.Operation, arg.Name).WithRemedy("add --arg %s=VALUE", arg.Name)
		}
	}
	for _, name := range capability.Names(req.Args) {
		if !slices.Contains(names, name) {
			return nil, events.Errorf(events.CodeBadArgs, "%s has no argument %q", req.Operation, name).WithRemedy("%s", offer(name, names))
		}
	}
	return args, err
}

// identify gives an operation the identity of its target, and no other.
func (t *selection) identify(inv *events.Invocation, context string) {
	inv.Cwd = t.context
	maps.Copy(inv.Variables, map[string]string{"OATS_OPERATION": inv.Operation, "OATS_CONTEXT": t.context, "OATS_WORKSPACE": t.workspace()})
	if t.soul.Name != "" {
		maps.Copy(inv.Variables, map[string]string{"OATS_ROOT": t.soul.Root, "PI_AGENTS_ROOT": t.soul.Root, "OATS_AGENT": t.soul.Name, "OATS_SOUL": t.soul.SoulDir()})
	}
	if context != events.ContextHome {
		inv.About.Instance, inv.About.Home = "", ""
		return
	}
	inv.Cwd = t.home
	maps.Copy(inv.Variables, map[string]string{
		"OATS_INSTANCE": inv.About.Instance, "PI_AGENT_INSTANCE": inv.About.Instance, "OATS_INSTANCE_HOME": t.home, "PI_AGENT_HOME": t.home, "OATS_HOME": t.home,
	})
}
