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

// namesDir reports whether a command will find --dir among its arguments. It gets none that precedes its namespace.
func namesDir(args []string) bool {
	var own app
	own.takeFlags(args, &events.Selector{})
	return own.dir != ""
}

// runNamespaced runs `oats NAMESPACE COMMAND ...`. A declared action goes
// through the operations service; any other command takes this process over.
func (a *app) runNamespaced(ctx context.Context, root *cobra.Command, args []string) (err error) {
	typed := args
	if args, err = a.takeMachine(root, args); len(args) != len(typed) {
		defer func() { err = mayBeItsOwn(err) }()
	}
	if a.routed.needs.Features = []string{"operations"}; err == nil {
		args, err = a.instanceToHome(ctx, args)
	}
	if err != nil {
		return err
	}
	own := handedOver(args)
	q := events.CommandQuery{Namespace: args[0]}
	var given events.Selector
	rest, help := a.takeFlags(own[1:], &given)
	if q.Help = help; len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		q.Command = rest[0]
	}
	// --home may be a flag of the command's own, so it counts only if it names a home.
	if q.Selector, err = a.ownSelector(given); err != nil {
		return err
	}
	action := events.OperationRequest{Selector: q.Selector, Command: append([]string{args[0]}, rest...)}
	if q.Home != "" {
		q.Selector, err = a.selector(events.Selector{Soul: q.Soul, From: q.Home})
	}
	lookUp := events.ResolveCommand
	if a.host != "" {
		lookUp = events.DescribeCommand
	}
	inv, askErr := ask(ctx, a, lookUp, q)
	if at := slices.Index(own[1:], q.Command) + 1; at > 0 {
		own = slices.Concat(own[1:at], own[at+1:])
	}
	switch err = cmp.Or(err, askErr); {
	case errors.Is(err, events.CodeUnknownCommand) && events.Classify(err, "").Remedy == "":
		return unknownCommand(root, args[0])
	case errors.Is(err, events.CodeConfigBroken) && nearestCommand(root, args[0]) != "":
		return unknownCommand(root, args[0])
	case a.host != "" && !q.Help && q.Command != "" && (err == nil || a.queue > 0 && (errors.Is(err, events.CodeHostOffline) || errors.Is(err, events.CodeHostLost))):
		return a.typeOnHost(ctx, action, events.ProgramCall{Selector: q.Selector, Args: own}, inv.Kind)
	case err != nil:
		return err
	case q.Help || q.Command == "":
		return a.namespaceHelp(q, inv)
	case inv.Kind == events.OperationAction:
		return a.runAction(ctx, action)
	case a.server != "":
		return a.typeOnServer(ctx, args)
	}
	return a.become(inv, own)
}

func (a *app) runAction(ctx context.Context, action events.OperationRequest) error {
	result, err := do(ctx, a, events.RunOperation, action)
	if result.Kind == events.OperationProgram { // One that failed has a result too.
		return a.passOn(result)
	}
	return report(a, func(json.RawMessage) { a.printOperation(result) })(result.Result, err)
}

// become hands the terminal, the signals and the exit status to the command.
func (a *app) become(inv events.Invocation, args []string) error {
	// A script that serves as both hook and command tells them apart by OATS_EVENT.
	env := program.Reaching(a.Program, a.Env.Keep(func(name string) bool { return name != "OATS_EVENT" }).With(inv.Variables))
	argv, err := program.Argv(inv.File, env, events.CodeCapabilityBroken)
	if err != nil {
		return err
	}
	if a.dir != "" && !namesDir(args) {
		dir := a.dir
		if err := cmp.Or(a.absolute(&dir), syscall.Chdir(dir)); err != nil {
			return events.Errorf(events.CodeBadArgs, "cannot work from %s: %v", dir, err).WithRemedy("check --dir")
		}
		env = env.With(map[string]string{"PWD": dir})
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
