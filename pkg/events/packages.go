package events

import "encoding/json"

// The commands and the query for packages.
var (
	Install      = Command[InstallRequest, InstallResult]{Service: Resolver, Name: "install"}
	Reconcile    = Command[ReconcileRequest, ReconcileResult]{Service: Resolver, Name: "reconcile"}
	Update       = Command[UpdateRequest, UpdateResult]{Service: Resolver, Name: "update"}
	Remove       = Command[RemoveRequest, RemoveResult]{Service: Resolver, Name: "remove"}
	ListPackages = Query[Place, PackageList]{Service: Resolver, Name: "packages"}
)

// The error codes of packages, locks and templates.
const (
	CodeInvalidSource       Code = "invalid-source"
	CodeInvalidPackage      Code = "invalid-package-manifest"
	CodeInvalidLock         Code = "invalid-lock"
	CodeLegacyLock          Code = "legacy-lock"
	CodePathEscape          Code = "path-escape"
	CodeNotSelfContained    Code = "capability-not-self-contained"
	CodeListMismatch        Code = "capability-list-mismatch"
	CodeDependencyCycle     Code = "dependency-cycle"
	CodeDuplicatePackage    Code = "duplicate-package-identity"
	CodeDuplicateCapability Code = "duplicate-capability-id"
	CodeIncompatible        Code = "incompatible-oats"
	CodeIntegrityDrift      Code = "integrity-drift"
	CodeNotInstalled        Code = "unknown-capability"
	CodeRemoveBlocked       Code = "remove-blocked"
	CodeReconcileFailed     Code = "E_RECONCILE_FAILED"
	CodeNoTemplates         Code = "E_NO_TEMPLATES"
	CodeTemplateNotFound    Code = "E_TEMPLATE_NOT_FOUND"
	CodeTemplateAmbiguous   Code = "E_TEMPLATE_AMBIGUOUS"
	CodeTemplateInvalid     Code = "E_TEMPLATE_INVALID"
)

// Optional is text that is null in JSON when it is empty.
type Optional string

// MarshalJSON writes null for empty text.
func (o Optional) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// LockedPackage is a package's row in oats-lock.json.
type LockedPackage struct {
	Source    string `json:"source"`
	Path      string `json:"path"`
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	Integrity string `json:"integrity"`
	// Dependencies holds package ids.
	Dependencies []string `json:"dependencies"`
}

// LockedCapability is a capability's row in oats-lock.json.
type LockedCapability struct {
	Version   string `json:"version"`
	Package   string `json:"package"`
	Path      string `json:"path"`
	Integrity string `json:"integrity"`
	// Trusted, in a lock, is for OATS for Node and approves nothing here. In an
	// answer it says whether the capability may run on this machine.
	Trusted bool `json:"trusted"`
}

// Surface is the part of a capability that needs approval.
type Surface struct {
	Commands    []string `json:"commands"`
	Hooks       []string `json:"hooks"`
	Environment []string `json:"environment"`
	InheritEnv  []string `json:"inheritEnv,omitempty"`
	On          []string `json:"on,omitempty"`
}

// PackageEntry is a locked package.
type PackageEntry struct {
	Package string `json:"package"`
	LockedPackage
	Level        string   `json:"level"`
	Capabilities []string `json:"capabilities"`
	// Kept is set when an install found it locked already.
	Kept bool `json:"kept"`
}

// The states of a capability on the disk.
const (
	HealthOK         = "ok"
	HealthUntrusted  = "untrusted"
	HealthMissing    = "missing"
	HealthDrifted    = "drifted"
	HealthBroken     = "broken"
	HealthProvenance = "provenance-mismatch"
)

// CapabilityEntry is a locked capability.
type CapabilityEntry struct {
	Capability string `json:"capability"`
	LockedCapability
	// Source is set for a capability without a package, in a version 1 lock.
	Source             string   `json:"source,omitempty"`
	Level              string   `json:"level"`
	Dir                string   `json:"dir"`
	Layer              Optional `json:"layer"`
	Installed          bool     `json:"installed"`
	InstalledIntegrity Optional `json:"installedIntegrity"`
	ExecutableSurface  Surface  `json:"executableSurface"`
	// Status is its health or, from an install, one of installed, kept and replaced.
	Status string   `json:"status"`
	Code   Optional `json:"code"`
	Detail Optional `json:"detail"`
}

// PackageList is what the locks at and above a directory hold.
type PackageList struct {
	Packages     []PackageEntry    `json:"packages"`
	Capabilities []CapabilityEntry `json:"capabilities"`
	Legacy       []CapabilityEntry `json:"legacy"`
}

// InstallRequest asks for a package and its dependencies to be installed in Dir.
type InstallRequest struct {
	Dir    string `json:"dir"`
	Source string `json:"source"`
}

// InstallResult describes an install. Root is the id of the package that was asked for.
type InstallResult struct {
	Root         string            `json:"root"`
	Installed    []PackageEntry    `json:"installed"`
	Capabilities []CapabilityEntry `json:"capabilities"`
	LockFile     string            `json:"lockFile"`
	DepWarnings  []string          `json:"depWarnings"`
}

// UpdateRequest asks for a package to be fetched again, at the ref To if given.
type UpdateRequest struct {
	Dir     string `json:"dir"`
	Package string `json:"package"`
	To      string `json:"to,omitempty"`
}

// UpdateResult describes an update.
type UpdateResult struct {
	Package              string        `json:"package"`
	Level                string        `json:"level"`
	Changed              bool          `json:"changed"`
	Before               LockedPackage `json:"before"`
	After                LockedPackage `json:"after"`
	InvalidatedApprovals []string      `json:"invalidatedApprovals"`
	RemovedCapabilities  []string      `json:"removedCapabilities"`
	InstallResult
}

// RemoveRequest asks for a package to be taken out of the nearest lock that has it.
type RemoveRequest struct {
	Dir     string `json:"dir"`
	Package string `json:"package"`
}

// RemoveResult describes a removal.
type RemoveResult struct {
	Package      string   `json:"package"`
	Level        string   `json:"level"`
	Capabilities []string `json:"capabilities"`
	LockFile     string   `json:"lockFile"`
}

// ReconcileRequest asks for all that is locked at and above Dir to be put on the disk.
type ReconcileRequest struct {
	Dir string `json:"dir"`
	// Recursive also takes the locks below Dir, as a team's level always does.
	Recursive      bool `json:"recursive,omitempty"`
	NoRequirements bool `json:"noRequirements,omitempty"`
	// Accept names the requirements that may be installed.
	Accept []string `json:"acceptRequirements,omitempty"`
}

// ReconcileResult describes a restore. If any part failed, it is the error's details.
type ReconcileResult struct {
	Boundary     string          `json:"boundary"`
	BoundaryKind string          `json:"boundaryKind"`
	Scopes       []RestoredScope `json:"scopes"`
	Requirements []Requirement   `json:"requirements"`
	Failures     []Artifact      `json:"failures"`
}

// RestoredScope is one lock's part of a restore.
type RestoredScope struct {
	Scope     string     `json:"scope"`
	Artifacts []Artifact `json:"artifacts"`
}

// Artifact is something that a restore found present, restored, or failed on.
type Artifact struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Level  string `json:"level"`
	Status string `json:"status"`
	Dir    string `json:"dir,omitempty"`
	Reason string `json:"reason,omitempty"`
	Code   Code   `json:"code,omitempty"`
}

// Requirement is a program, or a harness's package, that a capability needs and the host lacks.
type Requirement struct {
	// ID is the command, or runtime:package. It is what consent names.
	ID         string          `json:"id"`
	Capability string          `json:"capability"`
	Command    string          `json:"command,omitempty"`
	Runtime    string          `json:"runtime,omitempty"`
	Package    string          `json:"package,omitempty"`
	Why        string          `json:"why"`
	Install    json.RawMessage `json:"install,omitempty"`
	// Plan is the programs that consent would run.
	Plan   [][]string `json:"plan,omitempty"`
	Remedy string     `json:"remedy"`
	// Status is missing or, after consent, installed or failed.
	Status string `json:"status"`
}
