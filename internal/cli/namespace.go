package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/program"
	"oats.example/oats/pkg/events"
)

// namespaceOf returns the arguments from a capability's namespace on, or nil
// if they are for the kernel, whose commands win.
func (a *app) namespaceOf(root *cobra.Command) []string {
	at := 0
	for ; at < len(a.Args) && strings.HasPrefix(a.Args[at], "-"); at++ {
		name, _, joined := strings.Cut(strings.TrimPrefix(a.Args[at], "--"), "=")
		if flag := root.PersistentFlags().Lookup(name); flag == nil {
			return nil
		} else if !joined && flag.NoOptDefVal == "" {
			at++
		}
	}
	if at >= len(a.Args) {
		return nil
	}
	name := a.Args[at]
	if name == "" || name[0] == '_' || name == "help" || name == "completion" ||
		slices.ContainsFunc(root.Commands(), func(cmd *cobra.Command) bool { return cmd.Name() == name || cmd.HasAlias(name) }) ||
		root.PersistentFlags().Parse(a.Args[:at]) != nil {
		return nil
	}
	if a.json {
		return append(slices.Clone(a.Args[at:]), "--json")
	}
	return a.Args[at:]
}

// takeMachine reads the flags that choose the machine among a capability's arguments, and returns the others.
func (a *app) takeMachine(root *cobra.Command, args []string) (rest []string, err error) {
	var taken []string
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		switch name, _, joined := strings.Cut(args[0], "="); {
		case name != "--server" && name != "--host":
			rest = append(rest, args[0])
		case joined || len(args) == 1:
			taken = append(taken, args[0])
		default:
			taken, args = append(taken, args[:2]...), args[1:]
		}
	}
	if err := root.PersistentFlags().Parse(taken); err != nil {
		return nil, flagError(root, err)
	}
	// Without --host, a --queue is the command's own.
	if at := slices.IndexFunc(rest, func(arg string) bool { return arg == "--queue" || strings.HasPrefix(arg, "--queue=") }); at >= 0 && a.host != "" {
		if err := root.PersistentFlags().Parse(rest[at : at+1]); err != nil {
			return nil, flagError(root, err)
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return append(rest, args...), a.aim(root)
}

// ownSelector is the instance that the caller is, or stands in, unless a flag says otherwise.
func (a *app) ownSelector(sel events.Selector) (events.Selector, error) {
	sel, err := a.selector(sel)
	if sel.From = cmp.Or(a.Env.Get("PI_AGENT_HOME"), a.Env.Get("OATS_HOME"), a.Env.Get("OATS_INSTANCE_HOME")); sel.From == "" && sel.Soul == "" {
		sel.From = sel.Dir
	}
	return sel, err
}

// takeFlags reads the kernel's own flags among a capability's arguments, and returns the others.
func (a *app) takeFlags(args []string, sel *events.Selector) (rest []string, help bool) {
	values := map[string]*string{"--dir": &a.dir, "--soul": &sel.Soul, "--home": &sel.Home, "--request-id": &a.requestID}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		switch into := values[name]; {
		case args[i] == "--":
			return append(rest, args[i:]...), help
		case args[i] == "--json":
			a.json = true
		case args[i] == "--help" || args[i] == "-h":
			help = true
		case into != nil && joined:
			*into = value
		case into != nil && i+1 < len(args):
			i++
			*into = args[i]
		default:
			rest = append(rest, args[i])
		}
	}
	return rest, help
}

// runNamespaced runs `oats NAMESPACE COMMAND ...`. A declared action goes
// through the operations service; any other command takes this process over.
func (a *app) runNamespaced(ctx context.Context, root *cobra.Command, args []string) (err error) {
	if args, err = a.takeMachine(root, args); err != nil {
		return err
	}
	a.routed.needs.Features = []string{"operations"}
	if args, err = a.instanceToHome(ctx, args); err != nil {
		return err
	}
	q := events.CommandQuery{Namespace: args[0]}
	var given events.Selector
	rest, help := a.takeFlags(args[1:], &given)
	if q.Help = help; len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		q.Command = rest[0]
	}
	// --home may be a flag of the command's own, so it counts only if it names a home.
	if q.Selector, err = a.ownSelector(given); err != nil {
		return err
	}
	action := events.OperationRequest{Selector: q.Selector, Command: append([]string{args[0]}, rest...)}
	if a.host != "" {
		// Only a host's own clients may look a command up. It refuses any that is not an action.
		if help || q.Command == "" {
			return events.Errorf(events.CodeBadArgs, "with --host, oats %s needs a command, and has no help", q.Namespace).WithRemedy("`oats inspect` lists the operations")
		}
		return a.runAction(ctx, action)
	} else if q.Home != "" {
		q.Selector, err = a.selector(events.Selector{Soul: q.Soul, From: q.Home})
	}
	inv, askErr := ask(ctx, a, events.ResolveCommand, q)
	switch err = cmp.Or(err, askErr); {
	case errors.Is(err, events.CodeUnknownCommand) && events.Classify(err, "").Remedy == "":
		return unknownCommand(root, args[0])
	case errors.Is(err, events.CodeConfigBroken) && nearestCommand(root, args[0]) != "":
		return unknownCommand(root, args[0])
	case err != nil:
		return err
	case q.Help || q.Command == "":
		return a.namespaceHelp(q, inv)
	case inv.Kind == events.OperationAction:
		return a.runAction(ctx, action)
	case a.server != "":
		return a.typeOnServer(ctx, args)
	}
	at := slices.Index(args[1:], q.Command) + 1
	return a.become(inv, slices.Concat(args[1:at], args[at+1:]))
}

func (a *app) runAction(ctx context.Context, action events.OperationRequest) error {
	result, err := do(ctx, a, events.RunOperation, action)
	return report(a, func(json.RawMessage) { a.printOperation(result) })(result.Result, err)
}

// instanceToHome lets --instance stand for --home on another machine, where the user cannot go into a home.
func (a *app) instanceToHome(ctx context.Context, args []string) ([]string, error) {
	at := slices.IndexFunc(args, func(arg string) bool {
		return arg == "--" || arg == "--instance" || strings.HasPrefix(arg, "--instance=")
	})
	if !a.remote() || at < 0 || args[at] == "--" {
		return args, nil
	}
	end := at + 1
	_, name, joined := strings.Cut(args[at], "=")
	if !joined && end < len(args) {
		name, end = args[end], end+1
	}
	var given events.Selector
	a.takeFlags(args, &given)
	t, err := a.target([]string{name}, given.Home)
	if err != nil {
		return nil, err
	}
	ref, err := ask(ctx, a, events.Locate, t)
	a.routed.extra = map[string]any{"sourceInstance": ref.Instance, "sourceHome": ref.Home}
	return slices.Concat(args[:at], []string{"--home=" + ref.Home}, args[end:]), err
}

// become hands the terminal, the signals and the exit status to the command.
func (a *app) become(inv events.Invocation, args []string) error {
	// A script that serves as both hook and command tells them apart by OATS_EVENT.
	env := program.Reaching(a.Program, a.Env.Keep(func(name string) bool { return name != "OATS_EVENT" }).With(inv.Variables))
	argv, err := program.Argv(inv.File, env, events.CodeCapabilityBroken)
	if err != nil {
		return err
	}
	err = syscall.Exec(argv[0], slices.Concat(argv, inv.Args, args), env)
	return events.Errorf(events.CodeCapabilityBroken, "cannot start %s: %v", inv.File, err).WithRemedy("check its #! line")
}

func (a *app) namespaceHelp(q events.CommandQuery, inv events.Invocation) error {
	help := fmt.Sprintf("%s %s: %s\n\nUsage:\n  oats %s COMMAND [ARGUMENT...]\n\nCommands:\n  %s",
		inv.Capability, inv.Version, inv.Description, q.Namespace, cmp.Or(strings.Join(inv.Commands, "\n  "), "none"))
	switch {
	case q.Help && a.json:
		return a.envelope(map[string]any{
			"capability": inv.Capability, "namespace": q.Namespace, "command": events.Optional(q.Command), "commands": inv.Commands, "description": inv.Description, "help": help,
		})
	case q.Help:
		a.out.line("%s", help)
	case a.json:
		return events.Errorf(events.CodeUnknownCommand, "oats %s needs a command", q.Namespace).WithRemedy("`oats %s --help` lists them", q.Namespace)
	default:
		a.err.line("%s", help)
	}
	return nil
}
