package unsaved

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
)

// status returns whether tracked files differ, the untracked paths, and the
// ignored ones that are not disposable. Its options override each setting that could hide something.
func status(ctx context.Context, g git.Git, tree git.Tree, disposable []string) (changed bool, loose []string, err error) {
	out, err := g.On(tree.GitDir, tree.Top).Config("core.fsmonitor=false").Result(ctx,
		"status", "--porcelain", "-z", "--untracked-files=normal", "--ignored=matching", "--ignore-submodules=dirty", "--no-renames")
	// Git only warns of a directory that it cannot read. One of its own files that it cannot access hides nothing.
	for line := range strings.Lines(out.Stderr) {
		if strings.Contains(line, "could not open") || strings.Contains(line, "Permission denied") && !strings.Contains(line, "unable to access") {
			err = errors.Join(err, errors.New(line))
		}
	}
	for _, entry := range git.Fields(string(out.Stdout), 0) {
		switch path := strings.TrimSuffix(entry[3:], "/"); {
		case entry[0] == '!' && slices.ContainsFunc(disposable, func(dir string) bool { return files.Within(dir, path) }):
		case entry[0] == '!' || entry[0] == '?':
			loose = append(loose, path)
		default:
			changed = true
		}
	}
	return changed, loose, err
}

// inTree looks at the files of a work tree.
func (f *Findings) inTree(ctx context.Context, g git.Git, tree git.Tree, disposable []string, generated string) error {
	var hidden Findings
	var side errgroup.Group
	side.Go(func() error { return hidden.pastStatus(ctx, g, tree) })
	changed, loose, err := status(ctx, g, tree, disposable)
	now, nested, printErr := fingerprint(tree.Top, loose, disposable)
	err = errors.Join(err, printErr, side.Wait())
	f.noteWorktrees(nested)
	f.add(events.ClassTracked, changed)
	f.add(events.ClassUntracked, now != generated)
	f.add(events.ClassNested, now != generated && len(nested) > 0 || files.IsRealDir(filepath.Join(tree.Top, ".git")))
	for _, class := range hidden.Classes {
		f.add(class, true)
	}
	return err
}

// pastStatus finds what `git status` does not show: files that git was told to
// overlook, repositories in tracked directories, and all inside submodules.
func (f *Findings) pastStatus(ctx context.Context, g git.Git, tree git.Tree) error {
	out, err := g.On(tree.GitDir, tree.Top).Config("core.fsmonitor=false").Run(ctx, "ls-files", "-z", "--stage", "-v")
	checked := map[string]bool{".": true}
	for _, entry := range git.Fields(out, 0) {
		about, name, _ := strings.Cut(entry, "\t")
		if overlooked := about[0] == 'S' || about[0] >= 'a'; overlooked {
			f.add(events.ClassTracked, files.Exists(filepath.Join(tree.Top, name)))
		}
		if strings.HasPrefix(about[2:], "160000") {
			err = errors.Join(err, f.inSubmodule(ctx, g, filepath.Join(tree.Top, name)))
		}
		for dir := path.Dir(name); !checked[dir]; dir = path.Dir(dir) {
			checked[dir] = true
			f.add(events.ClassNested, files.Exists(filepath.Join(tree.Top, dir, ".git")))
		}
	}
	return err
}

func (f *Findings) inSubmodule(ctx context.Context, g git.Git, dir string) error {
	sub, initialised := git.At(dir)
	if !initialised {
		entries, _ := os.ReadDir(dir)
		f.add(events.ClassUntracked, len(entries) > 0)
		return nil
	}
	var inner Findings
	err := inner.inTree(ctx, g, sub, nil, "")
	f.add(events.ClassNested, len(inner.Classes) > 0)
	return err
}

// inIndex looks at what is staged, for a tree whose files are gone.
func (f *Findings) inIndex(ctx context.Context, g git.Git, tree git.Tree) error {
	same, err := g.On(tree.GitDir, "").Test(ctx, "diff-index", "--cached", "--quiet", "HEAD", "--")
	f.add(events.ClassTracked, !same && files.Exists(filepath.Join(tree.GitDir, "index")))
	return err
}
