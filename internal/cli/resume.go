package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// resumed is how one session start of `oats resume` ended.
type resumed struct {
	Instance string                 `json:"instance"`
	Home     string                 `json:"home,omitempty"`
	Started  *events.SessionStarted `json:"started,omitempty"`
	Error    *events.Error          `json:"error,omitempty"`
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := a.changes(&cobra.Command{
		Use: "resume [INSTANCE...]", Short: "Start stopped sessions again, each in its own conversation",
		Long:    "Start stopped sessions again, as after a reboot. --all takes those of the team or,\nwithout one, of the workspace. One that fails does not keep the others from starting.",
		Example: "  oats resume --all", ValidArgsFunction: a.completeNames(true),
	})
	all := cmd.Flags().Bool("all", false, "every stopped session")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return usageError(cmd, "name the instances, or give --all")
		}
		list := []resumed{}
		for _, name := range args {
			r := resumed{Instance: name}
			if err := a.follow(name, &r.Home); err != nil {
				return err
			}
			list = append(list, r)
		}
		place, err := a.place()
		if err == nil && *all {
			list, err = a.stopped(cmd.Context(), place)
		}
		if err != nil {
			return err
		}
		return a.resume(cmd.Context(), place, list)
	}
	return cmd
}

func (a *app) stopped(ctx context.Context, place events.Place) ([]resumed, error) {
	roster, err := ask(ctx, a, events.Roster, events.RosterRequest{Place: place, Team: true, Brief: true})
	if errors.Is(err, events.CodeNoTeam) {
		roster, err = ask(ctx, a, events.Roster, events.RosterRequest{Place: place, Brief: true})
	}
	list := []resumed{}
	for _, root := range append(roster.Roots, events.RootRoster{Agents: roster.Agents}) {
		for _, agent := range root.Agents {
			for _, in := range agent.Instances {
				if in.RuntimeState == events.StateStopped && !in.Retired && in.RetirePending == nil && in.RollbackIncomplete == nil {
					list = append(list, resumed{Instance: in.Instance.Instance, Home: in.Home})
				}
			}
		}
	}
	return list, err
}

// resume sends one session start for each, so that each has its own receipt.
func (a *app) resume(ctx context.Context, place events.Place, list []resumed) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	var starts errgroup.Group
	starts.SetLimit(4)
	id := cmp.Or(a.requestID, events.NewID())
	for i, r := range list {
		starts.Go(func() error {
			req := events.SessionStartRequest{Target: events.Target{Place: place, Instance: r.Instance, Home: r.Home}}
			started, err := client.Do(ctx, c, events.SessionStart, req, client.WithID(events.Key(id + r.Instance + r.Home)[:16]))
			if list[i].Error = events.Classify(err, events.CodeStartFailed); err == nil {
				list[i].Started = &started
			}
			return err
		})
	}
	failure, result := starts.Wait(), map[string][]resumed{"sessions": list}
	if errors.Is(failure, events.CodeSSH) {
		return a.cutOff("resume", id, failure)
	} else if !a.json {
		a.printResumed(list)
	} else if failure == nil {
		return a.envelope(result)
	}
	if failure != nil {
		return events.Errorf(events.CodeStartFailed, "not every session started").WithRemedy("mend what is listed, then run this again").WithDetails(result)
	}
	return nil
}

func (a *app) printResumed(list []resumed) {
	if len(list) == 0 {
		a.out.line("No session is stopped.")
	}
	var rows [][]styled
	for _, r := range list {
		if r.Error != nil {
			rows = append(rows, []styled{strong(r.Instance), bad("failed"), plain(fmt.Sprintf("%s (%s)", r.Error.Explain(), r.Error.Code))})
			continue
		}
		a.warnings(r.Started.Warnings)
		rows = append(rows, []styled{strong(r.Instance), good(map[bool]string{true: "resumed", false: "started"}[r.Started.Resumed]), plain("")})
	}
	a.out.table("", rows)
}
