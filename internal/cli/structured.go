package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
)

func (a *app) structuredCommands() []*cobra.Command {
	return []*cobra.Command{
		a.timelineCommand(),
		a.answerCommand(events.DecisionApprove, &cobra.Command{
			Use: "approve INSTANCE", Short: "Let an agent use the tool that it asks for",
			Example: "  oats approve dev-login\n  oats approve dev-login --question 3fa9c1    # only if it is still that one",
		}),
		a.answerCommand(events.DecisionDeny, &cobra.Command{
			Use: "deny INSTANCE", Short: "Refuse an agent a tool, or dismiss its question", Example: "  oats deny dev-login",
		}),
		a.answerCommand(events.DecisionAnswer, &cobra.Command{
			Use: "answer INSTANCE TEXT", Short: "Answer an agent's question",
			Example: "  oats answer dev-login \"Use the staging database.\"\n  oats answer dev-login 2    # the second option",
		}),
		a.compactCommand(), a.modelCommand(),
	}
}

func (a *app) timelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "timeline INSTANCE", Short: "Print the prompts, replies and tool calls of a structured session",
		Long: "Print the timeline of a session that was spawned with --mode rpc.\nWith --json and --follow, each line is one entry.",
		Example: `  oats timeline dev-login
  oats timeline dev-login -f --last 20    # until its session ends
  oats timeline dev-login --json`,
	}
	f := cmd.Flags()
	follow, last := f.BoolP("follow", "f", false, "go on printing"), f.IntP("last", "n", 0, "begin with this `number` of the latest entries")
	full := f.Bool("full", false, "cut nothing short, and show the tokens of each request")
	return a.onSession(cmd, func(ctx context.Context, t events.SessionTarget) error {
		if f.Changed("last") && *last < 1 {
			return usageError(cmd, "--last needs a number of at least 1")
		}
		return untilInterrupted(ctx, a.timeline(ctx, events.TimelineRequest{SessionTarget: t, Last: *last, Wait: *follow}, *full))
	})
}

func (a *app) timeline(ctx context.Context, req events.TimelineRequest, full bool) error {
	for all := []events.Entry{}; ; {
		page, err := ask(ctx, a, events.ReadTimeline, req)
		if err != nil {
			return err
		} else if page.Reset {
			all = all[:0]
		}
		for _, e := range page.Entries {
			if !a.json {
				a.printEntry(e, full)
			} else if !req.Wait {
				all = append(all, e)
			} else if err := json.NewEncoder(a.Stdout).Encode(e); err != nil {
				return err
			}
		}
		// The home selects a session that has ended, which a reference does not.
		req.Cursor, req.SessionTarget = page.Cursor, events.SessionTarget{Target: events.Target{Place: req.Place, Home: page.Home}}
		switch {
		case page.More || req.Wait && page.Session.Running:
			continue
		case a.json && !req.Wait:
			page.Entries = all
			return a.envelope(page)
		case !a.json:
			a.printStanding(page)
		}
		return nil
	}
}

func (a *app) printEntry(e events.Entry, full bool) {
	label, text := timeline.Words(e, full)
	if label == "" {
		return
	}
	style := strong
	if e.Status == events.EntryFailed {
		style = bad
	} else if e.Kind == events.EntryQuestion {
		style = warn
	} else if e.Kind != events.EntryPrompt && e.Kind != events.EntryReply {
		style = faint
	}
	indent := strings.Repeat(" ", len(time.TimeOnly)+timeline.LabelWidth+2)
	a.out.line("%s %s %s", faint(e.At.Local().Format(time.TimeOnly)), style(fmt.Sprintf("%-*s", timeline.LabelWidth, label)), strings.ReplaceAll(text, "\n", "\n"+indent))
}

func (a *app) printStanding(page events.Timeline) {
	a.err.line("%s: %s", strong(page.Instance), sessionState(page.Session))
	facts := []string{"why", page.Session.Reason}
	if page.Model != "" {
		facts = append(facts, "model", page.Model+", thinking "+page.Thinking, "used", timeline.Tokens(page.Usage))
	}
	for _, q := range page.Pending {
		next := a.hint("approve", page.Instance, "--question", q.ID)
		if q.Kind == events.QuestionChoice || q.Kind == events.QuestionText {
			next = a.hint("answer", page.Instance, "--question", q.ID, "TEXT")
		}
		facts = append(facts, "waits for", next+", or deny")
	}
	a.err.facts(facts...)
}

// withText lets a command that selects a session take one more argument, which is the last.
func withText(cmd *cobra.Command, into *string, required bool) *cobra.Command {
	run := cmd.RunE
	cmd.Args = arguments(0, 2, "")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if last := len(args) - 1; last == 1 || last == 0 && cmd.Flags().Changed("home") {
			*into, args = args[last], args[:last]
		} else if required {
			return usageError(cmd, "%s needs an instance and a text", cmd.Name())
		}
		return run(cmd, args)
	}
	return cmd
}

func (a *app) answerCommand(decision string, cmd *cobra.Command) *cobra.Command {
	req := events.AnswerRequest{Decision: decision}
	cmd.Flags().StringVarP(&req.Question, "question", "q", "", "the `id` of the question; needed when several are open")
	cmd.Flags().BoolVar(&req.Take, "take", false, "if a viewer has control, make that an observer")
	a.onSession(a.changes(cmd), func(ctx context.Context, t events.SessionTarget) error {
		req.SessionTarget = t
		return report(a, func(r events.AnswerResult) {
			r.Question.Options = nil
			a.out.line("%s: %s %s", strong(r.Instance), r.Status, timeline.Ask(r.Question))
		})(do(ctx, a, events.AnswerQuestion, req))
	})
	if decision == events.DecisionAnswer {
		return withText(cmd, &req.Text, true)
	}
	return cmd
}

func (a *app) compactCommand() *cobra.Command {
	var req events.CompactRequest
	cmd := &cobra.Command{
		Use: "compact INSTANCE [INSTRUCTIONS]", Short: "Replace an idle agent's conversation with a summary",
		Example: "  oats compact dev-login\n  oats compact dev-login \"Keep the list of failing tests.\"",
	}
	return withText(a.onSession(a.changes(cmd), func(ctx context.Context, t events.SessionTarget) error {
		req.SessionTarget = t
		return report(a, func(r events.Compacted) {
			a.out.line("Compacted the conversation of %s:\n%s", strong(r.Instance), strings.TrimSpace(r.Summary))
		})(do(ctx, a, events.Compact, req))
	}), &req.Instructions, false)
}

func (a *app) modelCommand() *cobra.Command {
	var req events.ModelRequest
	cmd := &cobra.Command{
		Use: "model INSTANCE [MODEL]", Short: "Show or change the model and thinking level of a structured session",
		Example: "  oats model dev-login\n  oats model dev-login anthropic/claude-sonnet-4-5\n  oats model dev-login --thinking high",
	}
	cmd.Flags().StringVar(&req.Thinking, "thinking", "", "the thinking `level`: "+strings.Join(events.ThinkingLevels(), ", "))
	choices(cmd, "thinking", events.ThinkingLevels())
	show := report(a, func(r events.ModelResult) {
		a.out.line("%s uses %s, with thinking %s.", strong(r.Instance), r.Model, r.Thinking)
	})
	return withText(a.onSession(a.changes(cmd), func(ctx context.Context, t events.SessionTarget) error {
		if req.SessionTarget = t; req.Model+req.Thinking != "" {
			return show(do(ctx, a, events.SetModel, req))
		}
		page, err := ask(ctx, a, events.ReadTimeline, events.TimelineRequest{SessionTarget: t, Last: 1})
		if err == nil && page.Model == "" {
			err = events.Errorf(events.CodeSessionNotRunning, "the harness of %s has not named its model", page.Instance).WithRemedy("`oats session start` launches it")
		}
		return show(events.ModelResult{Ref: page.Ref, Model: page.Model, Thinking: page.Thinking}, err)
	}), &req.Model, false)
}
