package recovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
)

// stageRepository builds a git directory that stands alone: the worktree's own
// files, with the refs, stash, config and objects of its repository.
func (s *Saving) stageRepository(ctx context.Context, g git.Git, registered bool) error {
	tree, staged := *s.Tree, s.in(stagedGit)
	copier := files.Copy{Link: true, Verify: true}
	if err := errors.Join(os.MkdirAll(filepath.Join(staged, "refs"), 0o777), os.MkdirAll(filepath.Join(staged, "objects"), 0o777)); err != nil {
		return err
	}
	if registered {
		own := copier
		own.Skip = func(rel string) bool {
			return slices.Contains([]string{"commondir", "gitdir", "locked", "reftable", "refs/heads"}, rel) || strings.HasSuffix(rel, ".lock")
		}
		if err := own.Tree(tree.GitDir, staged); err != nil {
			return err
		}
	} else {
		tree.GitDir = tree.Common
	}
	// Refs come before objects: whatever they name exists by the time that the objects are linked.
	if err := s.stageRefs(ctx, g, tree, registered); err != nil {
		return err
	}
	for _, shared := range []string{"shallow", "info/exclude", "info/attributes", "logs/refs/stash", "lfs/objects"} {
		from, to := filepath.Join(tree.Common, shared), filepath.Join(staged, shared)
		if !files.Exists(from) || files.Exists(to) {
			continue
		}
		// Git appends to some of these in place, so only a directory of objects may be linked.
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), files.Copy{Link: files.IsDir(from), Verify: true}.Tree(from, to)); err != nil {
			return err
		}
	}
	return errors.Join(stageConfig(ctx, g, tree.Common, staged), linkObjects(filepath.Join(tree.Common, "objects"), filepath.Join(staged, "objects"), 0))
}

func (s *Saving) stageRefs(ctx context.Context, g git.Git, tree git.Tree, registered bool) error {
	g, staged := g.On(tree.GitDir, ""), s.in(stagedGit)
	refs, err := g.Output(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		// The worktree's own directory may be what is damaged. Refs that cannot be read at all stay where they are.
		refs, _ = g.On(tree.Common, "").Output(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
	}
	for _, tip := range s.Manifest.Tips {
		if line := fmt.Sprintf("%s %s\n", tip, tipRef(tip)); !bytes.Contains(refs, []byte(" "+tipRef(tip)+"\n")) {
			refs = append(refs, line...)
		}
	}
	if err := files.Write(filepath.Join(staged, "packed-refs"), refs, 0o644); err != nil {
		return err
	}
	head := "ref: refs/heads/" + s.Manifest.Branch
	if registered && tree.Reftable() {
		// The recovery keeps its refs in files, whatever the repository does.
		if head, err = g.Run(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
			head = "ref: " + head
		} else if head, err = g.Run(ctx, "rev-parse", "HEAD"); err != nil {
			return err
		}
	} else if files.Exists(filepath.Join(staged, "HEAD")) {
		return nil
	}
	return files.Write(filepath.Join(staged, "HEAD"), []byte(head+"\n"), 0o644)
}

func tipRef(commit string) string { return fmt.Sprintf("refs/heads/recovered/%.12s", commit) }

// stageConfig keeps the settings that give the files their meaning, without
// those that say where and how the repository is kept.
func stageConfig(ctx context.Context, g git.Git, common, staged string) error {
	raw, err := os.ReadFile(filepath.Join(common, "config"))
	if err != nil && !files.Missing(err) {
		return err
	}
	file := filepath.Join(staged, "config")
	if err := files.Write(file, append(raw, "\n[core]\n\tbare = false\n"...), 0o600); err != nil {
		return err
	}
	for _, key := range []string{"core.worktree", "extensions.refstorage"} {
		if _, name, _ := strings.Cut(key, "."); strings.Contains(strings.ToLower(string(raw)), name) {
			_, _ = g.Run(ctx, "config", "--file", file, "--unset-all", key) // It fails if the word was part of something else.
		}
	}
	return nil
}

// linkObjects takes in an object store and those that it borrows from. Packs
// come last, so an object that `git gc` moves into one meanwhile is not missed.
func linkObjects(from, to string, depth int) error {
	names, err := files.Subdirs(from)
	var loose errgroup.Group
	loose.SetLimit(4)
	for _, name := range names {
		if len(name) == 2 {
			loose.Go(func() error { return linkDir(filepath.Join(from, name), filepath.Join(to, name)) })
		}
	}
	if err := errors.Join(err, loose.Wait()); err != nil {
		return err
	}
	err = linkDir(filepath.Join(from, "pack"), filepath.Join(to, "pack"))
	alternates, _ := os.ReadFile(filepath.Join(from, "info", "alternates"))
	for _, line := range git.Fields(string(alternates), '\n') {
		if line[0] != '#' && depth < 5 {
			err = errors.Join(err, linkObjects(files.From(from, line), to, depth+1))
		}
	}
	return err
}

// linkDir links the files of one directory of objects, and copies those that
// it cannot link. It looks again if a file goes away under it.
func linkDir(from, to string) error {
	source, err := os.Open(from)
	if files.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	entries, err := source.ReadDir(-1)
	if files.Missing(err) {
		return nil // `git gc` has just packed all of it.
	}
	if err := errors.Join(err, os.MkdirAll(to, 0o777)); err != nil {
		return err
	}
	// Links between open directories spare the kernel two long paths for each object.
	target, err := os.Open(to)
	if err != nil {
		return err
	}
	defer target.Close()
	for _, entry := range entries {
		name := entry.Name()
		if !entry.Type().IsRegular() || strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "multi-pack-index") {
			continue
		}
		err := unix.Linkat(int(source.Fd()), name, int(target.Fd()), name, 0)
		if err != nil && !os.IsExist(err) {
			err = files.Copy{Verify: true}.Tree(filepath.Join(from, name), filepath.Join(to, name))
		}
		if files.Missing(err) && !files.Exists(filepath.Join(from, name)) {
			return linkDir(from, to)
		} else if err != nil && !os.IsExist(err) {
			return err
		}
	}
	return nil
}

// installRepository makes the staged git directory that of the saved tree.
func (s *Saving) installRepository(ctx context.Context, g git.Git) error {
	repo, staged := s.in(RepoDir), s.in(stagedGit)
	gitDir := filepath.Join(repo, ".git")
	if files.IsRealDir(gitDir) {
		// The agent made a repository of its own there. Both are kept.
		return os.Rename(staged, s.in("original.git"))
	}
	for _, module := range git.Modules(staged) {
		rel := strings.TrimPrefix(module, staged)
		if err := rehome(ctx, g, module, s.Tree.GitDir+rel, gitDir+rel, s.Tree.Top, repo); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(repo, 0o700), files.Remove(gitDir), os.Rename(staged, gitDir), files.Sync(repo))
}

// rehome points a submodule's repository and its checkout at each other after
// both have moved. The repository is at module now, was at was and will be at
// willBe; the work tree that holds the checkout moved from oldTop to newTop.
func rehome(ctx context.Context, g git.Git, module, was, willBe, oldTop, newTop string) error {
	config := filepath.Join(module, "config")
	top, _ := g.Run(ctx, "config", "--file", config, "core.worktree") // One that is not checked out has none.
	rel, inside := strings.CutPrefix(files.From(was, top), oldTop+"/")
	if top == "" || !inside || !files.IsFile(filepath.Join(newTop, rel, ".git")) {
		return nil
	}
	checkout := filepath.Join(newTop, rel)
	files.OpenUp(checkout)
	toModule, _ := filepath.Rel(checkout, willBe) // Both are absolute.
	toCheckout, _ := filepath.Rel(willBe, checkout)
	if err := files.Write(filepath.Join(checkout, ".git"), []byte("gitdir: "+toModule+"\n"), 0o644); err != nil {
		return err
	}
	_, err := g.Run(ctx, "config", "--file", config, "core.worktree", toCheckout)
	return err
}
