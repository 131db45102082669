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
// still there or has moved on.
func (f *Findings) detached(ctx context.Context, g git.Git, tree git.Tree) error {
	moves, err := g.Moves(ctx, tree, -1)
	if err != nil {
		return err
	}
	tips := []string{"HEAD"}
	for _, move := range moves {
		if rest, left := strings.CutPrefix(move.Reason, "checkout: moving from "); left {
			if from, _, _ := strings.Cut(rest, " "); len(from) == len(move.Commit) && strings.Trim(from, "0123456789abcdef") == "" {
				tips = append(tips, from)
			}
		}
	}
	out, err := g.On(tree.GitDir, "").Input(strings.Join(tips, "\n")+"\n").Run(ctx,
		"rev-list", "--ignore-missing", "--stdin", "--glob=refs/worktree", "--not", "--branches", "--tags", "--remotes")
	lost := git.Fields(out, '\n')
	f.add(events.ClassDetached, len(lost) > 0)
	f.Tips = slices.DeleteFunc(lost, func(commit string) bool { return !slices.Contains(tips, commit) })
	return err
}

// onBranch looks for commits that only the branch leads to.
func (f *Findings) onBranch(ctx context.Context, g git.Git, common, branch string) (err error) {
	if f.BranchTip, err = worktree.Tip(ctx, g, common, branch); err != nil || f.BranchTip == "" {
		return err
	}
	only, err := g.On(common, "").Run(ctx, "rev-list", "--max-count=1", f.BranchTip, "--not", "--exclude="+branch, "--branches", "--tags", "--remotes")
	f.add(events.ClassBranchOnly, only != "")
	return err
}
