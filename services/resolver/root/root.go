// Package root finds the agents directory for a place, and those of its team.
package root

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

// Dir checks the directory of a request and returns its canonical path.
func Dir(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", events.Errorf(events.CodeBadArgs, "dir must be an absolute path, not %q", dir).WithRemedy("give the directory to work from")
	}
	if !files.IsDir(dir) {
		return "", events.Errorf(events.CodeBadArgs, "%s is not a directory", dir).WithRemedy("check --dir")
	}
	return files.Canonical(dir), nil
}

// Find returns the root for a canonical place, or "" if there is none. The
// root itself need not exist.
func Find(ctx context.Context, place events.Place) (string, error) {
	if place.Root != "" {
		return Primary(ctx, files.Canonical(files.From(place.Dir, place.Root)))
	}
	if found := climb(place.Dir); found != "" {
		return Primary(ctx, found)
	}
	// Local souls are not committed, so a linked worktree shows no sign of them.
	primary, err := Primary(ctx, place.Dir)
	if err != nil || primary == place.Dir {
		return "", err
	}
	return climb(primary), nil
}

// Propose returns where a first root goes: at the top of the primary
// checkout, else in dir.
func Propose(ctx context.Context, dir string) (string, error) {
	if tree, ok := git.Find(dir); ok {
		dir = tree.Top
	}
	return Primary(ctx, filepath.Join(dir, layout.Agents))
}

// NotFound is the error for a place without a root.
func NotFound(dir string) error {
	return events.Errorf(events.CodeNoDeployment, "there is no agents directory at or above %s", dir).
		WithRemedy("start an agent with `oats run \"task\"`, or make a soul with `oats create NAME`")
}

func climb(dir string) string {
	for at := range files.Upward(dir) {
		name, parent := filepath.Base(at), filepath.Dir(at)
		switch {
		case name == layout.Agents && isRoot(at):
			return at
		case name == layout.LocalAgents && filepath.Base(parent) != layout.Agents:
			return filepath.Join(parent, layout.Agents)
		case hasRoot(at):
			return filepath.Join(at, layout.Agents)
		}
	}
	return ""
}

func hasRoot(dir string) bool {
	return isRoot(filepath.Join(dir, layout.Agents)) || files.IsRealDir(filepath.Join(dir, layout.LocalAgents))
}

// isRoot tells ours from the many source folders that are named agents.
func isRoot(dir string) bool {
	if !files.IsRealDir(dir) {
		return false
	}
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
	return len(entries) == 0 || files.Exists(filepath.Join(layout.Workspace(dir), layout.Config)) ||
		slices.ContainsFunc(entries, func(e os.DirEntry) bool {
			return e.Name() == layout.LocalAgents || e.Name() == layout.TmpAgents || IsAgentDir(filepath.Join(dir, e.Name()))
		})
}

// IsAgentDir reports whether dir holds a soul, or the homes of one that is gone.
func IsAgentDir(dir string) bool {
	if files.Exists(filepath.Join(dir, layout.Soul, layout.SoulFile)) || files.Exists(filepath.Join(dir, layout.Soul, layout.Instructions)) {
		return true
	}
	homes, _ := files.Subdirs(filepath.Join(dir, layout.Instances))
	return slices.ContainsFunc(homes, func(home string) bool { return strings.HasPrefix(home, filepath.Base(dir)+"-") })
}

// Team lists the roots of a team scope.
func Team(scope string) ([]string, error) {
	children, err := files.Subdirs(scope)
	children = slices.DeleteFunc(children, func(name string) bool {
		return name == layout.Agents || name == layout.LocalAgents || name == "node_modules"
	})
	var roots []string
	for _, child := range append([]string{"."}, children...) {
		dir := filepath.Join(scope, child)
		if hasRoot(dir) && !isCopy(dir) {
			roots = append(roots, filepath.Join(dir, layout.Agents))
		}
	}
	return roots, err
}

// isCopy reports whether dir is a linked worktree, whose souls belong to its primary checkout.
func isCopy(dir string) bool {
	tree, ok := git.At(dir)
	return ok && tree.Linked() && pinned(tree) != dir
}
