package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

func usageError(cmd *cobra.Command, format string, args ...any) *events.Error {
	return events.Errorf(events.CodeUsage, format, args...).WithRemedy("usage: %s", cmd.UseLine())
}

// arguments accepts from least to most of them.
func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return usageError(cmd, "%s needs %s", cmd.Name(), what)
		} else if most >= 0 && len(args) > most {
			return usageError(cmd, "unexpected argument %q; text with spaces needs quotes", args[most])
		}
		return nil
	}
}

func flagError(cmd *cobra.Command, err error) error {
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	failure := events.Errorf(events.CodeBadArgs, "%v", err).WithRemedy("`%s --help` lists the flags", cmd.CommandPath())
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
	unknown, is := errors.AsType[*pflag.NotExistError](err)
	if !is {
		return failure
	}
	if word := unknown.GetSpecifiedShortnames(); slices.Contains(known, word) {
		return failure.WithRemedy("did you mean --%s?", word)
	} else if name := unknown.GetSpecifiedName(); name == "task" && cmd.Flags().Lookup("task-file") != nil {
		return failure.WithRemedy("the task is an argument here: %s", cmd.UseLine())
	} else if nearest := suggest.Nearest(name, known); word == "" && nearest != "" {
		return failure.WithRemedy("did you mean --%s?", nearest)
	}
	return failure
}

// checkValues refuses `--task --json`, where a forgotten value would make the
// next flag a task. `--task "--verbose is broken"` is a value like any other.
func checkValues(cmd *cobra.Command, args []string) error {
	if cmd.Name() == cobra.ShellCompRequestCmd {
		return nil
	}
	for i := 0; i+1 < len(args) && args[i] != "--"; i++ {
		name, isFlag := strings.CutPrefix(args[i], "--")
		if f := cmd.Flags().Lookup(name); !isFlag || f == nil || f.NoOptDefVal != "" {
			continue
		}
		if i++; looksLikeFlag(args[i]) {
			return events.Errorf(events.CodeBadArgs, "--%s needs a value, and %s looks like a flag", name, args[i]).
				WithRemedy("if that is the value, write --%s=%s", name, args[i])
		}
	}
	return nil
}

// exclusive refuses more than one of these flags.
func exclusive(cmd *cobra.Command, names ...string) error {
	var given []string
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			given = append(given, "--"+name)
		}
	}
	if len(given) > 1 {
		return events.Errorf(events.CodeBadArgs, "%s cannot be given together", strings.Join(given, " and ")).WithRemedy("keep one")
	}
	return nil
}

// changes adds --request-id, which every command that changes something takes.
func (a *app) changes(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.requestID, "request-id", "", "make it safe to repeat: the same `id` returns the first outcome")
	return cmd
}

// yoloFlags adds --yolo and --no-yolo. The result reads them; nil means neither.
func yoloFlags(cmd *cobra.Command) func() (*bool, error) {
	yes := cmd.Flags().Bool("yolo", false, "let the agent act without asking for permission")
	no := cmd.Flags().Bool("no-yolo", false, "have the agent ask, whatever the soul and the config say")
	return func() (*bool, error) {
		if !cmd.Flags().Changed("yolo") && !*no {
			return nil, nil
		}
		return yes, exclusive(cmd, "yolo", "no-yolo")
	}
}

// choices completes a flag from a list.
func choices(cmd *cobra.Command, flag string, values []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// completeNames completes the names of instances, or else of souls.
func (a *app) completeNames(instances bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		// Whatever goes wrong, the shell just gets no names.
		place, _ := a.place()
		roster, _ := ask(cmd.Context(), a, events.Roster, events.RosterRequest{Place: place, Brief: true})
		for _, agent := range roster.Agents {
			if !instances {
				names = append(names, oneLine(agent.Name())+"\t"+oneLine(agent.Keys["description"]))
				continue
			}
			for _, instance := range agent.Instances {
				names = append(names, oneLine(instance.Instance.Instance)+"\t"+oneLine(instance.TaskSummary))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
