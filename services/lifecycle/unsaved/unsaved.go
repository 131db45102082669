// Package unsaved finds the work that removing an instance would lose. It
// reads no unchanged file, and what it cannot make sense of counts as unsaved.
package unsaved

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

// Baseline is what a spawn left, and so is nobody's work.
type Baseline struct {
	At   time.Time `json:"at"`
	Home string    `json:"home"`
	// Generated covers the untracked and ignored files that set-up and hooks made.
	Generated string `json:"generated,omitempty"`
	HeadStamp string `json:"headStamp,omitempty"`
}

// Subject is an instance to inspect.
type Subject struct {
	Home string
	// Tree is its own worktree. It is nil if it only borrows one.
	Tree       *git.Tree
	Disposable []string
	// Baseline is nil if nothing is known of how it began.
	Baseline *Baseline
	// KeepHome is set if only the tree is to go.
	KeepHome bool
	// DeleteBranch names the branch, if that is to go too.
	DeleteBranch string
}

// Findings is the unsaved work of a subject.
type Findings struct {
	Classes []string `json:"classes,omitempty"`
	// Worktrees are those that the agent added inside its home.
	Worktrees []git.Tree `json:"worktrees,omitempty"`
	// Tips are the commits that no ref will lead to afterwards.
	Tips []string `json:"tips,omitempty"`
	// BranchTip is where the branch to be deleted stood.
	BranchTip string `json:"branchTip,omitempty"`
}

// InRepo reports whether any of it is in the work tree or its repository.
func (f Findings) InRepo() bool {
	return slices.ContainsFunc(f.Classes, func(c string) bool { return c != events.ClassHomeChanged && c != events.ClassHomeUnknown })
}

func (f *Findings) add(class string, found bool) {
	if found && !slices.Contains(f.Classes, class) {
		f.Classes = append(f.Classes, class)
	}
}

func (f *Findings) noteWorktrees(dirs []string) {
	for _, dir := range dirs {
		if tree, ok := git.At(dir); ok && worktree.Registered(tree) {
			f.Worktrees = append(f.Worktrees, tree)
		}
	}
}

// Take records a subject's baseline. Unless foreignCode has run, a new
// worktree holds only tracked files and git need not be asked.
func Take(ctx context.Context, g git.Git, s Subject, foreignCode bool) (*Baseline, error) {
	b := Baseline{At: time.Now().UTC()}
	var err error
	if b.Home, _, err = homePrint(s.Home, s.Tree != nil); err != nil || s.Tree == nil {
		return &b, err
	}
	if !foreignCode {
		b.HeadStamp = s.Tree.HeadStamp()
		return &b, nil
	}
	// What cannot be read now is simply not known to be generated.
	_, loose, _ := status(ctx, g, *s.Tree, s.Disposable)
	b.Generated, _, _ = fingerprint(s.Tree.Top, loose, s.Disposable)
	return &b, nil
}

// Find inspects a subject whose session has stopped.
func Find(ctx context.Context, g git.Git, s Subject) Findings {
	var f Findings
	if !s.KeepHome && files.Exists(s.Home) {
		now, nested, err := homePrint(s.Home, s.Tree != nil)
		f.noteWorktrees(nested)
		f.add(events.ClassHomeUnknown, s.Baseline == nil)
		f.add(events.ClassHomeChanged, s.Baseline != nil && (err != nil || now != s.Baseline.Home))
	}
	if s.Tree == nil {
		return f
	}
	if s.Baseline == nil {
		s.Baseline = &Baseline{}
	}
	work := filepath.Join(s.Home, layout.Work)
	var err error
	switch {
	case !worktree.Registered(*s.Tree):
		f.add(events.ClassUnreadable, files.Exists(work))
	case files.IsRealDir(work):
		err = errors.Join(f.inTree(ctx, g, *s.Tree, s.Disposable, s.Baseline.Generated), f.inGitDir(ctx, g, *s.Tree, s.Baseline.HeadStamp))
	default:
		f.add(events.ClassUnreadable, files.Exists(work))
		err = errors.Join(f.inIndex(ctx, g, *s.Tree), f.inGitDir(ctx, g, *s.Tree, s.Baseline.HeadStamp))
	}
	if s.DeleteBranch != "" && git.IsGitDir(s.Tree.Common) {
		err = errors.Join(err, f.onBranch(ctx, g, s.Tree.Common, s.DeleteBranch))
	}
	f.add(events.ClassUnreadable, err != nil)
	return f
}
