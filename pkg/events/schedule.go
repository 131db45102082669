package events

import (
	"encoding/json"
	"time"
)

// The requests about schedules and triggers.
var (
	SaveJob      = Command[SaveJobRequest, JobResult]{Service: Scheduler, Name: "job-save"}
	RemoveJob    = Command[JobRequest, JobRemoved]{Service: Scheduler, Name: "job-remove"}
	RunJob       = Command[JobRequest, JobResult]{Service: Scheduler, Name: "job-run"}
	ReconcileJob = Command[JobRequest, JobResult]{Service: Scheduler, Name: "job-reconcile"}
	Tick         = Command[TickRequest, TickResult]{Service: Scheduler, Name: "tick"}
	SetUpHost    = Command[HostRequest, HostResult]{Service: Scheduler, Name: "host"}
	// Fire carries out one run. The scheduler gives it to itself.
	Fire = Command[FireRequest, Run]{Service: Scheduler, Name: "fire"}
	// SyncJobs says that the approval of some jobs has changed.
	SyncJobs = Command[JobSync, None]{Service: Scheduler, Name: "job-sync"}

	ListJobs    = Query[JobRef, JobList]{Service: Scheduler, Name: "jobs"}
	ShowJob     = Query[JobRef, JobResult]{Service: Scheduler, Name: "job"}
	JobHistory  = Query[JobRef, RunHistory]{Service: Scheduler, Name: "job-history"}
	PreviewTick = Query[TickRequest, TickResult]{Service: Scheduler, Name: "preview-tick"}
	TestTrigger = Query[JobRef, TriggerTest]{Service: Scheduler, Name: "trigger-test"}
	HostStatus  = Query[Place, HostResult]{Service: Scheduler, Name: "host-status"}

	WebhookSecret = Query[JobRef, string]{Service: Scheduler, Name: "secret", Private: true}
	CheckWake     = Query[Wake, None]{Service: Scheduler, Name: "check-wake", Private: true}
	// RemoveWakes removes the wake jobs of a home, and answers with their ids.
	RemoveWakes  = Query[Ref, []string]{Service: Scheduler, Name: "remove-wakes", Private: true}
	FindJobScope = Query[Place, JobScope]{Service: Resolver, Name: "job-scope", Private: true}
	// JobVocabulary gives the names that a trigger at a place can wait for.
	JobVocabulary = Query[Place, Vocabulary]{Service: Resolver, Name: "job-vocabulary", Private: true}
	// JobApprovals gives the digest of each item that is approved in a scope.
	JobApprovals = Query[string, map[string]string]{Service: Resolver, Name: "job-approvals", Private: true}
	// ApproveJob approves an item, or withdraws its approval, as its Approved says.
	ApproveJob = Query[TrustItem, None]{Service: Resolver, Name: "approve-job", Private: true}
)

// Their error codes.
const (
	CodeScheduleInvalid    Code = "E_SCHEDULE_INVALID"
	CodeScheduleUnknown    Code = "E_SCHEDULE_UNKNOWN"
	CodeScheduleExists     Code = "E_SCHEDULE_EXISTS"
	CodeScheduleDisabled   Code = "E_SCHEDULE_DISABLED"
	CodeScheduleRunning    Code = "E_SCHEDULE_RUNNING"
	CodeScheduleUnresolved Code = "E_SCHEDULE_UNRESOLVED"
	CodeScheduleHost       Code = "E_SCHEDULE_HOST"
	CodeScheduleFailed     Code = "E_SCHEDULE_FAILED"
	CodeSchedulerBusy      Code = "E_SCHEDULER_BUSY"
)

// CauseVariable names the run on whose behalf a program runs. The ids of the
// commands that it gives begin with that, which is how a loop is recognised.
const CauseVariable = "OATS_CAUSE"

// JobName names a schedule or a trigger within its scope.
type JobName struct {
	ID      string `json:"id,omitempty"`
	Trigger bool   `json:"trigger,omitempty"`
}

// Noun is "schedule" or "trigger".
func (n JobName) Noun() string {
	if n.Trigger {
		return "trigger"
	}
	return "schedule"
}

// Item is the id under which it is approved.
func (n JobName) Item() string { return n.Noun() + ":" + n.ID }

// JobRef selects a job in the scope of a place.
type JobRef struct {
	Place
	JobName
}

// JobRequest asks for something to be done with a job. Force runs one that is
// disabled, removes one that is running, or clears an unknown outcome.
type JobRequest struct {
	JobRef
	Force bool `json:"force,omitempty"`
}

// SaveJobRequest adds a job or, with Update, changes one.
type SaveJobRequest struct {
	JobRef
	// Spec is a [Job].
	Spec   json.RawMessage `json:"spec"`
	Update bool            `json:"update,omitempty"`
	// Partial takes what Spec leaves out from the job as it is, and from the defaults.
	Partial bool `json:"partial,omitempty"`
	// Instance is a name or a path, which stands in for the job's home.
	Instance string `json:"instance,omitempty"`
}

// JobResult holds Schedule or Trigger, and what the request adds.
type JobResult struct {
	Schedule   *JobStatus   `json:"schedule,omitempty"`
	Trigger    *JobStatus   `json:"trigger,omitempty"`
	Run        *Run         `json:"run,omitempty"`
	Considered []Considered `json:"considered,omitempty"`
	Reconciled string       `json:"reconciled,omitempty"`
	Remedy     string       `json:"remedy,omitempty"`
	Warnings   []string     `json:"warnings,omitempty"`
}

// JobRemoved names a job that is gone.
type JobRemoved struct {
	Removed string `json:"removed"`
}

// JobList holds the Schedules or the Triggers of a scope.
type JobList struct {
	Schedules []JobStatus     `json:"schedules,omitzero"`
	Triggers  []JobStatus     `json:"triggers,omitzero"`
	Scheduler SchedulerStatus `json:"scheduler"`
}

// RunHistory is a job's latest runs, newest first.
type RunHistory struct {
	ID   string `json:"id"`
	Runs []Run  `json:"runs"`
}

// TickRequest has the current minute looked at, in one scope or with Host in all.
type TickRequest struct {
	Place
	Host bool `json:"host,omitempty"`
}

// TickResult says what became of each schedule that was due.
type TickResult struct {
	TickedAt   time.Time       `json:"tickedAt"`
	Minute     time.Time       `json:"minute"`
	Considered []Considered    `json:"considered"`
	Scheduler  SchedulerStatus `json:"scheduler"`
}

// Considered is one schedule in one minute.
type Considered struct {
	Workspace string    `json:"workspace"`
	ID        string    `json:"id"`
	Minute    time.Time `json:"minute"`
	Action    Outcome   `json:"action"`
	Reason    string    `json:"reason,omitempty"`
	Error     string    `json:"error,omitempty"`
	Instance  string    `json:"instance,omitempty"`
}

// TriggerTest says which of the stored events a trigger matches. Events holds the newest few.
type TriggerTest struct {
	Trigger JobStatus `json:"trigger"`
	Matched int       `json:"matched"`
	Events  []Message `json:"events"`
}

// SchedulerStatus describes the scheduler of this host. Installed and Active are about its user service.
type SchedulerStatus struct {
	Installed       bool       `json:"installed"`
	Active          bool       `json:"active"`
	Unit            string     `json:"unit,omitempty"`
	LastTick        *time.Time `json:"lastTick"`
	MaxConcurrent   int        `json:"maxConcurrent"`
	TickIntervalSec int        `json:"tickIntervalSec"`
	Workspace       string     `json:"workspace,omitempty"`
	Registered      bool       `json:"registered"`
	Workspaces      []string   `json:"workspaces"`
	// Live counts the runs that hold one of the MaxConcurrent places.
	Live int `json:"live"`
}

// HostRequest installs or uninstalls the user service, or sets the limit of runs at a time.
type HostRequest struct {
	Place
	Install       *bool `json:"install,omitempty"`
	MaxConcurrent int   `json:"maxConcurrent,omitempty"`
}

// HostResult is the scheduler as it is now.
type HostResult struct {
	Scheduler SchedulerStatus `json:"scheduler"`
}

// FireRequest is one run of a job. What it does comes from the approved definition.
type FireRequest struct {
	Scope string `json:"scope"`
	JobName
	ScheduledFor time.Time       `json:"scheduledFor"`
	Event        json.RawMessage `json:"event,omitempty"`
}

// JobSync lists the items of a scope that were approved, by someone with this Path.
type JobSync struct {
	Scope string   `json:"scope"`
	Items []string `json:"items,omitempty"`
	Path  string   `json:"path,omitempty"`
}

// Vocabulary holds the event types and the souls that are known at a place.
type Vocabulary struct {
	Types []string `json:"types"`
	// Open holds the ids of the capabilities that do not list their types.
	Open  []string `json:"open"`
	Souls []string `json:"souls"`
}

// JobScope is the directory whose oats-schedules.json applies at a place, and the place's root, if any.
type JobScope struct {
	Scope string `json:"scope"`
	Root  string `json:"root,omitempty"`
}
