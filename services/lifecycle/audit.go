package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

// audit looks for what is damaged, stale or left over. It changes nothing.
type audit struct {
	*lifecycle
	// problems are wrong; leftovers are harmless, and only take room.
	problems, leftovers []events.Problem
}

func (a *audit) problem(code events.Code, message string, remedy string, command ...string) {
	a.problems = append(a.problems, events.Problem{Code: code, Message: message, Remedy: fmt.Sprintf(remedy, shell.Join(command...))})
}

func (a *audit) leftover(message string, remedy string, command ...string) {
	a.leftovers = append(a.leftovers, events.Problem{Code: events.CodeLeftover, Message: message, Remedy: fmt.Sprintf(remedy, shell.Join(command...))})
}

func (l *lifecycle) audit(ctx context.Context, place events.Place) *audit {
	r, _ := l.team(ctx, place) // Without a root there is still the state directory.
	// Three of these read a file for each instance, so they run side by side.
	checks := []func(*audit){
		func(a *audit) { a.instances(r) }, func(a *audit) { a.repositories(ctx, r, place) }, (*audit).records, (*audit).stateDirectory,
	}
	parts := make([]audit, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		parts[i].lifecycle = l
		running.Go(func() { check(&parts[i]) })
	}
	running.Wait()
	all := &audit{problems: []events.Problem{}, leftovers: []events.Problem{}}
	for _, part := range parts {
		all.problems, all.leftovers = append(all.problems, part.problems...), append(all.leftovers, part.leftovers...)
	}
	return all
}

func (a *audit) instances(r roster) {
	all := slices.Clone(r.instances)
	for _, rec := range a.registry.all() {
		if !files.Exists(rec.Home) && r.at(rec.Home) == nil {
			all = append(all, &rec)
		}
	}
	for _, rec := range all {
		retire := []string{"oats", "retire", "--home", rec.Home}
		switch _, err := instancefile.Read(rec.Home); {
		case a.registry.busy(rec.Home) != "":
		case rec.Quarantine != nil:
			a.problem(events.CodeRetireIncomplete, rec.name()+" is quarantined: "+strings.Join(rec.Quarantine.Incomplete, "; "), "mend the cause, then run `%s`", retire...)
		case errors.Is(err, events.CodeNewerFormat):
			a.problem(events.CodeNewerFormat, err.Error(), "install the newer %s that wrote it", "oats")
		case rec.Unidentified != "":
			a.problem(events.CodeUnidentifiedHome, "nothing says what "+rec.Home+" is", "`%s` moves it to a recovery", append(retire, "--force")...)
		case !files.Exists(rec.Home):
			a.problem(events.CodeStaleRecord, fmt.Sprintf("the home of %s, %s, is gone", rec.name(), rec.Home), "`%s` saves what git still has, and drops the record", retire...)
		case err != nil:
			a.problem(events.CodeDamaged, err.Error(), "the instance carries on, and `%s` still works", retire...)
		case rec.Retired:
			a.leftover("the home of "+rec.name()+" was kept when it retired", "`%s` removes it", retire...)
		case rec.ownsTree() && (!worktree.Registered(rec.Tree) || !files.Exists(filepath.Join(rec.work(), ".git"))):
			a.problem(events.CodeDamaged, "the worktree of "+rec.name()+" is gone, or git no longer knows it", "`%s` saves what is left", retire...)
		}
	}
	for _, root := range r.Roots {
		for _, soul := range root.Souls {
			for _, path := range matching(filepath.Join(soul.Dir, layout.Instances), ".oats-*") {
				if !strings.HasPrefix(filepath.Base(path), ".oats-trash-") {
					a.leftover(path+" is from OATS for Node, and may hold saved work", "look through it, then run `%s`", "rm", "-r", path)
				} else if !a.Busy() {
					a.leftover(path+" was not fully deleted", "run `%s`", "rm", "-rf", path)
				}
			}
		}
	}
}

// matching is a glob in which dir is taken as it is.
func matching(dir, pattern string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// repositories looks for branches and worktree entries that no instance has any more.
func (a *audit) repositories(ctx context.Context, r roster, place events.Place) {
	dirs, seen := []string{files.Canonical(place.Dir)}, map[string]bool{}
	for _, root := range r.Roots {
		dirs = append(dirs, layout.Workspace(root.Root))
	}
	inUse := map[string]bool{}
	for _, rec := range r.instances {
		dirs, inUse[rec.Branch] = append(dirs, rec.Repo), inUse[rec.Branch] || !rec.Retired
	}
	for _, dir := range slices.Compact(dirs) {
		repo, found := git.Open(dir)
		if !found || seen[repo.Common] || !filepath.IsAbs(dir) {
			continue
		}
		seen[repo.Common] = true
		g := git.Own().On(repo.Common, "")
		trees, _ := g.Worktrees(ctx) // A repository that git cannot read shows in its instances.
		checkedOut := map[string]bool{}
		for _, tree := range trees {
			checkedOut[tree.Branch] = true
			home := filepath.Dir(tree.Path)
			if _, known := a.registry.get(home); !known && !files.Exists(tree.Path) && filepath.Base(filepath.Dir(home)) == layout.Instances {
				a.problem(events.CodeStaleRecord, "git still lists the worktree "+tree.Path, "run `%s`", "git", "--git-dir", repo.Common, "worktree", "remove", "--force", tree.Path)
			}
		}
		branches, _ := g.Run(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/agents", "refs/heads/recovered")
		for _, branch := range git.Fields(branches, '\n') {
			if !checkedOut[branch] && !inUse[branch] {
				a.leftover("the branch "+branch+" has outlived its instance", "once it is merged, `%s` deletes it", "git", "--git-dir", repo.Common, "branch", "-d", branch)
			}
		}
	}
}

// records reads our own files afresh, since the daemon works from its memory.
func (a *audit) records() {
	for _, file := range matching(a.Dir.Records(), "[^.]*") {
		if _, err := stored.Load[record](file); errors.Is(err, events.CodeNewerFormat) {
			a.problem(events.CodeNewerFormat, err.Error(), "install the newer %s that wrote it", "oats")
		} else if err != nil && !files.Missing(err) {
			a.problem(events.CodeDamaged, err.Error(), "its instance is still listed from its home; run `%s`", "rm", file)
		}
	}
	sessions, owned := matching(a.Dir.Sessions(), "*"), map[string]bool{}
	for _, rec := range a.registry.present(func(record) bool { return true }) {
		owned[events.Key(rec.Home)] = true
	}
	for _, dir := range sessions {
		if !owned[filepath.Base(dir)] && files.Exists(dir) {
			a.problem(events.CodeStaleRecord, "the session in "+dir+" has no instance record", "retire the instance that its session.json names; if that is gone, run `%s`", "rm", "-r", dir)
		}
	}
}

func (a *audit) stateDirectory() {
	for _, service := range events.Services() {
		for _, file := range matching(a.Dir.Journal(service), "*.damaged") {
			a.problem(events.CodeDamaged, file+" is the journal of a command that could not be recovered", "see to any home that is named here, then run `%s`", "rm", file)
		}
	}
	for _, dir := range matching(string(a.Dir), filepath.Base(a.Dir.SetAside("*"))) {
		reason, _ := os.ReadFile(filepath.Join(dir, "REASON"))
		a.problem(events.CodeDamaged, "history and queued commands were lost, but no instance: "+strings.TrimSpace(string(reason)), "run `%s` to clear this notice", "rm", "-r", dir)
	}
	if _, err := environ.Unattended(a.Dir.Env(), ""); err != nil {
		a.problem(events.CodeDamaged, err.Error(), "mend %s; until then unattended work goes without it", a.Dir.Env())
	}
	saved, _ := a.settledRecoveries()
	for _, r := range saved {
		if r.Err != nil {
			a.problem(events.CodeDamaged, fmt.Sprintf("the recovery %s cannot be restored: %v", r.ID(), r.Err), "take what you need from its folder, then run `%s`", "oats", "recover", "prune", r.ID())
		} else {
			a.leftover(fmt.Sprintf("the recovery %s holds unsaved work of %s", r.ID(), r.Instance), "restore it with `%s`, or prune it", "oats", "recover", "restore", r.ID())
		}
	}
}
