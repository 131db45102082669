package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (a *app) receiptsCommand() *cobra.Command {
	var filter client.ReceiptFilter
	cmd := &cobra.Command{
		Use:   "receipts [ID]",
		Short: "Show how commands ended, newest first",
		Example: `  oats receipts --failed
  oats receipts 4kq7m2xw5rnd3hfa    # one, with its steps`,
		Args: arguments(0, 1, ""), ValidArgsFunction: a.completeFailures,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !a.json && !cmd.Flags().Changed("limit") {
				filter.Limit = 30
			}
			receipts, err := a.fetchReceipts(cmd.Context(), filter, args)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.envelope(map[string]any{"receipts": receipts})
			case len(args) > 0:
				a.printReceipt(receipts[0])
			default:
				a.printReceipts(receipts)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&filter.Failed, "failed", false, "only the failed and the unconfirmed")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "at most this `many`; 0 is all (default 30, or all with --json)")
	return cmd
}

func (a *app) fetchReceipts(ctx context.Context, filter client.ReceiptFilter, ids []string) ([]events.Receipt, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	} else if len(ids) == 0 {
		return c.Receipts(ctx, filter)
	}
	receipt, err := c.Receipt(ctx, ids[0])
	if err == nil {
		receipt, err = c.Annotate(ctx, receipt)
	}
	return []events.Receipt{receipt}, err
}

func (a *app) completeFailures(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	receipts, _ := a.fetchReceipts(cmd.Context(), client.ReceiptFilter{Failed: true, Limit: 30}, nil)
	for _, r := range receipts {
		ids = append(ids, oneLine(r.ID)+"\t"+oneLine(r.Command+" "+r.Instance))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func receiptStatus(r events.Receipt) styled {
	switch {
	case r.Status == events.Succeeded:
		return good(string(r.Status))
	case r.ReplayedBy != "":
		return faint(string(r.Status) + ", replayed")
	case r.Status == events.Unconfirmed:
		return warn(string(r.Status))
	}
	return bad(string(r.Status))
}

func (a *app) printReceipts(receipts []events.Receipt) {
	if len(receipts) == 0 {
		a.out.line("No receipts.")
		return
	}
	rows := [][]styled{heading("ID", "AGE", "COMMAND", "INSTANCE", "STATUS", "ERROR")}
	for _, r := range receipts {
		message := a.out.fit(cmp.Or(r.Error, &events.Error{}).Message, 72)
		rows = append(rows, []styled{plain(r.ID), plain(age(r.FinishedAt)), plain(r.Command), plain(cmp.Or(r.Instance, "-")), receiptStatus(r), plain(message)})
	}
	a.out.table("", rows)
}

func (a *app) printReceipt(r events.Receipt) {
	a.out.line("%s %s %s", r.Command, strong(r.ID), receiptStatus(r))
	facts := []string{
		"instance", r.Instance, "finished", r.FinishedAt.Local().Format(time.DateTime), "caused by", r.CauseID,
		"replay of", r.ReplayOf, "replayed by", r.ReplayedBy,
	}
	if r.Recovered {
		facts = append(facts, "note", "settled after the daemon was interrupted")
	}
	if r.Error != nil {
		facts = append(facts, "error", fmt.Sprintf("%s [%s]", r.Error.Message, r.Error.Code), "remedy", r.Error.Remedy)
	}
	if r.Error != nil && r.ReplayedBy == "" {
		facts = append(facts, "again", a.hint("replay", r.ID))
	}
	a.out.facts(facts...)
	rows := [][]styled{heading("STEP", "TIME", "")}
	for _, step := range r.Steps {
		rows = append(rows, []styled{plain(step.Name), plain(fmt.Sprintf("%.1f ms", step.Millis)), bad(step.Error)})
	}
	if len(r.Steps) > 0 {
		a.out.line("")
		a.out.table("  ", rows)
	}
}

func (a *app) replayCommand() *cobra.Command {
	var req client.ReplayRequest
	cmd := &cobra.Command{
		Use:   "replay ID",
		Short: "Run a failed command again",
		Long:  "Run a failed command again as a new one that is linked to it. It gets the\nenvironment of this call, and the files as they are now.",
		Example: `  oats receipts --failed
  oats replay 4kq7m2xw5rnd3hfa`,
		Args: arguments(1, 1, "an id; `oats receipts --failed` lists them"), ValidArgsFunction: a.completeFailures,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			req.ID, req.RequestID = args[0], a.requestID
			progress := a.startProgress()
			receipt, err := c.Replay(cmd.Context(), req, client.OnStep(progress.step))
			progress.stop()
			if err := cmp.Or(err, receipt.Err()); err != nil {
				return err
			} else if a.json {
				return a.envelope(receipt)
			}
			a.out.line("Replayed %s %s as %s.", receipt.Command, req.ID, receipt.ID)
			return a.printResult(receipt)
		},
	}
	a.changes(cmd).Flags().BoolVar(&req.Force, "force", false, "run it even though it may have had its effect")
	return cmd
}

// printResult prints what the command itself would have.
func (a *app) printResult(r events.Receipt) error {
	switch r.Command {
	case events.RunOperation.Name:
		return printAs(r, a.printOperation)
	case events.Land.Name:
		return printAs(r, a.printLanded)
	case events.Spawn.Name, events.Restore.Name:
		return printAs(r, a.printSpawned)
	case events.Retire.Name:
		return printAs(r, a.printRetired)
	case events.Create.Name:
		return printAs(r, a.printCreated)
	case events.Init.Name:
		return printAs(r, a.printInitialised)
	case events.Trust.Name:
		return printAs(r, a.printTrusted)
	}
	return nil
}

func printAs[Res any](r events.Receipt, show func(Res)) error {
	var result Res
	err := json.Unmarshal(r.Result, &result)
	if err == nil {
		show(result)
	}
	return err
}
