package events

import "encoding/json"

// MaxTask is the size limit of a task, in bytes.
const MaxTask = 1 << 20

// Place says where a request was made. The root is discovered from Dir,
// unless Root names it. Both are absolute.
type Place struct {
	Dir  string `json:"dir"`
	Root string `json:"root,omitempty"`
}

// SpawnRequest asks for a new instance of a soul. What it leaves empty comes
// from the soul and the config.
type SpawnRequest struct {
	Place
	Soul string `json:"soul,omitempty"`
	// AdHoc, in place of Soul, uses a local soul named after the harness, and
	// makes it if need be. Without Runtime it takes the first harness found.
	AdHoc   bool   `json:"adHoc,omitempty"`
	Task    string `json:"task,omitempty"`
	Purpose string `json:"purpose,omitempty"`

	Repo    string `json:"repo,omitempty"`
	Work    string `json:"work,omitempty"`
	WorkDir string `json:"workDir,omitempty"`
	Branch  string `json:"branch,omitempty"`
	Base    string `json:"base,omitempty"`

	Runtime  string `json:"runtime,omitempty"`
	Model    string `json:"model,omitempty"`
	Backend  string `json:"backend,omitempty"`
	Yolo     *bool  `json:"yolo,omitempty"`
	NoLaunch bool   `json:"noLaunch,omitempty"`
	// HerdrSocket names a running Herdr server for the herdr backend.
	HerdrSocket string `json:"herdrSocket,omitempty"`
	Policy
	// Import is the id of a past conversation to go on with.
	Import string `json:"import,omitempty"`

	Parent       string `json:"parent,omitempty"`
	Relation     string `json:"relation,omitempty"`
	RelativeTo   string `json:"relativeTo,omitempty"`
	RelativeRoot string `json:"relativeRoot,omitempty"`

	// Instructions creates or rewrites Soul as a local soul. Definition does
	// the same from Markdown with front matter.
	Instructions string `json:"instructions,omitempty"`
	Definition   string `json:"definition,omitempty"`

	// Wake, if set, also saves a wake job for the instance.
	Wake *Wake `json:"wake,omitempty"`
}

// SpawnResult describes a new instance. What is unset is null.
type SpawnResult struct {
	Instance    string      `json:"instance"`
	Agent       string      `json:"agent"`
	Home        string      `json:"home"`
	Work        string      `json:"work"`
	Branch      *string     `json:"branch"`
	Launched    bool        `json:"launched"`
	Warnings    []string    `json:"warnings"`
	Tmux        *TmuxTarget `json:"tmux"`
	Repo        string      `json:"repo"`
	Runtime     string      `json:"runtime"`
	Model       *string     `json:"model"`
	Parent      *string     `json:"parent"`
	Sibling     *string     `json:"sibling"`
	Relation    *string     `json:"relation"`
	SpawnOrigin string      `json:"spawnOrigin"`
	Backend     string      `json:"backend"`
	// SessionTarget is a [HerdrTarget].
	SessionTarget json.RawMessage `json:"sessionTarget,omitempty"`
	// Attach is a shell command that shows the session.
	Attach string `json:"attach"`
	Yolo   *bool  `json:"yolo,omitempty"`
	Policy
	// WakeSchedule is the wake job that was asked for, unless WakeScheduleError says why it was not saved.
	WakeSchedule      *JobStatus `json:"wakeSchedule,omitempty"`
	WakeScheduleError *Error     `json:"wakeScheduleError,omitempty"`
}

// SpawnPreview is what a spawn would compose, run and withhold.
type SpawnPreview struct {
	DryRun bool `json:"dryRun"`
	SpawnResult
	Base         *Base         `json:"base,omitempty"`
	CreatesSoul  bool          `json:"createsSoul,omitempty"`
	Instructions []Instruction `json:"instructions"`
	Composed     string        `json:"composedInstructions"`
	Skills       []Skill       `json:"skills"`
	Capabilities []Capability  `json:"capabilities"`
	Setup        []string      `json:"setup,omitempty"`
	Hooks        []PlannedHook `json:"hooks"`
	Launch
	Unapproved []TrustItem `json:"unapproved"`
}

// PlannedHook is a spawn hook that would run.
type PlannedHook struct {
	Capability string `json:"capability"`
	Command    string `json:"command"`
	Required   bool   `json:"required"`
}

// CommitRequest reports a commit in an instance's tree.
type CommitRequest struct {
	Home   string `json:"home"`
	Commit string `json:"commit"`
}

// CommitResult gives the full id of a reported commit. Known is set when it
// had been announced before.
type CommitResult struct {
	Commit string `json:"commit"`
	Known  bool   `json:"known"`
}
