package events

import "time"

// Requests about an instance's work, live or saved.
var (
	PreviewRetire = Query[RetireRequest, RetirePreview]{Service: Lifecycle, Name: "preview-retire"}
	Diff          = Query[Target, DiffResult]{Service: Lifecycle, Name: "diff"}
	Land          = Command[LandRequest, LandResult]{Service: Lifecycle, Name: "land"}
	Recoveries    = Query[RecoverySelection, RecoveryList]{Service: Lifecycle, Name: "recoveries"}
	Restore       = Command[RestoreRequest, SpawnResult]{Service: Lifecycle, Name: "restore"}
	Prune         = Command[RecoverySelection, RecoveryList]{Service: Lifecycle, Name: "prune"}
)

// Their error codes.
const (
	CodeNoBranch        Code = "E_NO_BRANCH"
	CodeLandConflict    Code = "E_LAND_CONFLICT"
	CodeLandBlocked     Code = "E_LAND_BLOCKED"
	CodeUnknownRecovery Code = "E_UNKNOWN_RECOVERY"
)

// TypeLanded is the type of [Landed].
const TypeLanded = "oats.instance.landed"

// RetirePreview is what a retire would do, as things stand.
type RetirePreview struct {
	DryRun       bool   `json:"dryRun"`
	Instance     string `json:"instance"`
	Agent        string `json:"agent"`
	Home         string `json:"home"`
	StopsSession bool   `json:"stopsSession"`
	// Hooks names the capabilities whose retire hooks would run.
	Hooks []string `json:"hooks"`
	// Classes are those of the work that would be saved.
	Classes         []string `json:"classes"`
	RemovesDir      bool     `json:"removesDir"`
	RemovesWorktree bool     `json:"removesWorktree"`
	Branch          string   `json:"branch,omitempty"`
	DeletesBranch   bool     `json:"deletesBranch"`
	// Cascade names the attached instances that would be retired first.
	Cascade []string `json:"cascade"`
}

// DiffResult is an instance's changes against its base, committed or not.
type DiffResult struct {
	Instance string `json:"instance"`
	Base     Base   `json:"base"`
	// Shared is set when others work in the tree too, so that the changes may be theirs.
	Shared bool         `json:"shared"`
	Files  []FileChange `json:"files"`
	// Patch is in base64 on the bus, since files need not be UTF-8.
	Patch []byte `json:"patch"`
}

// FileChange counts the changed lines of one file.
type FileChange struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitempty"`
}

// LandRequest asks for an instance's branch to be merged into its base, or into another branch.
type LandRequest struct {
	Target
	Into string `json:"into,omitempty"`
}

// LandResult describes a merge.
type LandResult struct {
	Instance string `json:"instance"`
	Branch   string `json:"branch"`
	Into     string `json:"into"`
	// How is "fast-forward", "merge" or, if there was nothing to land, "up-to-date".
	How string `json:"how"`
	// Commit is where Into stands now.
	Commit   string   `json:"commit"`
	Warnings []string `json:"warnings,omitempty"`
}

// The values of [LandResult.How].
const (
	LandFastForward = "fast-forward"
	LandMerge       = "merge"
	LandUpToDate    = "up-to-date"
)

// Landed says that an instance's branch was merged.
type Landed struct {
	Ref
	Branch string `json:"branch"`
	Into   string `json:"into"`
	Commit string `json:"commit"`
}

// Type returns [TypeLanded].
func (Landed) Type() string { return TypeLanded }

// RecoverySelection selects recoveries. Its zero value takes all on the host.
type RecoverySelection struct {
	IDs           []string `json:"ids,omitempty"`
	OlderThanSecs int64    `json:"olderThanSecs,omitempty"`
	// Measure asks for their sizes.
	Measure bool `json:"measure,omitempty"`
}

// RecoveryList holds recoveries, newest first.
type RecoveryList struct {
	Recoveries []Recovery `json:"recoveries"`
}

// Recovery is the saved work of an instance.
type Recovery struct {
	ID         string    `json:"id"`
	Path       string    `json:"path"`
	Instance   string    `json:"instance"`
	Agent      string    `json:"agent"`
	Classes    []string  `json:"classes"`
	SourceHome string    `json:"sourceHome"`
	Branch     string    `json:"branch,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	// Bytes counts the files that nothing outside the recovery shares.
	Bytes int64 `json:"bytes,omitempty"`
	// Problem says why it cannot be restored.
	Problem string `json:"problem,omitempty"`
}

// RestoreRequest asks for a live instance with the work of a recovery. ID may
// also be the name of an instance that has only one.
type RestoreRequest struct {
	ID       string `json:"id"`
	NoLaunch bool   `json:"noLaunch,omitempty"`
}
