package root

import (
	"context"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
)

// pinFile, in a bare repository, names the worktree that stands in for its primary checkout.
const pinFile = "oats-primary"

// Primary maps a path inside a linked worktree to the same relative path in
// the primary checkout, so that homes land in one place.
func Primary(ctx context.Context, path string) (string, error) {
	tree, ok := git.Find(path)
	if !ok || !tree.Linked() {
		return path, nil
	}
	top, err := primaryTop(ctx, tree)
	if err != nil {
		return "", events.Errorf(events.CodeNoCanonicalRoot, "git cannot say which checkout %s belongs to: %v", tree.Top, err).
			WithRemedy("run `git worktree repair` in the primary checkout, or work from there")
	}
	return filepath.Join(top, strings.TrimPrefix(path, tree.Top)), nil
}

func primaryTop(ctx context.Context, tree git.Tree) (string, error) {
	if top := pinned(tree); top != "" {
		return top, nil
	}
	if filepath.Base(tree.Common) == ".git" && files.Exists(filepath.Join(tree.Common, "index")) {
		return filepath.Dir(tree.Common), nil
	}
	repo := git.Own().On(tree.Common, "")
	// A submodule's repository names its checkout in its config.
	if top, err := repo.Run(ctx, "config", "core.worktree"); err == nil {
		return files.Canonical(files.From(tree.Common, top)), nil
	}
	list, err := repo.Worktrees(ctx)
	if err != nil {
		return "", err
	}
	if primary, ok := git.At(list[0].Path); ok && !list[0].Bare {
		return primary.Top, nil
	}
	// Worktrees come and go, but the one on the default branch tends to stay.
	top, head := tree.Top, repo.Branch(ctx)
	for _, other := range list {
		if other.Branch == head && head != "" && files.IsDir(other.Path) {
			top = files.Canonical(other.Path)
		}
	}
	return top, files.Write(filepath.Join(tree.Common, pinFile), []byte(top+"\n"), 0o644)
}

func pinned(tree git.Tree) string {
	top, found := git.ReadPointer(filepath.Join(tree.Common, pinFile))
	if other, ok := git.At(top); found && ok && other.Common == tree.Common {
		return top
	}
	return ""
}
