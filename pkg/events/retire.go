package events

import "encoding/json"

// Target selects an instance: by its home, or by its name across the team at Place.
type Target struct {
	Place
	Instance string `json:"instance,omitempty"`
	Home     string `json:"home,omitempty"`
	// SpawnID, if set, restricts it to the instance that this command
	// spawned, so that a later one of the same name is not taken for it.
	SpawnID string `json:"spawnId,omitempty"`
}

// RetireRequest asks for an instance to be stopped, saved and removed.
type RetireRequest struct {
	Target
	DeleteBranch bool `json:"deleteBranch,omitempty"`
	KeepDir      bool `json:"keepDir,omitempty"`
	// Force goes on past clean-up that fails. Unsaved work is still saved.
	Force bool `json:"force,omitempty"`
	// Cascade first retires the instances attached to its tree.
	Cascade bool `json:"cascade,omitempty"`
}

// RetireResult says what a retire did.
type RetireResult struct {
	Retired         string        `json:"retired"`
	Agent           string        `json:"agent"`
	WorktreeRemoved bool          `json:"worktreeRemoved"`
	BranchDeleted   bool          `json:"branchDeleted"`
	RemovedDir      bool          `json:"removedDir"`
	Branch          string        `json:"branch,omitempty"`
	WorkRecovery    *WorkRecovery `json:"workRecovery,omitempty"`
	// WorkRecoveries lists them all when there are several.
	WorkRecoveries []WorkRecovery             `json:"workRecoveries,omitempty"`
	Relinked       []Relink                   `json:"relinked,omitempty"`
	CapabilityMeta map[string]json.RawMessage `json:"capabilityMeta,omitempty"`
	Warnings       []string                   `json:"warnings,omitempty"`
	// WakeSchedulesRemoved lists the wake jobs that went with it.
	WakeSchedulesRemoved []string `json:"wakeSchedulesRemoved,omitempty"`
	// Cascaded holds the results of the attached instances.
	Cascaded []RetireResult `json:"cascaded,omitempty"`
	// RollbackIncomplete and RetainedHome appear in the details of [CodeRetireIncomplete].
	RollbackIncomplete []string `json:"rollbackIncomplete,omitempty"`
	RetainedHome       string   `json:"retainedHome,omitempty"`
	ForcedIncomplete   []string `json:"forcedIncomplete,omitempty"`
}

// DeferredRetire answers an instance that asked to retire itself.
type DeferredRetire struct {
	Retired          string `json:"retired"`
	Agent            string `json:"agent"`
	Deferred         bool   `json:"deferred"`
	CompletesInSec   int    `json:"completesInSec"`
	AlreadyScheduled bool   `json:"alreadyScheduled,omitempty"`
	// Receipt is the id of the retire that follows.
	Receipt string `json:"receipt"`
}

// Relink is an instance whose lineage changed because another retired.
type Relink struct {
	Instance string `json:"instance"`
	Lineage
}

// WorkRecovery says where unsaved work went, and of which classes it is.
type WorkRecovery struct {
	Path    string   `json:"path"`
	Classes []string `json:"classes"`
}

// The classes of unsaved work.
const (
	ClassHomeChanged = "changed instance-home bytes"
	ClassHomeUnknown = "unknown instance-home provenance"
	ClassTracked     = "tracked or index worktree state"
	ClassUntracked   = "untracked or ignored worktree bytes"
	ClassNested      = "nested repository state"
	ClassBranchOnly  = "branch-only local commits"
	ClassDetached    = "detached-HEAD commits"
	ClassUnreadable  = "unreadable worktree state"
)
