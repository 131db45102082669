// Package worktree makes and removes the git worktrees and branches of instances.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/turns"
	"oats.example/oats/pkg/events"
)

// Start is what a repository has to say before a worktree is added.
type Start struct {
	Base     events.Base
	Branches []string
	// Hook is where the user's post-checkout hook would be.
	Hook string
}

// Inspect resolves base, by default HEAD, in the tree from. It is one call of git.
func Inspect(ctx context.Context, g git.Git, from git.Tree, base string) (Start, error) {
	ref := base
	if ref == "" {
		ref = "HEAD"
	}
	unknown := events.Errorf(events.CodeBadArgs, "the base %q is not a commit in %s", base, from.Common).WithRemedy("name a branch, tag or commit")
	if strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "^") || strings.Contains(ref, "..") {
		return Start{}, unknown
	}
	out, err := g.On(from.GitDir, from.Top).Run(ctx, "rev-parse", "--git-path", "hooks/post-checkout", ref+"^{commit}",
		"--symbolic-full-name", ref, "--symbolic", "--branches", "--")
	lines := git.Fields(out, '\n')
	switch {
	case err == nil:
	case !strings.Contains(err.Error(), "bad revision"):
		return Start{}, err
	case base != "":
		return Start{}, unknown
	default:
		return Start{}, events.Errorf(events.CodeNoRepository, "%s has no commits yet, and a worktree starts from one", filepath.Dir(from.Common)).
			WithRemedy("make a first commit; `git commit --allow-empty -m start` will do")
	}
	start := Start{Hook: files.From(from.Top, lines[0]), Base: events.Base{Commit: lines[1]}, Branches: lines[2 : len(lines)-1]}
	// The base's full name comes next, if it has one.
	if len(start.Branches) > 0 && (strings.HasPrefix(lines[2], "refs/") || lines[2] == "HEAD") {
		if branch, local := strings.CutPrefix(lines[2], "refs/heads/"); local {
			start.Base.Branch = branch
		}
		start.Branches = start.Branches[1:]
	}
	return start, nil
}

// Blocker returns the branch that rules out a new one with this name, or "".
func (s Start) Blocker(branch string) string {
	if i := slices.IndexFunc(s.Branches, func(b string) bool { return files.Within(b, branch) || files.Within(branch, b) }); i >= 0 {
		return s.Branches[i]
	}
	return ""
}

// CheckBranch refuses a name that is not valid or not free.
func (s Start) CheckBranch(ctx context.Context, g git.Git, repo git.Tree, branch string) error {
	if valid, err := g.Test(ctx, "check-ref-format", "refs/heads/"+branch); err != nil || !valid || branch[0] == '-' || branch == "HEAD" {
		return errors.Join(err, events.Errorf(events.CodeBadArgs, "%q is not a valid branch name", branch).WithRemedy("choose another --branch"))
	}
	blocker := s.Blocker(branch)
	if blocker == "" {
		return nil
	}
	where := ""
	trees, _ := g.On(repo.Common, "").Worktrees(ctx) // They only add to the message.
	if i := slices.IndexFunc(trees, func(t git.Worktree) bool { return t.Branch == blocker }); i >= 0 {
		where = ", checked out in " + trees[i].Path
	}
	return events.Errorf(events.CodeSpawnFailed, "the branch %s exists already%s", blocker, where).
		WithRemedy("choose another --branch; to start from that one, add --base %s", blocker)
}

// Repos changes repositories' lists of worktrees. Git fails when it meets a
// half-written entry, so the changes to one repository take turns. They are
// brief: the checkout itself is not among them.
type Repos struct{ turns turns.Turns }

// ErrBranchTaken says that someone else made the branch first.
var ErrBranchTaken = errors.New("the branch exists already")

// Add registers an empty worktree at path, on a new branch at commit.
func (r *Repos) Add(ctx context.Context, g git.Git, from git.Tree, path, branch, commit string) (git.Tree, error) {
	defer r.turns.Lock(from.Common)()
	_, err := g.On(from.GitDir, from.Top).Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, "--", path, commit)
	if err != nil && strings.Contains(err.Error(), "branch named") {
		return git.Tree{}, fmt.Errorf("%w: %s", ErrBranchTaken, branch)
	}
	tree, ok := git.At(path)
	if err == nil && !ok {
		err = fmt.Errorf("git made no worktree at %s", path)
	}
	return tree, err
}

// Checkout fills a worktree that [Repos.Add] made.
func Checkout(ctx context.Context, g git.Git, tree git.Tree) error {
	_, err := g.On(tree.GitDir, tree.Top).Run(ctx, "reset", "--hard", "--quiet", "--no-recurse-submodules")
	return err
}

// Registered reports whether tree.GitDir is still the entry of tree.Top. Git
// gives an entry's name to another worktree once it is pruned.
func Registered(tree git.Tree) bool {
	pointer, ok := git.ReadPointer(filepath.Join(tree.GitDir, "gitdir"))
	return ok && tree.Linked() && filepath.Dir(pointer) == tree.Top
}

// Find returns the worktree that a repository has registered at path.
func Find(common, path string) (git.Tree, bool) {
	names, _ := files.Subdirs(filepath.Join(common, "worktrees"))
	for _, name := range names {
		if tree := (git.Tree{Top: path, GitDir: filepath.Join(common, "worktrees", name), Common: common}); Registered(tree) {
			return tree, true
		}
	}
	return git.Tree{}, false
}

// Unregister removes a worktree's entry, whole or not at all. It touches no
// other entry, as `git worktree prune` would.
func (r *Repos) Unregister(tree git.Tree) error {
	// Aside, it is out of git's sight, and a second call finds it there.
	aside := filepath.Join(tree.Common, "oats-removed-"+events.Key(tree.Top))
	unlock := r.turns.Lock(tree.Common)
	var err error
	if Registered(tree) {
		err = errors.Join(files.RemoveTree(aside), os.Rename(tree.GitDir, aside))
	}
	unlock()
	return errors.Join(err, files.RemoveTree(aside))
}

// Sweep removes what a `git worktree add` for branch leaves when it is killed.
func (r *Repos) Sweep(common, branch string) error {
	defer r.turns.Lock(common)()
	err := files.Remove(filepath.Join(common, "refs", "heads", branch+".lock"))
	names, _ := files.Subdirs(filepath.Join(common, "worktrees"))
	for _, name := range names {
		entry := filepath.Join(common, "worktrees", name)
		if _, has := git.ReadPointer(filepath.Join(entry, "gitdir")); !has && strings.Trim(name, "0123456789") == "work" && !files.Exists(filepath.Join(entry, "HEAD")) {
			err = errors.Join(err, files.RemoveTree(entry))
		}
	}
	return err
}

// Tip returns the commit of a branch, or "" if there is no such branch.
func Tip(ctx context.Context, g git.Git, common, branch string) (string, error) {
	out, err := g.On(common, "").Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branch)
	for _, line := range git.Fields(out, '\n') {
		if commit, found := strings.CutSuffix(line, " refs/heads/"+branch); found {
			return commit, err
		}
	}
	return "", err
}

// ErrBranchMoved says that a branch has commits that nobody has looked at.
var ErrBranchMoved = errors.New("it has new commits")

// DeleteBranch deletes a branch that is still at commit and is checked out nowhere.
func (r *Repos) DeleteBranch(ctx context.Context, g git.Git, common, branch, commit string) error {
	defer r.turns.Lock(common)()
	switch tip, err := Tip(ctx, g, common, branch); {
	case err != nil || tip == "":
		return err
	case tip != commit:
		return ErrBranchMoved
	}
	_, err := g.On(common, "").Run(ctx, "branch", "--quiet", "-D", "--", branch)
	return err
}
