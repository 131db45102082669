// Package merging merges one branch into another without disturbing uncommitted work.
package merging

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

// Merge is a move of a branch from one commit to a later one.
type Merge struct {
	Common string `json:"common"`
	Into   string `json:"into"`
	From   string `json:"from"`
	To     string `json:"to"`
	How    string `json:"how"`
	// Checkout is the work tree that has Into checked out, if one has.
	Checkout string `json:"checkout,omitempty"`
}

// Prepare works out the merge of branch into another, and checks that it
// disturbs nobody. It changes no ref, index or file.
func Prepare(ctx context.Context, g git.Git, common, branch, into string) (Merge, error) {
	m, repo := Merge{Common: common, Into: into}, g.On(common, "")
	var tips [2]string
	for i, name := range []string{into, branch} {
		var err error
		if tips[i], err = repo.Tip(ctx, name); err != nil {
			return m, err
		} else if tips[i] == "" {
			return m, events.Errorf(events.CodeNoBranch, "there is no branch %q", name).WithRemedy("`git branch` lists them; --into names the one to merge into")
		}
	}
	m.From, m.To, m.How = tips[0], tips[1], events.LandFastForward
	fork, err := repo.Run(ctx, "merge-base", m.From, m.To)
	if err != nil {
		return m, events.Errorf(events.CodeLandConflict, "%s and %s have no commit in common", branch, into).WithRemedy("choose another branch with --into")
	} else if fork == m.To {
		m.To, m.How = m.From, events.LandUpToDate
		return m, nil
	} else if fork != m.From {
		if m.To, err = mergeCommit(ctx, repo, m, branch); err != nil {
			return m, err
		}
		m.How = events.LandMerge
	}
	return m, m.checkUndisturbed(ctx, g)
}

func mergeCommit(ctx context.Context, repo git.Git, m Merge, branch string) (string, error) {
	out, err := repo.Run(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", m.From, m.To)
	merged := git.Fields(out, 0)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Code == 1 && len(merged) > 0 {
		return "", events.Errorf(events.CodeLandConflict, "%s conflicts with %s in %s; nothing was changed", branch, m.Into, some(merged[1:])).
			WithRemedy("merge %s into the instance's tree, settle the conflict there, and land again", m.Into).WithDetails(map[string][]string{"files": merged[1:]})
	} else if ok && exit.Code == 129 {
		return "", events.Errorf(events.CodeLandBlocked, "a merge without a checkout needs git 2.38 or later").WithRemedy("upgrade git, or run `git merge %s` yourself", branch)
	} else if err != nil {
		return "", err
	}
	args := []string{"commit-tree", merged[0], "-p", m.From, "-p", m.To, "-m", fmt.Sprintf("Merge branch '%s' into %s", branch, m.Into)}
	if sign, _ := repo.Run(ctx, "config", "--type=bool", "commit.gpgSign"); sign == "true" {
		args = append(args, "--gpg-sign")
	}
	commit, err := repo.Run(ctx, args...)
	if err != nil {
		return "", events.Errorf(events.CodeLandBlocked, "cannot make the merge commit: %v", err).WithRemedy("see that `git commit` works here")
	}
	return commit, nil
}

func some(paths []string) string {
	if len(paths) > 8 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:8], ", "), len(paths)-8)
	}
	return strings.Join(paths, ", ")
}

// checkUndisturbed finds the checkout of the target branch, and refuses if the
// merge would touch anything there that is not committed.
func (m *Merge) checkUndisturbed(ctx context.Context, g git.Git) error {
	blocked := func(where, what string) error {
		return events.Errorf(events.CodeLandBlocked, "%s is in use in %s, where %s; nothing was changed", m.Into, where, what).
			WithRemedy("commit, finish or put aside that work, and land again")
	}
	list, err := g.On(m.Common, "").Worktrees(ctx)
	rebasing := git.Rebasing(m.Common, m.Into)
	var checkout git.Tree
	for _, entry := range list {
		if entry.Branch != m.Into && len(rebasing) == 0 {
			continue
		}
		switch tree, present := git.At(entry.Path); {
		case present && slices.Contains(rebasing, tree.GitDir):
			return blocked(entry.Path, "a rebase is in progress")
		case present && entry.Branch == m.Into:
			checkout = tree
		}
	}
	if m.Checkout = checkout.Top; err != nil || m.Checkout == "" {
		return err
	} else if checkout.InProgress() {
		return blocked(m.Checkout, "a merge or the like is in progress")
	}
	g = g.On(checkout.GitDir, checkout.Top)
	changed, changedErr := g.Run(ctx, "diff-tree", "-r", "--name-only", "--no-renames", "-z", m.From, m.To)
	status, statusErr := g.Config("core.fsmonitor=false").Run(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
	if clash := clashes(git.Fields(changed, 0), git.Fields(status, 0)); len(clash) > 0 {
		return blocked(m.Checkout, "there are uncommitted changes to "+some(clash))
	}
	return errors.Join(changedErr, statusErr)
}

// clashes returns the paths in a porcelain status that are touched, or lie above or below one that is.
func clashes(touched, status []string) (clash []string) {
	itself, above := map[string]bool{}, map[string]bool{}
	for _, path := range touched {
		itself[path] = true
		for at := range files.Upward(path) {
			above[at] = true
		}
	}
	for _, entry := range status {
		path := entry[len("XY "):]
		clean := filepath.Clean(path) // A repository inside the tree ends in a slash.
		if above[clean] || slices.ContainsFunc(slices.Collect(files.Upward(clean)), func(at string) bool { return itself[at] }) {
			clash = append(clash, path)
		}
	}
	return clash
}

// Apply moves the branch, and with it the files of its checkout. Git checks
// once more, and also refuses to overwrite an ignored file.
func (m Merge) Apply(ctx context.Context, g git.Git) (err error) {
	if m.Checkout == "" {
		_, err = g.On(m.Common, "").Run(ctx, "update-ref", "-m", "oats land: "+m.How, "refs/heads/"+m.Into, m.To, m.From)
	} else if g.In(m.Checkout).Branch(ctx) != m.Into {
		err = fmt.Errorf("%s has just left it", m.Checkout)
	} else {
		_, err = g.In(m.Checkout).Config("branch."+m.Into+".mergeOptions=").Run(ctx, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", m.To)
		if err != nil {
			m.putFilesBack(ctx, g)
		}
	}
	if err != nil {
		return events.Errorf(events.CodeLandBlocked, "%s was not moved: %v", m.Into, err).WithRemedy("mend the cause, and land again")
	}
	return nil
}

// putFilesBack follows a merge that failed. Git updates the files first, and leaves them so if it then cannot move the branch.
func (m Merge) putFilesBack(ctx context.Context, g git.Git) {
	if tip, _ := g.On(m.Common, "").Tip(ctx, m.Into); tip == m.From {
		_, _ = g.In(m.Checkout).Run(ctx, "read-tree", "-m", "-u", m.To, m.From) // It changes nothing if the files were not updated.
	}
}

// Applied reports whether the branch has the merge.
func (m Merge) Applied(ctx context.Context, g git.Git) (bool, error) {
	return g.On(m.Common, "").Test(ctx, "merge-base", "--is-ancestor", m.To, "refs/heads/"+m.Into)
}
