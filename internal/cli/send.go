package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// messageCommands are for what is said to an agent, and by it.
func (a *app) messageCommands() []*cobra.Command {
	return []*cobra.Command{
		a.sendCommand(), a.messagesCommand(), a.interruptCommand(), a.waitCommand(), a.resumeCommand(), a.instanceCommand(), a.gettingStartedCommand(),
	}
}

func (a *app) sendCommand() *cobra.Command {
	var req events.SendRequest
	cmd := a.changes(&cobra.Command{
		Use: "send INSTANCE [TEXT]", Short: "Queue a message for an agent",
		Long: "Queue a message for an agent. It is delivered once, in order, when that is safe.\nSuccess means that it is queued; with --wait, that the agent has taken it in.",
		Example: `  oats send dev-login "Also update the changelog."
  oats send dev-login "Stop: wrong branch." --now --wait
  git diff | oats send reviewer-1 --text-file -
  oats send dev-login -- --help`,
		ValidArgsFunction: a.completeNames(true),
	})
	f := cmd.Flags()
	home, file := f.String("home", "", "choose the instance by its home `directory`"), f.String("text-file", "", "read the text from this `file`; - is standard input")
	wait, timeout := f.Bool("wait", false, "return when the agent has taken it in"), timeoutFlag(cmd)
	f.BoolVar(&req.Now, "now", false, "steer a busy agent, and do not wait for its turn to end")
	f.SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if args, err = textAmongFlags(cmd, args); err != nil {
			return err
		} else if help, _ := f.GetBool("help"); help {
			return cmd.Help()
		}
		if *file != "" {
			req.Text, err = a.readFile("text-file", *file)
		} else if len(args) > 0 {
			req.Text, args = args[len(args)-1], args[:len(args)-1]
		}
		switch {
		case err != nil:
			return err
		case len(args) > 1:
			return usageError(cmd, "there is more than one text; text with spaces needs quotes")
		case len(args) == 0 && *home == "":
			return usageError(cmd, "send needs an instance and a text")
		case f.Changed("timeout") && !*wait:
			return usageError(cmd, "--timeout needs --wait")
		case !utf8.ValidString(req.Text):
			return events.Errorf(events.CodeBadArgs, "the message is not UTF-8 text").WithRemedy("`oats session upload` it, and send its path")
		}
		if req.Target, err = a.target(args, *home); err != nil {
			return err
		}
		return timeout(func(ctx context.Context) error { return a.send(ctx, req, *wait) })
	}
	return cmd
}

// textAmongFlags parses the flags after the first argument. A word in the
// second place that cannot be a flag, such as a bullet list, is the text.
func textAmongFlags(cmd *cobra.Command, args []string) ([]string, error) {
	f, literal := cmd.Flags(), min(1, len(args))
	if f.ArgsLenAtDash() == 0 {
		return args, nil
	} else if len(args) > 1 && args[1] != "--" && !looksLikeFlag(args[1]) {
		literal = 2
	}
	words := slices.Clone(args[:literal])
	f.SetInterspersed(true)
	if err := f.Parse(args[literal:]); err != nil {
		return nil, flagError(cmd, err)
	}
	return append(words, f.Args()...), nil
}

func (a *app) send(ctx context.Context, req events.SendRequest, wait bool) error {
	m, err := do(ctx, a, events.Send, req)
	if err == nil && wait {
		m, err = a.client.AwaitMessage(ctx, m, func(m events.AgentMessage) {
			if m.Status == events.MessageHeld && !a.json {
				a.err.line("%s %s", warn("held:"), m.Reason)
			}
		})
	}
	return report(a, func(m events.AgentMessage) {
		a.out.line("Message %s to %s: %s.", m.ID, strong(m.Instance), messageStatus(m.Status))
	})(m, err)
}

func messageStatus(status events.MessageStatus) styled {
	switch status {
	case events.MessageHeld:
		return warn(string(status))
	case events.MessageUnconfirmed, events.MessageDropped:
		return bad(string(status))
	}
	return good(string(status))
}

// timeoutFlag adds --timeout. The result runs a function within it.
func timeoutFlag(cmd *cobra.Command) func(func(context.Context) error) error {
	text := cmd.Flags().String("timeout", "", "give up waiting after this `time`, such as 90s or 2h")
	return func(run func(context.Context) error) error {
		if *text == "" {
			return run(cmd.Context())
		}
		// A bare number is seconds.
		limit, err := time.ParseDuration(*text + "s")
		if last := (*text)[len(*text)-1]; err != nil || limit < 0 || last < '0' || last > '9' {
			if limit, err = parseAge("timeout", *text); err != nil {
				return err
			}
		}
		return run(client.WaitAtMost(cmd.Context(), limit))
	}
}

func (a *app) messagesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "messages INSTANCE", Short: "List the messages to an agent, and why any is held", Example: "  oats messages dev-login"}
	return a.onSession(cmd, func(ctx context.Context, t events.SessionTarget) error {
		return report(a, func(list events.MessageList) {
			rows := [][]styled{heading("MESSAGE", "STATUS", "AGE", "TEXT", "WHY")}
			for _, m := range list.Messages {
				rows = append(rows, []styled{plain(m.ID), messageStatus(m.Status), plain(age(m.QueuedAt)), plain(m.Summary), plain(m.Reason)})
			}
			if len(list.Messages) == 0 {
				rows = [][]styled{{plain("No messages.")}}
			}
			a.out.table("", rows)
		})(ask(ctx, a, events.ListMessages, t.Target))
	})
}

func (a *app) interruptCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "interrupt INSTANCE|REFERENCE", Short: "End an agent's turn, and keep its session", Example: "  oats interrupt dev-login"}
	return a.onSession(a.changes(cmd), func(ctx context.Context, t events.SessionTarget) error {
		return report(a, func(r events.InterruptResult) {
			if r.Interrupted {
				a.out.line("Told %s to end its turn.", strong(r.Instance))
			} else if r.State == events.StateWorking {
				a.out.line("%s has no turn to end. Its work in the background goes on; `oats session restart` ends that.", strong(r.Instance))
			} else {
				a.out.line("%s is %s, so there is nothing to interrupt.", strong(r.Instance), sessionState(r.Session))
			}
		})(do(ctx, a, events.Interrupt, t))
	})
}

// queued describes the messages that wait, if any do.
func queued(q events.Queue) string {
	if q.Queued == 0 {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("%d waiting: %s", q.Queued, q.Held), ": ")
}

func looksLikeFlag(word string) bool {
	return strings.HasPrefix(word, "-") && regexp.MustCompile(`^(--[a-z][a-z-]*(=\S*)?|-[a-z])$`).MatchString(word)
}
