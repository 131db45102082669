package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) agentCommands() []*cobra.Command {
	return []*cobra.Command{a.runCommand(), a.spawnCommand(), a.statusCommand(), a.diffCommand(), a.landCommand(), a.retireCommand(), a.recoverCommand()}
}

// aboutInstance makes cmd take an instance by name or by --home.
func (a *app) aboutInstance(cmd *cobra.Command, run func(*cobra.Command, events.Target) error) *cobra.Command {
	home := cmd.Flags().String("home", "", "choose the instance by its home `directory`")
	cmd.Args, cmd.ValidArgsFunction = arguments(0, 1, ""), a.completeNames(true)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && *home == "" {
			return usageError(cmd, "%s needs an instance; `oats status` lists them", cmd.Name())
		}
		target, err := a.target(args, *home)
		if err != nil {
			return err
		}
		return run(cmd, target)
	}
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff INSTANCE",
		Short: "Show what an instance has changed, committed or not",
		Example: `  oats diff dev-login
  oats diff dev-login --stat
  oats diff dev-login | git apply`,
	}
	stat := cmd.Flags().Bool("stat", false, "only count the changed lines of each file")
	return a.aboutInstance(cmd, func(cmd *cobra.Command, target events.Target) error {
		d, err := ask(cmd.Context(), a, events.Diff, target)
		switch {
		case err != nil:
			return err
		case a.json:
			return a.envelope(struct {
				events.DiffResult
				Patch string `json:"patch"`
			}{d, string(d.Patch)})
		case d.Shared:
			a.warnings([]string{"others work in this tree too, so some of these changes may be theirs"})
		}
		return a.printDiff(d, *stat)
	})
}

func (a *app) printDiff(d events.DiffResult, stat bool) error {
	if stat {
		rows := make([][]styled, len(d.Files))
		for i, file := range d.Files {
			if rows[i] = []styled{plain(file.Path), good(fmt.Sprint("+", file.Added)), bad(fmt.Sprint("-", file.Removed))}; file.Binary {
				rows[i] = []styled{plain(file.Path), faint("binary")}
			}
		}
		a.out.table("", rows)
		return nil
	}
	if !a.out.terminal {
		_, err := a.Stdout.Write(d.Patch) // A pipe gets the exact bytes, which `git apply` needs.
		return err
	}
	for line := range strings.Lines(string(d.Patch)) {
		style := map[byte]func(string) styled{'+': good, '-': bad, '@': faint, 'd': strong}[line[0]]
		if style == nil {
			style = plain
		}
		a.out.line("%s", style(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	return nil
}

func (a *app) landCommand() *cobra.Command {
	cmd := a.changes(&cobra.Command{
		Use:   "land INSTANCE",
		Short: "Merge an instance's branch into its base",
		Long: "Merge an instance's branch into the branch that it started from. On a conflict,\n" +
			"or if that would disturb uncommitted changes, it refuses and changes nothing.",
		Example: `  oats land dev-login && oats retire dev-login --delete-branch
  oats land dev-login --into release`,
	})
	into := cmd.Flags().String("into", "", "merge into this `branch`")
	return a.aboutInstance(cmd, func(cmd *cobra.Command, target events.Target) error {
		return report(a, a.printLanded)(do(cmd.Context(), a, events.Land, events.LandRequest{Target: target, Into: *into}))
	})
}

func (a *app) printLanded(r events.LandResult) {
	if a.warnings(r.Warnings); r.How == events.LandUpToDate {
		a.out.line("Nothing to land: %s has all of %s.", r.Into, r.Branch)
		return
	}
	a.out.line("Landed %s in %s: %s to %.12s.", strong(r.Branch), strong(r.Into), r.How, r.Commit)
}
