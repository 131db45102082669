package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) trustCommand() *cobra.Command {
	var req events.TrustRequest
	harness := new(string)
	cmd := &cobra.Command{
		Use:   "trust [ITEM...]",
		Short: "Approve what a workspace's files ask to run",
		Long: "Nothing that arrives with a clone runs until you approve it on this machine: hooks,\n" +
			"set-up scripts, runtimes, schedules, triggers, yolo and inherit-env. An approval\n" +
			"holds until the item changes. Without arguments, this lists the items.",
		Example: `  oats trust
  oats trust acme.notes runtime:aider
  oats trust --all
  oats trust --harness claude
  oats trust --revoke yolo`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
			place, _ := a.place()
			items, _ := ask(cmd.Context(), a, events.ListTrust, place)
			for _, item := range items {
				ids = append(ids, oneLine(item.ID))
			}
			return ids, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if req.Place, err = a.place(); err != nil {
				return err
			}
			if *harness != "" {
				args = append(args, events.HarnessConsent+*harness)
			}
			if req.IDs = args; len(args) == 0 && !req.All && !req.Revoke {
				return a.listTrust(cmd.Context(), req.Place)
			}
			return report(a, a.printTrusted)(do(cmd.Context(), a, events.Trust, req))
		},
	}
	a.changes(cmd).Flags().BoolVar(&req.All, "all", false, "every item that applies here")
	cmd.Flags().BoolVar(&req.AllCapabilities, "all-capabilities", false, "name packages, and approve every capability in them")
	cmd.Flags().StringVar(harness, "harness", "", "let this `harness` start in the workspace's homes without its first-run dialog")
	cmd.Flags().BoolVar(&req.Revoke, "revoke", false, "withdraw the approval")
	return cmd
}

func (a *app) listTrust(ctx context.Context, place events.Place) error {
	items, err := ask(ctx, a, events.ListTrust, place)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.envelope(map[string]any{"items": items})
	case len(items) == 0:
		a.out.line("Nothing here needs approval.")
	}
	a.printItems("", items)
	if slices.ContainsFunc(items, func(item events.TrustItem) bool { return !item.Approved }) {
		a.out.line("\nRead them, then run `oats trust ITEM` or `oats trust --all`.")
	}
	return nil
}

func (a *app) printTrusted(r events.TrustResult) {
	if len(r.Approved)+len(r.Revoked) == 0 {
		a.out.line("Nothing had to change.")
	}
	a.printItems("", append(r.Approved, r.Revoked...))
}

func (a *app) printItems(indent string, items []events.TrustItem) {
	rows := make([][]styled, len(items))
	for i, item := range items {
		state := warn("not approved")
		if item.Approved {
			state = good("approved")
		} else if item.Changed {
			state = warn("changed")
		}
		rows[i] = []styled{state, strong(item.ID), plain(item.Grants)}
	}
	a.out.table(indent, rows)
}
