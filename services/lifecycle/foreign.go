package lifecycle

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/shlex"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

// foreignRecord describes a home that OATS for Node made, or whose record is lost.
func foreignRecord(root string, soul events.Soul, home string) record {
	in, err := instancefile.Read(home)
	rec := record{Instance: in, Root: root, Foreign: true}
	if err != nil {
		rec.Agent, rec.Kind, rec.Unidentified = soul.Name, soul.Kind, err.Error()
	}
	// What is on the disk decides whether there is a worktree to take care of.
	rec.WorkDir = files.Canonical(rec.work())
	if tree, ok := git.At(rec.work()); ok && worktree.Registered(tree) && files.IsRealDir(rec.work()) {
		rec.Work, rec.Tree = events.WorkWorktree, tree
	} else if rec.ownsTree() && files.Exists(rec.work()) {
		rec.Work = ""
	} else if repo, ok := git.Open(rec.Repo); ok && rec.ownsTree() && rec.Repo != "" {
		rec.Tree = git.Tree{Top: rec.work(), GitDir: repo.Common, Common: repo.Common}
	}
	for i := range rec.CapabilityRuntime {
		locateCapability(&rec.CapabilityRuntime[i], rec.Capabilities)
	}
	rec.Owed = rec.retireHookIDs()
	return rec
}

// locateCapability finds a capability from the shell line that OATS for Node
// saved for its retire hook. That line is never run: the hook is, from the
// manifest, if the capability is approved.
func locateCapability(runtime *events.CapabilityRuntime, all []events.Capability) {
	words, _ := shlex.Split(runtime.Hooks[events.HookRetire])
	file := slices.IndexFunc(words, func(word string) bool { return filepath.IsAbs(word) && filepath.Base(word) != "node" })
	i := slices.IndexFunc(all, func(c events.Capability) bool { return c.ID == runtime.ID })
	if runtime.Dir != "" || file < 0 || i < 0 {
		return
	}
	_, runtime.Store, _ = strings.Cut(all[i].Origin, ":")
	for dir := range files.Upward(files.Canonical(filepath.Dir(words[file]))) {
		if runtime.Dir = dir; files.IsFile(filepath.Join(dir, "oats.json")) {
			return
		}
	}
	runtime.Dir = filepath.Dir(words[file])
}

// strays returns the marks of the sessions that are at work in the home of an
// instance whose launch the sessions service knows nothing of, as after the
// home has been moved or the state directory lost.
func (r record) strays(known events.Session) []string {
	if !r.Launched || known.State != events.StateNotLaunched || r.FormatVersion == 0 {
		return nil
	}
	return proc.SessionsIn(r.Home)
}
