package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) recoverCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the recoveries on this machine, newest first", Example: "  oats recover list", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return report(a, func(list events.RecoveryList) { a.printRecoveries(list, false) })(ask(cmd.Context(), a, events.Recoveries, events.RecoverySelection{}))
		},
	}
	return group(&cobra.Command{
		Use: "recover", Short: "List, restore or delete the work that retires have saved", Example: "  oats recover list\n  oats recover restore dev-login",
	}, list, a.restoreCommand(), a.pruneCommand())
}

func (a *app) completeRecoveries(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	list, _ := ask(cmd.Context(), a, events.Recoveries, events.RecoverySelection{})
	for _, r := range list.Recoveries {
		ids = append(ids, oneLine(r.ID))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) printRecoveries(list events.RecoveryList, sizes bool) {
	if len(list.Recoveries) == 0 {
		a.out.line("No recoveries.")
		return
	}
	rows := [][]styled{heading("ID", "AGE", "HOLDS", "PATH")}
	for _, r := range list.Recoveries {
		holds := cmp.Or(r.Problem, strings.Join(r.Classes, "; "))
		if sizes {
			holds = fmt.Sprintf("%.1f MB: %s", float64(r.Bytes)/1e6, holds)
		}
		rows = append(rows, []styled{strong(r.ID), plain(age(r.CreatedAt)), plain(holds), faint(r.Path)})
	}
	a.out.table("", rows)
}

func (a *app) restoreCommand() *cobra.Command {
	var req events.RestoreRequest
	cmd := a.changes(&cobra.Command{
		Use:   "restore RECOVERY",
		Short: "Make a live instance again from a recovery",
		Long: "Spawn the same soul on the same task, with the saved files, index and notes back\n" +
			"in place. The recovery itself stays until you prune it.",
		Example: "  oats recover restore dev-login-k3x7pq\n  oats recover restore dev-login --no-launch",
		Args:    arguments(1, 1, "a recovery; `oats recover list` shows them"), ValidArgsFunction: a.completeRecoveries,
		RunE: func(cmd *cobra.Command, args []string) error {
			req.ID = args[0]
			return report(a, a.printSpawned)(do(cmd.Context(), a, events.Restore, req))
		},
	})
	cmd.Flags().BoolVar(&req.NoLaunch, "no-launch", false, "put everything back, but start no harness")
	return cmd
}

func (a *app) pruneCommand() *cobra.Command {
	var olderThan string
	var yes bool
	cmd := a.changes(&cobra.Command{
		Use:   "prune [RECOVERY...]",
		Short: "Show which recoveries would be deleted; with --yes, delete them",
		Long:  "Delete the named recoveries, or else all. Without --yes this only shows them.\nNothing else ever deletes a recovery.",
		Example: `  oats recover prune --older-than 30d
  oats recover prune --older-than 30d --yes`,
		ValidArgsFunction: a.completeRecoveries,
		RunE: func(cmd *cobra.Command, args []string) error {
			limit, err := parseAge("older-than", olderThan)
			if err != nil {
				return err
			}
			return a.prune(cmd.Context(), events.RecoverySelection{IDs: args, OlderThanSecs: int64(limit.Seconds()), Measure: true}, yes)
		},
	})
	cmd.Flags().StringVar(&olderThan, "older-than", "0s", "only those older than a `time` such as 12h or 30d")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete them for good")
	return cmd
}

func (a *app) prune(ctx context.Context, selection events.RecoverySelection, yes bool) (err error) {
	var list events.RecoveryList
	if yes {
		list, err = do(ctx, a, events.Prune, selection)
	} else {
		list, err = ask(ctx, a, events.Recoveries, selection)
	}
	if err != nil {
		return err
	} else if a.json {
		return a.envelope(map[string]any{"deleted": yes, "recoveries": list.Recoveries})
	}
	if a.printRecoveries(list, true); len(list.Recoveries) > 0 && yes {
		a.out.line("\nDeleted these.")
	} else if len(list.Recoveries) > 0 {
		a.out.line("\nNothing was deleted. Add --yes to delete these for good.")
	}
	return nil
}
