package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) scheduleCommand() *cobra.Command {
	j := jobCommands{app: a}
	return group(&cobra.Command{
		Use: "schedule", Short: "Run agents and commands by the clock",
		Example: `  oats schedule add nightly --cron "0 7 * * *" --spawn dev --task "Triage the new issues."
  oats schedule list
  oats schedule history nightly`,
	}, append(j.shared(
		`  oats schedule add nightly --cron "0 7 * * *" --spawn dev --task "Triage the new issues."
  oats schedule add nudge --cron "*/30 9-17 * * 1-5" --wake dev-login --message "How is it going?"
  oats schedule add harvest --cron @hourly --operation knowledge:harvest --instance dev-login
  oats schedule add tidy --cron @weekly --command "oats recover prune --older-than 30d"`,
		`  oats schedule update nightly --cron "0 6 * * *"`,
	), j.run(), j.reconcile(), a.tickCommand(), a.hostCommand())...)
}

func (j jobCommands) run() *cobra.Command {
	var force bool
	cmd := j.one("run", "Run it now, outside its slots", func(ctx context.Context, ref events.JobRef) error {
		res, err := do(ctx, j.app, events.RunJob, events.JobRequest{JobRef: ref, Force: force})
		switch {
		case err != nil:
			return err
		case j.json:
			return j.envelope(res)
		case res.Run.Error != "":
			return events.Errorf(res.Run.ErrorCode, "%s: %s", res.Run.Outcome, res.Run.Error).WithRemedy("`oats receipts %s` says more", res.Run.ID)
		}
		j.out.line("%s: %s %s", strong(ref.ID), outcome(res.Run.Outcome), describeRun(*res.Run))
		return nil
	})
	j.changes(cmd).Flags().BoolVar(&force, "force", false, "even if it is disabled, or the host is busy")
	return cmd
}

func (j jobCommands) reconcile() *cobra.Command {
	var force bool
	cmd := j.one("reconcile", "Settle a run whose outcome is unknown", func(ctx context.Context, ref events.JobRef) error {
		return report(j.app, func(res events.JobResult) {
			j.out.line("%s: %s", strong(ref.ID), res.Reconciled)
			j.out.facts("instance", orZero(res.Schedule.LastRun).Instance, "remedy", res.Remedy)
		})(do(ctx, j.app, events.ReconcileJob, events.JobRequest{JobRef: ref, Force: force}))
	})
	j.changes(cmd).Flags().BoolVar(&force, "clear", false, "let the job run again although no instance of that run is found")
	return cmd
}

func (a *app) tickCommand() *cobra.Command {
	var req events.TickRequest
	var dryRun bool
	cmd := &cobra.Command{
		Use: "tick", Short: "Run what is due this minute and has not run; the daemon does that by itself",
		Example: "  oats schedule tick --dry-run", Args: a.hostOrHere(&req.Host),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if req.Place, err = a.place(); err != nil {
				return err
			} else if dryRun {
				return report(a, a.printTick)(ask(cmd.Context(), a, events.PreviewTick, req))
			}
			return report(a, a.printTick)(do(cmd.Context(), a, events.Tick, req))
		},
	}
	a.changes(cmd).Flags().BoolVar(&req.Host, "host", false, "in every workspace of this host")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what is due")
	return cmd
}

func (a *app) printTick(res events.TickResult) {
	var rows [][]styled
	for _, c := range res.Considered {
		rows = append(rows, []styled{strong(c.ID), outcome(c.Action), plain(describeRun(events.Run{Instance: c.Instance, Reason: c.Reason, Error: c.Error}))})
	}
	if a.out.table("", rows); len(rows) == 0 {
		a.out.line("Nothing is due this minute.")
	}
}

func (a *app) hostCommand() *cobra.Command {
	change := func(cmd *cobra.Command, req events.HostRequest, done string) (err error) {
		if req.Place, err = a.place(); err != nil {
			return err
		}
		return report(a, func(res events.HostResult) {
			a.out.line("%s", done)
			a.out.facts("unit", res.Scheduler.Unit)
		})(do(cmd.Context(), a, events.SetUpHost, req))
	}
	service := func(use, short string, install bool, done string) *cobra.Command {
		return a.changes(&cobra.Command{
			Use: use, Short: short, Example: "  oats schedule host " + use, Args: arguments(0, 0, ""),
			RunE: func(cmd *cobra.Command, _ []string) error {
				return change(cmd, events.HostRequest{Install: &install}, done)
			},
		})
	}
	limit := a.changes(&cobra.Command{
		Use: "limit N", Short: "Set how many runs may be under way at a time", Example: "  oats schedule host limit 8", Args: arguments(1, 1, "a number"),
		RunE: func(cmd *cobra.Command, args []string) error {
			n, err := strconv.Atoi(args[0])
			if err != nil {
				return usageError(cmd, "%q is not a number", args[0])
			}
			return change(cmd, events.HostRequest{MaxConcurrent: n}, fmt.Sprintf("The limit of runs at a time is now %d.", n))
		},
	})
	return group(&cobra.Command{Use: "host", Short: "Keep the daemon running as a service of systemd or launchd", Example: "  oats schedule host install"},
		service("install", "Have the daemon started at login", true, "The daemon now starts at login. Stopping or restarting its service leaves agents running."),
		service("uninstall", "Remove the service; agents go on", false, "There is no service now. Jobs run again from the next oats command until the daemon is stopped."),
		a.hostStatusCommand(), limit)
}

func (a *app) hostStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show the service, and how many runs are under way", Example: "  oats schedule host status", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.place()
			if err != nil {
				return err
			}
			return report(a, a.printSchedulerStatus)(ask(cmd.Context(), a, events.HostStatus, place))
		},
	}
}

func (a *app) printSchedulerStatus(res events.HostResult) {
	s, state := res.Scheduler, "not installed; after a reboot nothing runs until the first oats command"
	if s.Active {
		state = "installed and active"
	} else if s.Installed {
		state = "installed, not active"
	}
	a.out.facts("service", state, "unit", s.Unit, "runs", fmt.Sprintf("%d of at most %d", s.Live, s.MaxConcurrent),
		"workspaces", join(s.Workspaces, func(dir string) string { return dir }))
}
