// Package recovery keeps unsaved work where it needs neither the instance nor
// its repository. A recovery is a directory with home/, repo/ and recovery.json.
//
// Saving has one point of no return: the rename that gives the recovery its
// home/ or, if the home stays, its repo/. Before it the recovery holds only
// copies and links, and can be dropped. After it, finishing takes no room
// worth speaking of and can be repeated.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/unsaved"
	"oats.example/oats/services/lifecycle/worktree"
)

// The names in a recovery.
const (
	HomeDir      = "home"
	RepoDir      = "repo"
	ManifestFile = "recovery.json"
	stagedGit    = "git.staged"
	stagedCopy   = "copy.staged"
)

// Manifest is a recovery.json.
type Manifest struct {
	Version    int       `json:"version"`
	Instance   string    `json:"instance"`
	Agent      string    `json:"agent"`
	Classes    []string  `json:"classes"`
	SourceHome string    `json:"sourceHome"`
	Root       string    `json:"root"`
	Repo       string    `json:"repo"`
	Work       string    `json:"work"`
	Branch     string    `json:"branch,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	// Tips are the commits that only the recovery has a ref for.
	Tips []string `json:"tips,omitempty"`
	// These are what a restore needs. ReadyAt is when the spawn had written its last file.
	Runtime string       `json:"runtime,omitempty"`
	Model   string       `json:"model,omitempty"`
	Base    *events.Base `json:"base,omitempty"`
	WorkDir string       `json:"workDir,omitempty"`
	Parent  string       `json:"parent,omitempty"`
	ReadyAt time.Time    `json:"readyAt,omitzero"`
	events.Policy

	RepoCopy struct {
		Copied bool `json:"copied"`
	} `json:"repoCopy"`
}

// Saving is a recovery in the making. It belongs in the command's journal.
type Saving struct {
	Path     string           `json:"path"`
	Manifest Manifest         `json:"manifest"`
	Findings unsaved.Findings `json:"findings"`
	// Tree is the instance's own worktree, if it has one.
	Tree     *git.Tree `json:"tree,omitempty"`
	KeepHome bool      `json:"keepHome,omitempty"`
}

// Plan names a new recovery below dir. It creates nothing.
func Plan(dir string, m Manifest, s unsaved.Subject, f unsaved.Findings) *Saving {
	m.Version, m.Classes, m.SourceHome, m.CreatedAt, m.RepoCopy.Copied = stored.Format, f.Classes, s.Home, time.Now().UTC(), f.InRepo()
	if m.Tips = slices.Compact(slices.Sorted(slices.Values(f.Tips))); s.Baseline != nil {
		m.ReadyAt = s.Baseline.At
	}
	return &Saving{Path: filepath.Join(dir, m.Instance+"-"+events.NewID()[:6]), Manifest: m, Findings: f, Tree: s.Tree, KeepHome: s.KeepHome}
}

func (s *Saving) in(names ...string) string {
	return filepath.Join(append([]string{s.Path}, names...)...)
}

// Source returns the directory that is being saved.
func (s *Saving) Source() string {
	if s.KeepHome {
		return filepath.Join(s.Manifest.SourceHome, layout.Work)
	}
	return s.Manifest.SourceHome
}

// Committed reports whether the point of no return has passed.
func (s *Saving) Committed() bool { return files.Exists(s.in(HomeDir)) || files.Exists(s.in(RepoDir)) }

// Drop removes a recovery that holds nothing of its own.
func (s *Saving) Drop() error {
	if s.Committed() {
		return nil
	}
	return files.RemoveTree(s.Path)
}

// Commit takes the saving past the point of no return. If it fails, the
// instance is untouched. If the source is on another file system, it is copied
// and verified, and stays for the caller to remove.
func (s *Saving) Commit(ctx context.Context, g git.Git) error {
	if err := os.MkdirAll(s.Path, 0o700); err != nil {
		return err
	}
	if s.Findings.InRepo() && s.Tree != nil && git.IsGitDir(s.Tree.Common) {
		if err := s.stageRepository(ctx, g, worktree.Registered(*s.Tree)); err != nil {
			return fmt.Errorf("copy the repository: %w", err)
		}
	}
	if err := errors.Join(files.WriteJSON(s.in(ManifestFile), s.Manifest), files.Sync(s.Path), files.Sync(filepath.Dir(s.Path))); err != nil {
		return err
	}
	target := s.in(HomeDir)
	if !files.Exists(s.Source()) {
		return os.Mkdir(s.in(RepoDir), 0o700)
	} else if s.KeepHome {
		target = s.in(RepoDir)
	}
	// A directory cannot be moved unless it can be written to.
	files.OpenUp(s.Manifest.SourceHome, filepath.Join(s.Manifest.SourceHome, layout.Work))
	err := os.Rename(s.Source(), target)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	clean := func(rel string) bool { return rel == layout.Work && s.Tree != nil && !s.Findings.InRepo() }
	copier := files.Copy{Verify: true, Skip: clean}
	if err = copier.Tree(s.Source(), s.in(stagedCopy)); errors.Is(err, fs.ErrPermission) {
		files.OpenUpTree(s.Source())
		err = errors.Join(files.RemoveTree(s.in(stagedCopy)), copier.Tree(s.Source(), s.in(stagedCopy)))
	}
	if err != nil {
		return err
	}
	return os.Rename(s.in(stagedCopy), target)
}

// Finish puts a committed recovery in order. A work tree with nothing to save goes to discard.
func (s *Saving) Finish(ctx context.Context, g git.Git, discard func(path string) error) error {
	work, repo := s.in(HomeDir, layout.Work), s.in(RepoDir)
	var err error
	switch {
	case s.Tree == nil || !files.IsRealDir(work):
	case s.Findings.InRepo():
		err = os.Rename(work, repo)
	default:
		err = discard(work)
	}
	if err == nil && files.Exists(s.in(stagedGit)) {
		err = s.installRepository(ctx, g)
	}
	for _, tree := range s.Findings.Worktrees {
		err = errors.Join(err, s.follow(tree))
	}
	return errors.Join(err, files.Sync(s.Path))
}

// follow tells git where a worktree that the agent added is now. It stays one,
// so `git gc` keeps what only its HEAD and index have.
func (s *Saving) follow(tree git.Tree) error {
	now := s.in(HomeDir, strings.TrimPrefix(tree.Top, s.Manifest.SourceHome))
	if rest, inWork := strings.CutPrefix(tree.Top, filepath.Join(s.Manifest.SourceHome, layout.Work)+"/"); inWork && s.Tree != nil {
		now = s.in(RepoDir, rest)
	}
	if !files.IsDir(now) || !worktree.Registered(tree) {
		return nil
	}
	return files.Write(filepath.Join(tree.GitDir, "gitdir"), []byte(filepath.Join(now, ".git")+"\n"), 0o644)
}
