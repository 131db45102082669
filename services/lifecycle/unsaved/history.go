package unsaved

import (
	"context"
	"errors"
	"slices"
	"strings"

	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

// inGitDir looks at what goes with a worktree's own git directory: an
// operation in progress, submodules' repositories, and commits on no branch.
func (f *Findings) inGitDir(ctx context.Context, g git.Git, tree git.Tree, headStamp string) error {
	f.add(events.ClassTracked, tree.InProgress())
	var err error
	for _, module := range git.Modules(tree.GitDir) {
		unpushed, moduleErr := g.On(module, module).Run(ctx, "rev-list", "--max-count=1", "--reflog", "--branches", "HEAD", "--not", "--remotes")
		f.add(events.ClassNested, unpushed != "")
		err = errors.Join(err, moduleErr)
	}
	if headStamp != "" && headStamp == tree.HeadStamp() {
		return err
	}
	return errors.Join(err, f.detached(ctx, g, tree))
}

// detached finds commits that were made on a detached HEAD, whether HEAD is
// still there or has moved on. One that a branch has amended away does not count.
func (f *Findings) detached(ctx context.Context, g git.Git, tree git.Tree) error {
	moves, err := g.Moves(ctx, tree, -1)
	g = g.On(tree.GitDir, "")
	var left []string
	for _, move := range moves {
		rest, checkout := strings.CutPrefix(move.Reason, "checkout: moving from ")
		if from, _, _ := strings.Cut(rest, " "); checkout && len(from) == len(move.Commit) && strings.Trim(from, "0123456789abcdef") == "" {
			left = append(left, from)
		} else if move.MakesCommit() {
			left = append(left, move.Commit)
		}
	}
	// unreachable lists each such commit with its parents.
	unreachable := func() []string {
		out, listErr := g.Input(strings.Join(append(left, "HEAD"), "\n")+"\n").Run(ctx,
			"rev-list", "--parents", "--ignore-missing", "--stdin", "--glob=refs/worktree", "--not", "--branches", "--tags", "--remotes")
		err = errors.Join(err, listErr)
		return git.Fields(out, '\n')
	}
	if len(unreachable()) == 0 {
		return err
	}
	logged, _ := g.Run(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H", "--branches") // Without it, more is saved.
	left = slices.DeleteFunc(left, func(commit string) bool { return strings.Contains(logged, commit) })
	lost := unreachable()
	f.add(events.ClassDetached, len(lost) > 0)
	for _, line := range lost {
		commit, _, _ := strings.Cut(line, " ")
		if !slices.ContainsFunc(lost, func(other string) bool { return strings.Contains(other, " "+commit) }) {
			f.Tips = append(f.Tips, commit)
		}
	}
	return err
}

// onBranch looks for commits that only the branch leads to.
func (f *Findings) onBranch(ctx context.Context, g git.Git, common, branch string) (err error) {
	if f.BranchTip, err = worktree.Tip(ctx, g, common, branch); err != nil || f.BranchTip == "" {
		return err
	}
	only, err := g.On(common, "").Run(ctx, "rev-list", "--max-count=1", f.BranchTip, "--not", "--exclude="+branch, "--branches", "--tags", "--remotes")
	if f.add(events.ClassBranchOnly, only != ""); only != "" {
		f.Tips = append(f.Tips, f.BranchTip)
	}
	return err
}
