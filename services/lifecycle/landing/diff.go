// Package landing shows an instance's changes, and merges them into their base.
package landing

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
)

const maxPatch = 32 << 20

// ForkPoint returns the commit against which a tree's own changes show. If the
// tree has taken in later commits of its base branch, it is the last of those.
func ForkPoint(ctx context.Context, g git.Git, tree git.Tree, base events.Base) string {
	g = g.On(tree.GitDir, "")
	args := []string{"merge-base", "HEAD", base.Commit}
	if base.Branch != "" {
		if commit, err := g.Run(ctx, append(args, "refs/heads/"+base.Branch)...); err == nil {
			return commit
		}
	}
	commit, _ := g.Run(ctx, args...) // Unrelated histories have none.
	return cmp.Or(commit, base.Commit)
}

// Diff compares a tree's files with a commit. Untracked files show as new,
// through a copy of the index in scratch: the real one is never locked.
func Diff(ctx context.Context, g git.Git, tree git.Tree, commit, scratch string) ([]events.FileChange, []byte, error) {
	index := filepath.Join(scratch, "index-"+events.NewID())
	defer os.Remove(index)
	if err := (files.Copy{Times: true}).Tree(filepath.Join(tree.GitDir, "index"), index); err != nil && !files.Missing(err) {
		return nil, nil, err
	}
	g = g.On(tree.GitDir, tree.Top).Setenv("GIT_INDEX_FILE", index).Config("core.splitIndex=false").Config("core.fsmonitor=false")
	_, _ = g.Run(ctx, "add", "--all", "--intent-to-add", "--ignore-errors") // It adds the rest when one path cannot be.
	diff := func(format ...string) (out []byte, err error) {
		// Git dies if the agent shortens or removes a file while it is being read.
		for range 10 {
			if out, err = g.Output(ctx, slices.Concat([]string{"diff", "--no-color", "--no-ext-diff", "--no-textconv"}, format, []string{commit, "--"})...); err == nil {
				break
			}
		}
		return out, err
	}
	var counts []byte
	var counting errgroup.Group
	counting.Go(func() (err error) {
		counts, err = diff("--numstat", "--no-renames", "-z")
		return err
	})
	patch, err := diff("--binary", "--src-prefix=a/", "--dst-prefix=b/")
	countErr := counting.Wait()
	if len(patch) > maxPatch {
		return nil, nil, events.Errorf(events.CodeBadArgs, "the diff is larger than the limit of 32 MiB").WithRemedy("run `git diff %.12s` in %s", commit, tree.Top)
	}
	changes := []events.FileChange{}
	for _, line := range git.Fields(string(counts), 0) {
		if fields := strings.SplitN(line, "\t", 3); len(fields) == 3 {
			added, notText := strconv.Atoi(fields[0])
			removed, _ := strconv.Atoi(fields[1])
			changes = append(changes, events.FileChange{Path: fields[2], Added: added, Removed: removed, Binary: notText != nil})
		}
	}
	return changes, patch, errors.Join(err, countErr)
}
