// Package worktree makes and removes the git worktrees and branches of instances.
package worktree

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
)

// Start is what a repository has to say before a worktree is added.
type Start struct {
	// Base shares no memory with the rest, since it is kept as long as the instance.
	Base     events.Base
	Branches []string
	// Hook is where the user's post-checkout hook would be.
	Hook string
}

// Inspect resolves base, by default HEAD, in the tree from. It is one call of git.
func Inspect(ctx context.Context, g git.Git, from git.Tree, base string) (Start, error) {
	ref := cmp.Or(base, "HEAD")
	unknown := events.Errorf(events.CodeBadArgs, "the base %q is not a commit in %s", base, from.Common).WithRemedy("name a branch, tag or commit")
	if strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "^") || strings.Contains(ref, "..") {
		return Start{}, unknown
	}
	// Git finds the repository itself here, so that it refuses one that belongs to another user.
	dir := cmp.Or(from.Top, from.GitDir)
	out, err := g.In(dir).Run(ctx, "rev-parse", "--git-path", "hooks/post-checkout", ref+"^{commit}",
		"--symbolic-full-name", ref, "--symbolic", "--branches", "--")
	lines := git.Fields(out, '\n')
	switch {
	case err == nil:
	case !strings.Contains(err.Error(), "bad revision"):
		return Start{}, err
	case base != "":
		return Start{}, unknown
	default:
		return Start{}, events.Errorf(events.CodeNoRepository, "%s has no commits yet, and a worktree starts from one", dir).
			WithRemedy("make a first commit; `git commit --allow-empty -m start` will do")
	}
	start := Start{Hook: files.From(dir, lines[0]), Base: events.Base{Commit: strings.Clone(lines[1])}, Branches: lines[2 : len(lines)-1]}
	// The base's full name comes next, if it has one.
	if len(start.Branches) > 0 && (strings.HasPrefix(lines[2], "refs/") || lines[2] == "HEAD") {
		if branch, local := strings.CutPrefix(lines[2], "refs/heads/"); local {
			start.Base.Branch = strings.Clone(branch)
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
