package lifecycle

import (
	"cmp"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/recovery"
	"oats.example/oats/services/lifecycle/unsaved"
)

// record is our own account of an instance. It lives in the state directory,
// where neither `git clean` nor the agent's edits reach, and retire trusts
// nothing else.
type record struct {
	events.Instance
	// SpawnID and SpawnDigest are those of the command that made it.
	SpawnID     string `json:"spawnId,omitempty"`
	SpawnDigest string `json:"spawnDigest,omitempty"`
	Root        string `json:"root"`
	// SoulDir is set for a soul that a capability brings.
	SoulDir string `json:"soulDir,omitempty"`
	// WorkDir is the directory that `work` is, or links to.
	WorkDir string `json:"workDir"`
	// Tree is the work tree that holds WorkDir. It is zero in workspace mode.
	Tree       git.Tree          `json:"tree"`
	Disposable []string          `json:"disposable,omitempty"`
	Baseline   *unsaved.Baseline `json:"baseline,omitempty"`
	// Path is the PATH of whoever spawned it, for work that has no caller.
	Path string `json:"path,omitempty"`
	// PermissionGiven is set when the request chose the permission mode, and not a soul or a config.
	PermissionGiven bool `json:"permissionGiven,omitempty"`
	// Owed lists the capabilities whose retire hooks have yet to succeed.
	Owed []string `json:"owed,omitempty"`

	Pending    *events.RetirePending `json:"retirePending,omitempty"`
	Quarantine *events.Quarantine    `json:"quarantine,omitempty"`
	// Retired is set once only the home is left, by `retire --keep-dir`.
	Retired bool `json:"retired,omitempty"`
	// Foreign is set when all this was read from a home that we have no record of.
	Foreign bool `json:"foreign,omitempty"`
	// Unidentified says why even that could not be read.
	Unidentified string `json:"unidentified,omitempty"`
}

func (r record) name() string     { return r.Instance.Instance }
func (r record) agentDir() string { return filepath.Dir(filepath.Dir(r.Home)) }
func (r record) work() string     { return filepath.Join(r.Home, layout.Work) }
func (r record) ownsTree() bool   { return r.Work == events.WorkWorktree }

// target selects this very instance, and none that later takes its place.
func (r record) target() events.Target {
	return events.Target{Home: r.Home, SpawnID: cmp.Or(r.SpawnID, "unrecorded")}
}

func (r record) ref() events.Ref {
	return events.Ref{Instance: r.name(), Home: r.Home, Agent: r.Agent, Workspace: layout.Workspace(r.Root)}
}

func (r record) hookSubject() events.HookSubject {
	return events.HookSubject{
		Ref: r.ref(), Soul: cmp.Or(r.SoulDir, filepath.Join(r.agentDir(), layout.Soul)), Root: r.Root, Repo: r.Repo, Team: r.Team,
		Branch: r.Branch, Work: r.Work, Runtime: r.Runtime, Kind: r.Kind, Backend: r.Backend,
	}
}

// hooks returns its hooks for an event, in capability order.
func (r record) hooks(event string) []events.BoundHook {
	var hooks []events.BoundHook
	for _, runtime := range r.CapabilityRuntime {
		if runtime.Hooks[event] != "" {
			hooks = append(hooks, events.BoundHook{CapabilityRuntime: runtime, Meta: r.CapabilityMeta[runtime.ID]})
		}
	}
	return hooks
}

// retireHookIDs is what an instance owes before any of its retire hooks has run.
func (r record) retireHookIDs() (ids []string) {
	for _, hook := range r.hooks(events.HookRetire) {
		ids = append(ids, hook.ID)
	}
	return ids
}

func (r record) subject() unsaved.Subject {
	s := unsaved.Subject{Home: r.Home, Disposable: r.Disposable, Baseline: r.Baseline}
	if r.ownsTree() {
		s.Tree = &r.Tree
	}
	return s
}

func (r record) manifest() recovery.Manifest {
	return recovery.Manifest{
		Instance: r.name(), Agent: r.Agent, Root: r.Root, Repo: r.Repo, Work: r.Work, Branch: r.Branch,
		Runtime: r.Runtime, Model: r.Model, Base: r.Base, WorkDir: r.WorkDir, Parent: r.ParentInstance, Policy: r.Policy,
	}
}

// borrows reports whether it works inside the home of owner.
func (r record) borrows(owner record) bool {
	return r.Home != owner.Home && !r.Retired && (files.Within(owner.Home, r.WorkDir) || files.Within(owner.Home, r.Home))
}
