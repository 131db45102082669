package events

import (
	"encoding/json"
	"time"
)

// The work modes.
const (
	WorkWorktree  = "worktree"
	WorkCheckout  = "checkout"
	WorkAttached  = "attached"
	WorkWorkspace = "workspace"
)

// WorkModes lists the work modes.
func WorkModes() []string { return []string{WorkWorktree, WorkCheckout, WorkAttached, WorkWorkspace} }

// The kinds of soul.
const (
	KindPersistent = "persistent"
	KindLocal      = "local"
)

// The relations of a new instance to its anchor.
const (
	RelationChild     = "child"
	RelationSibling   = "sibling"
	RelationParent    = "parent"
	RelationUnrelated = "unrelated"
)

// Instance is the content of a home's instance.json. Paths are absolute.
type Instance struct {
	FormatVersion int    `json:"formatVersion,omitempty"`
	Agent         string `json:"agent"`
	Kind          string `json:"kind"`
	Instance      string `json:"instance"`
	Home          string `json:"home"`
	Repo          string `json:"repo"`
	Work          string `json:"work"`
	Branch        string `json:"branch,omitempty"`
	// Base is where a worktree's branch began.
	Base    *Base  `json:"base,omitempty"`
	Runtime string `json:"runtime"`
	Model   string `json:"model,omitempty"`
	Yolo    *bool  `json:"yolo,omitempty"`
	Policy
	// TaskSummary is the start of the task's first line.
	TaskSummary string `json:"taskSummary,omitempty"`
	Team        *Team  `json:"team,omitempty"`
	Lineage
	Relation    string `json:"relation,omitempty"`
	RelativeTo  string `json:"relativeTo,omitempty"`
	SpawnOrigin string `json:"spawnOrigin"`

	CapabilityMeta    map[string]json.RawMessage `json:"capabilityMeta,omitempty"`
	Layers            map[string]string          `json:"layers,omitempty"`
	Capabilities      []Capability               `json:"capabilities"`
	Skills            []Skill                    `json:"skills"`
	Instructions      []Instruction              `json:"instructions"`
	Composition       Composition                `json:"composition"`
	CapabilityRuntime []CapabilityRuntime        `json:"capabilityRuntime"`

	Backend string `json:"backend,omitempty"`
	// Tmux and SessionTarget locate the latest session on the tmux and the herdr backend.
	Tmux          *TmuxTarget     `json:"tmux,omitempty"`
	SessionTarget json.RawMessage `json:"sessionTarget,omitempty"`
	// Command shows the launch, quoted for reading. It holds no variables.
	Command   string    `json:"command"`
	CreatedAt time.Time `json:"createdAt"`
	Launched  bool      `json:"launched"`
	// RestartCount counts the launches after the first.
	RestartCount int `json:"restartCount,omitempty"`
}

// Lineage links an instance to others by name.
type Lineage struct {
	ParentInstance  string `json:"parentInstance,omitempty"`
	SiblingInstance string `json:"siblingInstance,omitempty"`
}

// Base is the commit that a worktree started from, and the branch that held it.
type Base struct {
	Commit string `json:"commit"`
	Branch string `json:"branch,omitempty"`
}

// TmuxTarget is a tmux window.
type TmuxTarget struct {
	Session string `json:"session"`
	Window  string `json:"window"`
	Socket  string `json:"socket,omitempty"`
}

// Team is a named scope that holds several roots.
type Team struct {
	Name  string `json:"name"`
	ID    string `json:"id,omitempty"`
	Scope string `json:"scope"`
}

// Settings are a capability's effective settings.
type Settings map[string]json.RawMessage

// Capability is one that is active for a soul.
type Capability struct {
	ID          string   `json:"id"`
	Layer       string   `json:"layer,omitempty"`
	Command     string   `json:"command,omitempty"`
	Origin      string   `json:"origin"`
	Level       string   `json:"level"`
	Settings    Settings `json:"settings"`
	Provenance  []string `json:"provenance"`
	Skills      []string `json:"skills"`
	Inject      string   `json:"inject,omitempty"`
	Hooks       []string `json:"hooks"`
	Trusted     bool     `json:"trusted"`
	Environment []string `json:"environment,omitempty"`
}

// CapabilityRuntime is what it takes to run a capability's hooks for an instance.
type CapabilityRuntime struct {
	ID    string `json:"id"`
	Layer string `json:"layer,omitempty"`
	Level string `json:"level"`
	// Dir holds the capability, and Store is the level in whose store that is.
	Dir      string   `json:"dir,omitempty"`
	Store    string   `json:"store,omitempty"`
	Settings Settings `json:"settings"`
	// Hooks maps each event to its command string.
	Hooks           map[string]string `json:"hooks"`
	RequiredHooks   []string          `json:"requiredHooks"`
	Environment     []string          `json:"environment"`
	MissingRequires []json.RawMessage `json:"missingRequires"`
	Trust           CapabilityTrust   `json:"trust"`
}

// CapabilityTrust says whether a capability was approved at spawn.
type CapabilityTrust struct {
	Trusted   bool   `json:"trusted"`
	Reason    string `json:"reason,omitempty"`
	Integrity string `json:"integrity,omitempty"`
}

// Skill is a skill in a home. From is the directory that it was copied from.
type Skill struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	From   string `json:"from,omitempty"`
}

// Instruction is one block of a composed AGENTS.md.
type Instruction struct {
	Source string `json:"source"`
	File   string `json:"file"`
}

// Composition records what a home should hold and what was put there.
type Composition struct {
	Expected     []Resource   `json:"expected"`
	Materialized Materialized `json:"materialized"`
}

// Resource is a skill tree, injection or instruction block that was declared.
type Resource struct {
	Type     string `json:"type"`
	Source   string `json:"source"`
	Declared string `json:"declared"`
	Resolved string `json:"resolved"`
	Origin   string `json:"origin,omitempty"`
	Level    string `json:"level,omitempty"`
}

// Materialized is the audit record of a composed home.
type Materialized struct {
	Skills             []Skill       `json:"skills"`
	Instructions       []Instruction `json:"instructions"`
	CanonicalSkillTree string        `json:"canonicalSkillTree"`
	SkillAlias         Link          `json:"skillAlias"`
}

// Link is a symbolic link.
type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
}
