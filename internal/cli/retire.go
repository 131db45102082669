package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

type retireOptions struct {
	events.RetireRequest
	home         string
	self, dryRun bool
}

func (a *app) retireCommand() *cobra.Command {
	o := &retireOptions{}
	cmd := &cobra.Command{
		Use:   "retire INSTANCE",
		Short: "Stop an instance, save its unsaved work, and remove it",
		Long: "Stop an instance and remove its home and worktree. Its branch stays. Whatever is\n" +
			"not committed there is first moved to a recovery, and no flag changes that.",
		Example: `  oats retire dev-login
  oats retire dev-login --dry-run
  oats retire dev-login --delete-branch
  oats retire --self        # from inside an instance`,
		Args: arguments(0, 1, ""), ValidArgsFunction: a.completeNames(true),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 && o.home == "" && !o.self {
				return usageError(cmd, "retire needs an instance; `oats status` lists them")
			}
			if o.Target, err = a.target(args, o.home); err != nil {
				return err
			}
			return a.retire(cmd.Context(), o)
		},
	}
	f := a.changes(cmd).Flags()
	f.StringVar(&o.home, "home", "", "choose the instance by its home `directory`")
	f.BoolVar(&o.self, "self", false, "retire the instance that this runs in, a moment from now")
	f.BoolVar(&o.DeleteBranch, "delete-branch", false, "delete its branch too; commits that only it has are saved")
	f.BoolVar(&o.KeepDir, "keep-dir", false, "keep the home, and remove only the worktree")
	f.BoolVar(&o.Cascade, "cascade", false, "first retire the instances attached to its tree")
	f.BoolVar(&o.Force, "force", false, "go on when a retire hook or other clean-up fails")
	f.BoolVar(&o.dryRun, "dry-run", false, "show what would be stopped, saved and removed, and do nothing")
	return cmd
}

// checkSelf makes an agent say that it means its own end, and aims --self at it.
func (a *app) checkSelf(o *retireOptions) error {
	name := cmp.Or(a.Env.Get("OATS_INSTANCE"), a.Env.Get("PI_AGENT_INSTANCE"))
	home := cmp.Or(a.Env.Get("OATS_INSTANCE_HOME"), a.Env.Get("PI_AGENT_HOME"))
	own := name != "" && (o.Instance == "" || o.Instance == name) && (o.Home == "" || files.Canonical(o.Home) == home)
	switch {
	case o.self && name == "":
		return events.Errorf(events.CodeBadArgs, "--self works only inside an instance").WithRemedy("name the instance, and leave out --self")
	case o.self && !own:
		return events.Errorf(events.CodeBadArgs, "--self is for %s, the instance that this runs in", name).WithRemedy("leave it out to retire another")
	case own && !o.self && !o.dryRun:
		return events.Errorf(events.CodeBadArgs, "%s is the instance that this runs in", name).WithRemedy("add --self to end your own session")
	case own:
		o.Instance, o.Home = name, home
	}
	return nil
}

func (a *app) retire(ctx context.Context, o *retireOptions) error {
	if err := a.checkSelf(o); err != nil {
		return err
	}
	switch {
	case o.dryRun:
		return reportBare(a, a.printRetirePreview)(ask(ctx, a, events.PreviewRetire, o.RetireRequest))
	case o.self:
		return reportBare(a, a.printDeferred)(do(ctx, a, events.RetireSelf, o.RetireRequest))
	}
	return reportBare(a, a.printRetired)(do(ctx, a, events.Retire, o.RetireRequest))
}

func (a *app) printDeferred(r events.DeferredRetire) {
	a.out.line("%s retires in %d s. `oats receipts %s` will show how that ends.", strong(r.Retired), r.CompletesInSec, r.Receipt)
}

func (a *app) printRetired(r events.RetireResult) {
	for _, attached := range r.Cascaded {
		a.printRetired(attached)
	}
	a.warnings(append(r.Warnings, r.ForcedIncomplete...))
	a.out.line("Retired %s.", strong(r.Retired))
	var facts []string
	if r.BranchDeleted {
		facts = append(facts, "branch", r.Branch+" deleted")
	} else if r.Branch != "" {
		facts = append(facts, "branch", r.Branch+" kept")
	}
	if !r.RemovedDir {
		facts = append(facts, "home", "kept; retire it again to remove it")
	}
	if r.WorkRecovery != nil {
		facts = append(facts, "unsaved", strings.Join(r.WorkRecovery.Classes, "; "), "saved in", r.WorkRecovery.Path,
			"restore", a.hint("recover", "restore", filepath.Base(r.WorkRecovery.Path)))
	}
	a.out.facts(append(facts, "relinked", join(r.Relinked, func(l events.Relink) string { return l.Instance }))...)
}

func (a *app) printRetirePreview(p events.RetirePreview) {
	when := func(holds bool, text string) []string {
		if holds {
			return []string{text}
		}
		return nil
	}
	branch := "the branch " + p.Branch
	a.out.line("Would retire %s. Nothing was changed.", strong(p.Instance))
	a.out.facts(
		"first", strings.Join(p.Cascade, ", "), "stop", strings.Join(when(p.StopsSession, "its running session"), ""),
		"hooks", strings.Join(p.Hooks, ", "), "save", cmp.Or(strings.Join(p.Classes, "; "), "nothing is unsaved now"),
		"remove", strings.Join(slices.Concat(when(p.RemovesDir, p.Home), when(p.RemovesWorktree, "its worktree"), when(p.DeletesBranch, branch)), ", "),
		"keep", strings.Join(slices.Concat(when(!p.RemovesDir, p.Home), when(p.Branch != "" && !p.DeletesBranch, branch)), ", "))
}
