package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (a *app) eventsCommand() *cobra.Command {
	var filter client.Filter
	var since string
	var all bool
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show the timeline of this host, or of all",
		Long:  "Show what has happened, oldest first: the last 24 hours or, with --follow, what\nhappens from now on. With --json, each line is a CloudEvent.",
		Example: `  oats events --follow
  oats events --all --follow
  oats events --since 2h --instance dev-login
  oats events --since 0 --type instance.committed --json`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if since == "" && filter.Follow {
				since = "0s"
			}
			if err := parseSince(cmp.Or(since, "24h"), &filter); err != nil {
				return err
			}
			if err := cmp.Or(exclusive(cmd, "all", "host"), exclusive(cmd, "all", "server")); err != nil {
				return err
			} else if all && filter.After > 0 {
				return events.Errorf(events.CodeBadArgs, "each host counts its own events, so --all cannot start after a number").WithRemedy("give --since a time such as 2h, or 0")
			}
			c, err := a.connect()
			if err != nil {
				return err
			} else if all {
				return untilInterrupted(cmd.Context(), a.eventsOfHosts(cmd.Context(), c, filter))
			}
			return untilInterrupted(cmd.Context(), a.printEvents(cmd.Context(), c, filter))
		},
	}
	f := cmd.Flags()
	f.BoolVarP(&filter.Follow, "follow", "f", false, "wait for more")
	f.BoolVar(&all, "all", false, "those of every host of the hub")
	f.StringVar(&since, "since", "", "start after a sequence `number`, or a time ago such as 90s, 2h or 7d; 0 is everything")
	f.StringVar(&filter.Instance, "instance", "", "only those about this `instance`")
	f.StringVar(&filter.Type, "type", "", "only those of this `type`, or of a family such as oats.session")
	_ = cmd.RegisterFlagCompletionFunc("instance", a.completeNames(true))
	return cmd
}

// printEvents can only warn of a mistyped type, since capabilities have types of their own.
func (a *app) printEvents(ctx context.Context, c *client.Client, filter client.Filter) error {
	known := filter.Type == "" || slices.ContainsFunc(events.KernelTypes(), func(kernel string) bool { return events.Binds(filter.Type, kernel) })
	err := c.Events(ctx, filter, func(m events.Message) error {
		known = true
		return a.printEvent(m)
	})
	if err == nil && !known {
		a.warnings([]string{fmt.Sprintf("no event has the type %q; give a whole one, such as instance.committed, or its beginning", filter.Type)})
	}
	return err
}

func parseSince(since string, filter *client.Filter) (err error) {
	if filter.After, err = strconv.ParseUint(since, 10, 64); err == nil {
		return nil
	}
	ago, err := parseAge("since", since)
	filter.After, filter.Since = 0, time.Now().Add(-ago)
	return err
}

// parseAge reads a duration that may also be in days.
func parseAge(flag, text string) (time.Duration, error) {
	number, days := strings.CutSuffix(text, "d")
	ago, err := time.ParseDuration(text)
	if days {
		ago, err = time.ParseDuration(number + "h")
		ago *= 24
	}
	if err != nil || ago < 0 {
		return 0, events.Errorf(events.CodeBadArgs, "--%s cannot be %q", flag, text).WithRemedy("give a time such as 90s, 2h or 7d")
	}
	return ago, nil
}

func (a *app) printEvent(m events.Message) error {
	if a.json {
		return a.bare(m)
	}
	when := m.Time().Local().Format(time.TimeOnly)
	if time.Since(m.Time()) > 12*time.Hour {
		when = m.Time().Local().Format(time.DateTime)
	}
	what, detail := describeEvent(m)
	what.text = fmt.Sprintf("%-10s", what.text)
	about := strings.TrimSuffix(m.Subject()+"@"+events.Extension(m, events.ExtHost), "@")
	a.out.line("%s  %s %s %s", faint(fmt.Sprintf("%4s %s", events.Extension(m, events.ExtSequence), when)),
		strong(fmt.Sprintf("%-24s", cmp.Or(about, "-"))), what, plain(detail))
	return nil
}

// describeEvent puts an event in words. A payload that does not fit its type reads as empty.
func describeEvent(m events.Message) (what styled, detail string) {
	switch m.Type() {
	case events.TypeSpawned:
		e, _ := events.Data[events.Spawned](m)
		detail = e.Runtime + ", " + strings.TrimSuffix(e.Work+" on "+e.Branch, " on ")
		return good("spawned"), strings.TrimSuffix(detail+", child of "+e.Parent, ", child of ")
	case events.TypeCommitted:
		e, _ := events.Data[events.Committed](m)
		if detail = fmt.Sprintf("%.8s %s", e.Commit, e.Summary); e.Shared {
			detail += " (in the shared tree of " + join(e.SharedBy, func(r events.Ref) string { return r.Instance }) + ")"
		}
		return plain("committed"), detail
	case events.TypeRetired:
		if e, _ := events.Data[events.Retired](m); e.WorkRecovery != nil {
			return good("retired"), "unsaved work is in " + e.WorkRecovery.Path
		}
		return good("retired"), "nothing was unsaved"
	case events.TypeLanded:
		e, _ := events.Data[events.Landed](m)
		return good("landed"), fmt.Sprintf("%s in %s, now at %.8s", e.Branch, e.Into, e.Commit)
	case events.TypeSessionState:
		e, _ := events.Data[events.SessionChanged](m)
		return faint("session"), strings.TrimSuffix(sessionState(events.Session{State: e.State, Running: e.Running}).text+": "+e.Reason, ": ")
	case events.TypeCompacted:
		return faint("session"), "compacted its conversation"
	case events.TypeSessionControl:
		e, _ := events.Data[events.ControlChanged](m)
		return faint("control"), cmp.Or(e.Controller, &events.Controller{Name: "nobody"}).Name
	case events.TypeSessionExited:
		e, _ := events.Data[events.SessionExited](m)
		return describeExit(e.Session)
	case events.TypeOperationFinished:
		e, _ := events.Data[events.OperationFinished](m)
		if e.Error != nil {
			return bad("operation"), fmt.Sprintf("%s %s: %s", e.Operation, e.Status, e.Error.Message)
		}
		return faint("operation"), e.Operation + " " + string(e.Status)
	case events.TypeSoulCreated:
		e, _ := events.Data[events.SoulCreated](m)
		return plain("new soul"), e.Agent + " (" + e.Kind + ")"
	case events.TypeCommandFailed:
		e, _ := events.Data[events.CommandFailed](m)
		return bad(string(e.Status)), fmt.Sprintf("%s %s: %s", e.Command, e.Receipt, cmp.Or(e.Error, &events.Error{}).Message)
	}
	if what, detail, is := describeRunEvent(m); is {
		return what, detail
	}
	if e, _ := events.Data[events.AgentMessage](m); e.Type() == m.Type() {
		return messageStatus(e.Status), fmt.Sprintf("message %s: %s", e.ID, cmp.Or(e.Reason, e.Summary))
	}
	said, _ := events.Data[struct{ Summary string }](m)
	labels := map[string]styled{events.TypeTurnEnded: faint("turn"), events.TypeHarnessConfigured: plain("harness"), events.TypeUndelivered: bad("undelivered")}
	return cmp.Or(labels[m.Type()], plain(m.Type())), cmp.Or(said.Summary, string(m.Data()))
}

func describeExit(s events.Session) (styled, string) {
	switch {
	case s.Requested:
		return faint("exited"), "on request"
	case s.ExitCode == nil:
		return bad("exited"), s.Error
	case s.Signal != "":
		return bad("exited"), "by " + s.Signal
	case *s.ExitCode != 0:
		return bad("exited"), fmt.Sprintf("with code %d", *s.ExitCode)
	}
	return plain("exited"), "with code 0"
}
