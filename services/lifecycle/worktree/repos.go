package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/turns"
	"oats.example/oats/pkg/events"
)

// Repos changes repositories' worktrees and branches. Git fails when an entry
// is half-written or goes away while it reads the list, so whatever reads or
// does that takes its turn. The checkout itself does not.
type Repos struct{ turns turns.Turns }

// ErrBranchTaken says that someone else made the branch first.
var ErrBranchTaken = errors.New("the branch is taken")

// Branch is the branch of a new worktree.
type Branch struct {
	Name, Commit string
	// Exists is set if it is there already, and free.
	Exists bool
}

// Add registers an empty worktree at path whose HEAD names the branch, and
// calls ready so that the checkout can begin. Then it makes the branch.
func (r *Repos) Add(ctx context.Context, g git.Git, from git.Tree, path string, b Branch, ready func(git.Tree)) error {
	g = g.On(from.GitDir, from.Top)
	// Only git knows what such a worktree has to inherit.
	special := from.Reftable() || files.Exists(filepath.Join(from.GitDir, "config.worktree")) || files.Exists(filepath.Join(from.GitDir, "info", "sparse-checkout"))
	var err error
	if special {
		args := []string{"--no-track", "-b", b.Name, "--", path, b.Commit}
		if b.Exists {
			args = []string{"--", path, b.Name}
		}
		unlock := r.turns.Lock(from.Common)
		_, err = g.Run(ctx, append([]string{"worktree", "add", "--quiet", "--no-checkout"}, args...)...)
		unlock()
	} else {
		err = register(from.Common, path, b.Name)
	}
	if tree, ok := git.At(path); err == nil && ok {
		ready(tree)
	} else if err == nil {
		err = fmt.Errorf("there is no worktree at %s", path)
	}
	if err == nil && !special && !b.Exists {
		_, err = g.Run(ctx, "update-ref", "-m", "branch: Created from "+b.Commit, "refs/heads/"+b.Name, b.Commit, "")
	}
	if err != nil && strings.Contains(err.Error(), " exists") && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w: %w", ErrBranchTaken, err)
	}
	return err
}

// register writes the entry that gitrepository-layout(5) describes. Unlike
// `git worktree add`, it makes the entry appear whole, and reads no other.
func register(common, path, branch string) error {
	staged := aside(common, path)
	entry := filepath.Join(common, "worktrees", filepath.Base(filepath.Dir(path))+"-"+events.NewID()[:4])
	write := func(file, line string) error { return os.WriteFile(file, []byte(line+"\n"), 0o666) }
	err := errors.Join(
		os.Mkdir(path, 0o777), write(filepath.Join(path, ".git"), "gitdir: "+entry),
		os.MkdirAll(staged, 0o777), write(filepath.Join(staged, "gitdir"), filepath.Join(path, ".git")),
		write(filepath.Join(staged, "commondir"), "../.."), write(filepath.Join(staged, "HEAD"), "ref: refs/heads/"+branch),
		os.MkdirAll(filepath.Dir(entry), 0o777),
	)
	if err != nil {
		return err
	}
	return os.Rename(staged, entry)
}

// aside is where a worktree's entry is put together and taken apart, out of git's sight.
func aside(common, path string) string {
	return filepath.Join(common, "oats-worktree-"+events.Key(path))
}

// Checkout fills a worktree that [Repos.Add] made. It leaves HEAD and its log alone.
func Checkout(ctx context.Context, g git.Git, tree git.Tree, commit string) error {
	// Workers repay their start only in a large tree, and there they mostly wait for the kernel.
	g = g.On(tree.GitDir, tree.Top).Config("checkout.thresholdForParallelism=500").Config(fmt.Sprint("checkout.workers=", min(2*runtime.NumCPU(), 8)))
	_, err := g.Run(ctx, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit)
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
	removed := aside(tree.Common, tree.Top)
	unlock := r.turns.Lock(tree.Common)
	var err error
	if Registered(tree) {
		err = errors.Join(files.RemoveTree(removed), os.Rename(tree.GitDir, removed))
	}
	unlock()
	return errors.Join(err, files.RemoveTree(removed))
}

// Sweep removes what git leaves when it is killed in [Repos.Add].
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
	return g.On(common, "").Tip(ctx, branch)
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
