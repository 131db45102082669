package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) historyCommand() *cobra.Command {
	var req events.HistoryRequest
	cmd := &cobra.Command{
		Use: "history", Short: "List a folder's past harness conversations",
		Long: "List the conversations that pi, omp, Claude Code and Codex have had in a folder,\nwith or without OATS, the latest first.",
		Example: `  oats session history
  oats session history --dir ~/src/shop --runtime omp
  oats session history --recursive`,
		Args: arguments(0, 0, ""), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.place()
			if req.Dir = place.Dir; err != nil {
				return err
			}
			return report(a, func(h events.HistoryResult) { a.printHistory(h, req.Recursive) })(ask(cmd.Context(), a, events.SessionHistory, req))
		},
	}
	cmd.Flags().BoolVarP(&req.Recursive, "recursive", "r", false, "add those of the folders below it, such as instances' homes")
	cmd.Flags().StringVar(&req.Runtime, "runtime", "", "only those of this `harness`")
	cmd.Flags().IntVar(&req.Limit, "limit", 0, "only this `number` of them")
	choices(cmd, "runtime", events.Runtimes())
	return cmd
}

func (a *app) printHistory(h events.HistoryResult, recursive bool) {
	if h.Total == 0 {
		if a.out.line("No harness has a conversation of %s.", h.Dir); !recursive {
			a.out.line("--recursive looks below it too, as in the homes of instances.")
		}
		return
	}
	rows := [][]styled{heading("ID", "HARNESS", "AGE", "INSTANCE", "TITLE")}
	for _, c := range h.Conversations {
		owner := cmp.Or(c.Owner, &events.Ref{Instance: "-"}).Instance
		rows = append(rows, []styled{strong(c.ID), plain(c.Runtime), plain(age(c.UpdatedAt)), plain(owner), plain(a.out.fit(c.Title, 70))})
	}
	if a.out.table("", rows); h.Total > len(h.Conversations) {
		a.out.line("There are %d more.", h.Total-len(h.Conversations))
	}
}
