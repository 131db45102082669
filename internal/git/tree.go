package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"oats.example/oats/internal/files"
)

// Tree is a work tree. Finding one reads a few small files and starts no process.
type Tree struct {
	Top string `json:"top"`
	// GitDir holds the tree's own HEAD and index.
	GitDir string `json:"gitDir"`
	// Common holds the objects and refs that all its worktrees share.
	Common string `json:"common"`
}

// Linked reports whether `git worktree add` made the tree.
func (t Tree) Linked() bool { return t.GitDir != t.Common }

// InProgress reports whether a merge, rebase or the like has been begun in the tree and not ended.
func (t Tree) InProgress() bool {
	return slices.ContainsFunc([]string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply", "sequencer"},
		func(name string) bool { return files.Exists(filepath.Join(t.GitDir, name)) })
}

// Rebasing returns the git directories of a repository's work trees in which a branch is being rebased.
func Rebasing(common, branch string) (gitDirs []string) {
	all := []string{common}
	linked, _ := files.Subdirs(filepath.Join(common, "worktrees")) // Git cannot list them either, and says so.
	for _, name := range linked {
		all = append(all, filepath.Join(common, "worktrees", name))
	}
	for _, gitDir := range all {
		for _, file := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
			if name, _ := os.ReadFile(filepath.Join(gitDir, file)); string(name) == "refs/heads/"+branch+"\n" {
				gitDirs = append(gitDirs, gitDir)
			}
		}
	}
	return gitDirs
}

// Find returns the work tree that holds the canonical path dir.
func Find(dir string) (Tree, bool) {
	for at := range files.Upward(dir) {
		if tree, ok := At(at); ok {
			return tree, true
		}
	}
	return Tree{}, false
}

// Open is [Find], but also takes a bare repository, which has no Top. One that
// lies inside a work tree does not count: a clone could bring it, hooks and all.
func Open(dir string) (Tree, bool) {
	if tree, ok := Find(dir); ok || !IsGitDir(dir) {
		return tree, ok
	}
	return Tree{GitDir: dir, Common: dir}, true
}

// At returns the work tree whose top is exactly dir.
func At(dir string) (Tree, bool) {
	gitDir := filepath.Join(dir, ".git")
	if pointer, ok := ReadPointer(gitDir); ok {
		gitDir = pointer
	}
	if !files.Exists(filepath.Join(gitDir, "HEAD")) {
		return Tree{}, false
	}
	tree := Tree{Top: dir, GitDir: files.Canonical(gitDir)}
	tree.Common = tree.GitDir
	if common, ok := ReadPointer(filepath.Join(tree.GitDir, "commondir")); ok {
		tree.Common = common
	}
	return tree, true
}

// IsGitDir reports whether dir is a repository's own directory.
func IsGitDir(dir string) bool {
	return files.IsFile(filepath.Join(dir, "HEAD")) && files.IsDir(filepath.Join(dir, "objects")) && files.IsDir(filepath.Join(dir, "refs"))
}

// ReadPointer reads one of git's files that hold a path, such as .git or commondir.
func ReadPointer(file string) (string, bool) {
	raw, err := os.ReadFile(file)
	text := strings.TrimRight(strings.TrimPrefix(string(raw), "gitdir: "), "\r\n")
	if err != nil || text == "" {
		return "", false
	}
	return files.Canonical(files.From(filepath.Dir(file), text)), true
}

// Worktree is an entry of `git worktree list`.
type Worktree struct {
	Path   string
	Branch string
	Bare   bool
}

// Worktrees lists a repository's work trees, the primary one first.
func (g Git) Worktrees(ctx context.Context) ([]Worktree, error) {
	out, err := g.Run(ctx, "worktree", "list", "--porcelain")
	var list []Worktree
	for block := range strings.SplitSeq(out, "\n\n") {
		var tree Worktree
		for _, line := range Fields(block, '\n') {
			switch key, value, _ := strings.Cut(line, " "); key {
			case "worktree":
				tree.Path = value
			case "branch":
				tree.Branch = strings.TrimPrefix(value, "refs/heads/")
			case "bare":
				tree.Bare = true
			}
		}
		if tree.Path != "" {
			list = append(list, tree)
		}
	}
	return list, err
}

// Exclude hides what matches pattern below dir from `git status`, through the
// repository's info/exclude. Outside a repository it does nothing.
func Exclude(dir, pattern string) error {
	tree, ok := Find(dir)
	if !ok {
		return nil
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")
	line := escape.Replace(strings.TrimPrefix(dir, tree.Top)) + "/" + pattern
	file := filepath.Join(tree.Common, "info", "exclude")
	listed := func() bool {
		raw, _ := os.ReadFile(file)
		return slices.Contains(strings.Split(strings.ReplaceAll(string(raw), "\r", ""), "\n"), line)
	}
	if listed() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	lock := flock.New(file)
	if err = lock.Lock(); err == nil && !listed() {
		_, err = f.WriteString("\n# OATS\n" + line + "\n")
	}
	return errors.Join(err, lock.Unlock(), f.Close())
}

// Modules lists the repositories of submodules that a git directory holds, at any depth.
func Modules(gitDir string) []string {
	var found []string
	var search func(dir string)
	search = func(dir string) {
		if IsGitDir(dir) {
			found, dir = append(found, dir), filepath.Join(dir, "modules")
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.IsDir() {
				search(filepath.Join(dir, entry.Name()))
			}
		}
	}
	search(filepath.Join(gitDir, "modules"))
	return found
}
