package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

func (a *app) sessionCommands() []*cobra.Command {
	session := &cobra.Command{Use: "session", Short: "Inspect, start, stop and send to an instance's session"}
	return append([]*cobra.Command{a.attachCommand(), a.logsCommand(), group(session,
		a.attachCommand(), a.sessionInspectCommand(), a.sessionRefCommand(), a.historyCommand(), a.sessionInputCommand(),
		a.sessionStartCommand(), a.sessionStopCommand(), a.sessionRestartCommand(), a.uploadCommand(), a.receiveCommand(),
	)}, a.messageCommands()...)
}

// onSession completes a command that selects a session by name, by --home or by reference.
func (a *app) onSession(cmd *cobra.Command, run func(context.Context, events.SessionTarget) error) *cobra.Command {
	home := cmd.Flags().String("home", "", "choose the instance by its home `directory`")
	instance := cmd.Flags().String("instance", "", "the instance's `name`, in place of the argument")
	cmd.Args, cmd.ValidArgsFunction = arguments(0, 1, ""), a.completeNames(true)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var t events.SessionTarget
		if *instance != "" && len(args) > 0 {
			return usageError(cmd, "%s takes one instance, and --instance names another", cmd.Name())
		} else if *instance != "" {
			args = []string{*instance}
		}
		if len(args) == 0 && *home == "" {
			return usageError(cmd, "%s needs an instance or --home; `oats status` lists them", cmd.Name())
		} else if len(args) > 0 && strings.HasPrefix(args[0], events.ReferencePrefix) {
			t.Reference, args = args[0], nil
		}
		if t.Target, err = a.target(args, *home); err != nil {
			return err
		}
		return run(cmd.Context(), t)
	}
	return cmd
}

// onInstance is onSession for a change that is not to one execution.
func (a *app) onInstance(cmd *cobra.Command, run func(context.Context, events.Target) error) *cobra.Command {
	return a.onSession(a.changes(cmd), func(ctx context.Context, t events.SessionTarget) error {
		if t.Reference != "" {
			return usageError(cmd, "%s takes an instance, not a reference", cmd.Name())
		}
		return run(ctx, t.Target)
	})
}

func (a *app) sessionInspectCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "inspect INSTANCE|REFERENCE", Short: "Show a session's state, size and controller", Example: "  oats session inspect dev-login --json"}
	return a.onSession(cmd, func(ctx context.Context, t events.SessionTarget) error {
		return report(a, a.printSession)(ask(ctx, a, events.InspectSession, t))
	})
}

func (a *app) printSession(s events.SessionInfo) {
	a.out.line("%s: %s", strong(s.Instance), sessionState(s.Session))
	facts := []string{"home", s.Home, "backend", s.Backend, "problem", s.Error, "why", s.Reason, "messages", queued(s.Queue), "conversation", s.Conversation, "reference", s.Reference}
	if t := s.Terminal; t != nil {
		facts = append(facts, "process", fmt.Sprint(s.PID), "occupant", t.Occupant, "size", fmt.Sprintf("%dx%d", t.Size.Columns, t.Size.Rows),
			"viewers", fmt.Sprint(t.Viewers), "controller", cmp.Or(t.Controller, &events.Controller{Name: "nobody"}).Name)
	}
	if s.Running && s.Tmux != nil {
		facts = append(facts, "in tmux", shell.Join("tmux", "-S", s.Tmux.Socket, "attach", "-t", s.Tmux.Session))
	} else if s.Running && s.Herdr != nil {
		facts = append(facts, "in Herdr", "HERDR_SOCKET_PATH="+shell.Join(s.Herdr.Socket, "herdr", "terminal", "attach", s.TerminalID))
	}
	a.out.facts(facts...)
}

func (a *app) sessionRefCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ref INSTANCE", Short: "Print a reference by which another client can attach",
		Long:    "Print a reference to the execution that runs now. It holds no credential, and it\nnever leads to a later execution.",
		Example: `  oats attach "$(oats session ref dev-login)"`,
	}
	return a.onSession(cmd, func(ctx context.Context, t events.SessionTarget) error {
		info, err := ask(ctx, a, events.InspectSession, t)
		if err == nil && info.Reference == "" {
			err = events.Errorf(events.CodeSessionNotRunning, "%s has no execution to refer to", info.Instance).WithRemedy("`oats session start` launches one")
		}
		return report(a, func(info events.SessionInfo) { a.out.line("%s", info.Reference) })(info, err)
	})
}

func (a *app) sessionInputCommand() *cobra.Command {
	var req events.InputRequest
	var file string
	cmd := &cobra.Command{
		Use: "input INSTANCE|REFERENCE", Short: "Paste text into a session, and press Enter",
		Long: "Paste text into a session, and press Enter. Success means that the terminal took\nit, not that the agent has read it.",
		Example: `  oats session input dev-login --text "Also update the changelog."
  git diff | oats session input reviewer-1`,
	}
	cmd.Flags().StringVar(&req.Text, "text", "", "the `text`")
	cmd.Flags().StringVar(&file, "text-file", "-", "read the text from this `file`; - is standard input")
	cmd.Flags().BoolVar(&req.Take, "take", false, "if a viewer has control, make it an observer")
	return a.onSession(a.changes(cmd), func(ctx context.Context, t events.SessionTarget) (err error) {
		if err = exclusive(cmd, "text", "text-file"); err == nil && !cmd.Flags().Changed("text") {
			req.Text, err = a.readFile("text-file", file)
		}
		if err != nil {
			return err
		} else if !utf8.ValidString(req.Text) {
			return events.Errorf(events.CodeBadArgs, "the input is not UTF-8 text").WithRemedy("`oats session upload` it, and send its path")
		}
		req.SessionTarget = t
		return report(a, func(r events.InputResult) { a.out.line("Submitted to %s.", strong(r.Instance)) })(do(ctx, a, events.SessionInput, req))
	})
}

func (a *app) sessionStartCommand() *cobra.Command {
	return a.starts(events.SessionStart, &cobra.Command{
		Use: "start INSTANCE", Short: "Launch the harness of an instance that is not running", Example: "  oats session start dev-login --model sonnet",
	})
}

func (a *app) sessionRestartCommand() *cobra.Command {
	return a.starts(events.SessionRestart, &cobra.Command{
		Use: "restart INSTANCE", Short: "Stop an instance's harness, and launch it again", Example: "  oats session restart dev-login",
		Long: "Stop an instance's harness, and launch it again. It first waits up to five seconds\nfor commands about the instance, and lists those that are still in flight.",
	})
}

func (a *app) starts(command events.Command[events.SessionStartRequest, events.SessionStarted], cmd *cobra.Command) *cobra.Command {
	model := cmd.Flags().String("model", "", "use this `model` from now on")
	fresh := cmd.Flags().Bool("fresh", false, "begin a new conversation with the task, and do not resume the last")
	return a.onInstance(cmd, func(ctx context.Context, t events.Target) error {
		return report(a, a.printStarted)(do(ctx, a, command, events.SessionStartRequest{Target: t, Model: *model, Fresh: *fresh}))
	})
}

func (a *app) printStarted(r events.SessionStarted) {
	a.warnings(r.Warnings)
	a.out.line("Started %s.", strong(r.Instance))
	name := func(c events.PendingCommand) string {
		return strings.TrimSpace(c.Command + " " + c.ID + " " + string(c.Status))
	}
	a.out.facts("conversation", map[bool]string{true: "resumed", false: "new"}[r.Resumed], "model", orZero(r.Model), "settled", join(r.Settled, name), "still in flight", join(r.InFlight, name), "attach", a.hint("attach", r.Instance))
}

func (a *app) sessionStopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop INSTANCE", Short: "End an instance's harness and all that it started, and keep the instance", Example: "  oats session stop dev-login"}
	return a.onInstance(cmd, func(ctx context.Context, t events.Target) error {
		return report(a, a.printSession)(do(ctx, a, events.SessionStop, t))
	})
}
