package recovery

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/services/lifecycle/worktree"
)

// A restore only copies, so the recovery stays whole whatever becomes of it.

func (r Recovery) gitDir() string { return filepath.Join(r.Path, RepoDir, ".git") }

// Task returns the task in the saved briefing.
func (r Recovery) Task() string {
	text, _ := files.ReadText(filepath.Join(r.Path, HomeDir, layout.Task), 4<<20) // Without it, the agent awaits instructions.
	_, task, _ := strings.Cut(text, "\n## Task\n")
	return strings.TrimSpace(task)
}

// HasTree reports whether a work tree was saved.
func (r Recovery) HasTree() bool { return files.IsRealDir(filepath.Join(r.Path, RepoDir)) }

// Head is where the saved tree stood.
type Head struct {
	// Tip is that of the instance's own branch.
	Tip string
	// Commit is what HEAD was at, and On the branch that it was on, if any.
	Commit, On string
}

// Reunite gives the repository back every object of the recovery, with a new
// branch for each commit that would be on none. It moves no ref.
func (r Recovery) Reunite(ctx context.Context, g git.Git, common string) (head Head, err error) {
	if !git.IsGitDir(r.gitDir()) {
		return head, nil
	}
	if err := linkObjects(filepath.Join(r.gitDir(), "objects"), filepath.Join(common, "objects"), 0); err != nil {
		return head, err
	}
	saved := g.On(r.gitDir(), "")
	head.On = saved.Branch(ctx)
	head.Commit, _ = saved.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD") // Its branch may have had no commit.
	head.Tip, err = worktree.Tip(ctx, g, r.gitDir(), r.Branch)
	for _, tip := range r.Tips {
		if tip != head.Tip {
			_, _ = g.On(common, "").Run(ctx, "update-ref", tipRef(tip), tip, "") // It fails if an earlier restore has made it.
		}
	}
	return head, err
}

// FillTree puts the saved files, index and any operation in progress into an
// empty worktree that is on branch, at commit. Then it moves HEAD as head says.
func (r Recovery) FillTree(ctx context.Context, g git.Git, tree git.Tree, head Head, branch, commit string) error {
	repo := filepath.Join(r.Path, RepoDir)
	if err := (files.Copy{Times: true, Skip: func(rel string) bool { return rel == ".git" }}).Tree(repo, tree.Top); err != nil {
		return err
	}
	entries, _ := os.ReadDir(r.gitDir()) // Bare files were saved without one.
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{"index", "modules", "rebase-merge", "rebase-apply", "sequencer"}, name) || strings.HasPrefix(name, "sharedindex.") ||
			name != "HEAD" && name == strings.ToUpper(name) {
			if err := (files.Copy{Times: true}).Tree(filepath.Join(r.gitDir(), name), filepath.Join(tree.GitDir, name)); err != nil {
				return err
			}
		}
	}
	var err error
	for _, module := range git.Modules(tree.GitDir) {
		err = errors.Join(err, rehome(ctx, g, module, r.gitDir()+strings.TrimPrefix(module, tree.GitDir), module, repo, tree.Top))
	}
	// A rebase that goes on must end on the new tree's branch.
	for _, file := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
		if name, _ := os.ReadFile(filepath.Join(tree.GitDir, file)); string(name) == "refs/heads/"+r.Branch+"\n" {
			err = errors.Join(err, files.Write(filepath.Join(tree.GitDir, file), []byte("refs/heads/"+branch+"\n"), 0o644))
		}
	}
	run := func(needed bool, args ...string) {
		if needed && err == nil {
			_, err = g.On(tree.GitDir, tree.Top).Run(ctx, args...)
		}
	}
	saved, _ := os.ReadDir(tree.Top)
	run(!files.Exists(filepath.Join(tree.GitDir, "index")), "read-tree", commit)
	run(len(saved) == 1, "checkout-index", "--all")
	run(head.On == "" && head.Commit != "", "update-ref", "--no-deref", "HEAD", head.Commit)
	run(head.On != "" && head.On != r.Branch, "symbolic-ref", "HEAD", "refs/heads/"+head.On)
	return err
}

// FillHome puts the saved files into a new home. Where a spawn hook has just
// written the same file, the saved one wins only if the instance changed it.
func (r Recovery) FillHome(home string) error {
	generated := []string{
		layout.Instructions, layout.ClaudeLink, layout.Soul, layout.Work, layout.Task, layout.Record, layout.Quarantine, layout.Bin, ".claude/skills",
	}
	saved := filepath.Join(r.Path, HomeDir)
	if !files.IsDir(saved) {
		return nil
	}
	var err error
	skip := func(rel string) bool {
		now, missing := os.Lstat(filepath.Join(home, rel))
		was, wasErr := os.Lstat(filepath.Join(saved, rel))
		switch {
		case slices.Contains(generated, rel) || wasErr != nil:
			return true
		case missing != nil || now.IsDir() && was.IsDir():
			return false
		case now.Mode()&fs.ModeDir != 0 || !was.ModTime().After(r.ReadyAt):
			return true
		}
		err = errors.Join(err, os.Remove(filepath.Join(home, rel)))
		return false
	}
	copyErr := files.Copy{Times: true, Skip: skip}.Tree(saved, home)
	if r.HasLooseWork() && copyErr == nil {
		copyErr = files.Copy{Times: true, Skip: func(rel string) bool { return rel == ".git" && files.IsFile(filepath.Join(saved, layout.Work, rel)) }}.
			Tree(filepath.Join(saved, layout.Work), filepath.Join(home, LooseWork))
	}
	return errors.Join(copyErr, err)
}

// LooseWork is where, in a new home, a saved `work` goes that git knew nothing of.
const LooseWork = "saved-work"

// HasLooseWork reports whether there is such a directory.
func (r Recovery) HasLooseWork() bool {
	return files.IsRealDir(filepath.Join(r.Path, HomeDir, layout.Work))
}
