package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

// perform gives the command that request makes for the user's directory, and shows its result.
func perform[Req, Res any](ctx context.Context, a *app, command events.Command[Req, Res], show func(Res), request func(dir string) Req) error {
	place, err := a.place()
	if err != nil {
		return err
	}
	return report(a, show)(do(ctx, a, command, request(place.Dir)))
}

func (a *app) installCommand() *cobra.Command {
	var restore events.ReconcileRequest
	cmd := &cobra.Command{
		Use:   "install [SOURCE]",
		Short: "Install a package here, or restore all that is locked",
		Long: "Install a package and its dependencies in this directory, and lock them. Nothing is\n" +
			"switched on or approved. Without a source, restore exactly what the locks pin.",
		Example: `  oats install git:github.com/acme/notes@v1.2.0
  oats install ./packages/notes
  oats install
  oats install --accept-requirement jq`,
		Args: arguments(0, 1, ""),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := exclusive(cmd, "no-requirements", "accept-requirement"); err != nil {
				return err
			} else if len(args) == 0 {
				return perform(cmd.Context(), a, events.Reconcile, a.printReconciled, func(dir string) events.ReconcileRequest {
					restore.Dir = dir
					return restore
				})
			} else if restore.Recursive || len(restore.Accept) > 0 {
				return usageError(cmd, "--recursive and --accept-requirement are for `oats install` without a source")
			} else if err := refusePassword(args[0]); err != nil {
				return err
			}
			return perform(cmd.Context(), a, events.Install, a.printInstalled, func(dir string) events.InstallRequest {
				return events.InstallRequest{Dir: dir, Source: args[0]}
			})
		},
	}
	f := a.changes(cmd).Flags()
	f.BoolVar(&restore.Recursive, "recursive", false, "also restore the locks below this directory")
	f.BoolVar(&restore.NoRequirements, "no-requirements", false, "do not look for the programs that capabilities need")
	f.StringArrayVar(&restore.Accept, "accept-requirement", nil, "install this missing `command` or runtime:package; may be repeated")
	return cmd
}

// refusePassword comes first, since a command is stored before any service reads it.
func refusePassword(source string) error {
	if regexp.MustCompile(`https?://[^/@:]*:[^/@]*@`).MatchString(source) {
		return events.Errorf(events.CodeInvalidSource, "the source holds a password").WithRemedy("let a git credential helper supply it")
	}
	return nil
}

func (a *app) printInstalled(r events.InstallResult) {
	a.warnings(r.DepWarnings)
	for _, p := range r.Installed {
		a.out.line("%s %s, from %s", strong(p.Package), p.Version, p.Source)
	}
	var rows [][]styled
	for _, c := range r.Capabilities {
		next := a.hint("use", c.Capability)
		if !c.Trusted {
			next = fmt.Sprintf("read it, then: %s; %s", a.hint("trust", c.Capability), next)
		}
		rows = append(rows, []styled{good(c.Status), plain(c.Capability), faint(next)})
	}
	a.out.table("  ", rows)
}

func (a *app) printReconciled(r events.ReconcileResult) {
	if len(r.Scopes) == 0 {
		a.out.line("Nothing is locked at or above %s.", r.Boundary)
	}
	for _, scope := range r.Scopes {
		a.out.line("%s", strong(scope.Scope))
		var rows [][]styled
		var saved []string
		for _, artifact := range scope.Artifacts {
			if rows = append(rows, []styled{good(artifact.Status), plain(artifact.ID)}); artifact.Reason != "" {
				saved = append(saved, artifact.Reason)
			}
		}
		a.out.table("  ", rows)
		a.warnings(saved)
	}
	a.printRequirements(r.Requirements)
}

func (a *app) printRequirements(all []events.Requirement) {
	for _, r := range all {
		if r.Status == "installed" {
			a.out.line("Installed %s, for %s.", strong(r.ID), r.Capability)
		} else {
			a.warnings([]string{fmt.Sprintf("%s needs %s, which is %s; %s", r.Capability, r.ID, r.Status, r.Remedy)})
		}
	}
}

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the installed packages and their capabilities", Example: "  oats list", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.place()
			if err != nil {
				return err
			}
			return report(a, a.printPackages)(ask(cmd.Context(), a, events.ListPackages, place))
		},
	}
}

func healthStyle(status string) styled {
	switch status {
	case events.HealthOK:
		return good(status)
	case events.HealthUntrusted:
		return warn(status)
	}
	return bad(status)
}

func (a *app) printPackages(list events.PackageList) {
	all := append(list.Capabilities, list.Legacy...)
	if len(all) == 0 {
		a.out.line("No package is installed. Add one with `oats install SOURCE`.")
		return
	}
	sources := map[[2]string]string{}
	for _, p := range list.Packages {
		sources[[2]string{p.Level, p.Package}] = p.Source
	}
	rows := [][]styled{heading("CAPABILITY", "VERSION", "STATUS", "PACKAGE", "SOURCE", "LEVEL")}
	for _, c := range all {
		source := cmp.Or(c.Source, sources[[2]string{c.Level, c.Package}])
		rows = append(rows, []styled{strong(c.Capability), plain(c.Version), healthStyle(c.Status), plain(cmp.Or(c.Package, "-")), plain(source), faint(c.Level)})
	}
	a.out.table("", rows)
	for _, c := range all {
		if c.Detail != "" {
			a.warnings([]string{string(c.Detail)})
		}
	}
}

func (a *app) updateCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use: "update PACKAGE", Short: "Fetch a package again, and move its lock", Example: "  oats update acme.notes --to v1.3.0",
		Args: arguments(1, 1, "a package; `oats list` shows them"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return perform(cmd.Context(), a, events.Update, a.printUpdated, func(dir string) events.UpdateRequest {
				return events.UpdateRequest{Dir: dir, Package: args[0], To: to}
			})
		},
	}
	a.changes(cmd).Flags().StringVar(&to, "to", "", "move it to this tag, branch or `commit`")
	return cmd
}

func (a *app) printUpdated(r events.UpdateResult) {
	if a.warnings(r.DepWarnings); !r.Changed {
		a.out.line("%s is still what %s has. --to names another ref.", strong(r.Package), r.After.Source)
		return
	}
	a.out.line("Moved %s from %s to %s.", strong(r.Package), r.Before.Version, r.After.Version)
	a.out.facts("source", r.After.Source, "removed", strings.Join(r.RemovedCapabilities, ", "))
	if len(r.InvalidatedApprovals) > 0 {
		a.out.line("Its code has changed. Read it, then run `%s`.", a.hint(append([]string{"trust"}, r.InvalidatedApprovals...)...))
	}
}

func (a *app) removeCommand() *cobra.Command {
	return a.changes(&cobra.Command{
		Use: "remove PACKAGE", Short: "Remove a package that no config uses", Example: "  oats remove acme.notes",
		Args: arguments(1, 1, "a package; `oats list` shows them"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			show := func(r events.RemoveResult) {
				a.out.line("Removed %s, with %s.", strong(r.Package), strings.Join(r.Capabilities, ", "))
			}
			return perform(cmd.Context(), a, events.Remove, show, func(dir string) events.RemoveRequest { return events.RemoveRequest{Dir: dir, Package: args[0]} })
		},
	})
}
