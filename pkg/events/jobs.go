package events

import "time"

// The kinds of a [Job]. Only a trigger can be a webhook or a notice.
const (
	JobSpawn     = "spawn"
	JobCommand   = "command"
	JobWake      = "wake"
	JobOperation = "operation"
	JobWebhook   = "webhook"
	JobNotify    = "notify"
)

// Job is a definition in oats-schedules.json: a schedule, which has Timing, or
// a trigger, which has Match.
type Job struct {
	ID      string `json:"id,omitempty"`
	Enabled *bool  `json:"enabled,omitempty"`
	Timing
	Match
	Action
	CreatedAt string `json:"createdAt,omitempty"`
	UpdatedAt string `json:"updatedAt,omitempty"`
}

// Disabled reports whether the job is switched off.
func (j Job) Disabled() bool { return j.Enabled != nil && !*j.Enabled }

// Timing says when a schedule is due.
type Timing struct {
	Cron string `json:"cron,omitempty"`
	TZ   string `json:"tz,omitempty"`
	// CatchUp runs the latest slot that was missed, once.
	CatchUp *bool `json:"catchUp,omitempty"`
}

// Match says which events fire a trigger.
type Match struct {
	// On is an event type, or its beginning up to a dot. "oats." may be left out.
	On   string `json:"on,omitempty"`
	Soul string `json:"soul,omitempty"`
	// Where maps a field of the event's data to the values, between commas, that it may have.
	Where map[string]string `json:"where,omitempty"`
	// Anywhere also takes the events of other workspaces, and those of none.
	Anywhere *bool `json:"anywhere,omitempty"`
	// Rate is how many events of any one minute may fire it.
	Rate int `json:"rate,omitempty"`
	// Rounds is how often in a row it and the agents that it reaches may set one another off.
	Rounds int `json:"rounds,omitempty"`
}

// Action says what a run does. Each kind uses some of the fields.
type Action struct {
	Kind string `json:"kind,omitempty"`

	Agent      string `json:"agent,omitempty"`
	Task       string `json:"task,omitempty"`
	AgentsRoot string `json:"agentsRoot,omitempty"`
	Repo       string `json:"repo,omitempty"`
	Purpose    string `json:"purpose,omitempty"`
	Runtime    string `json:"runtime,omitempty"`
	Model      string `json:"model,omitempty"`
	Backend    string `json:"backend,omitempty"`
	Yolo       *bool  `json:"yolo,omitempty"`
	Wake       *Wake  `json:"wake,omitempty"`

	Cwd  string   `json:"cwd,omitempty"`
	Argv []string `json:"argv,omitempty"`

	Operation string `json:"operation,omitempty"`
	// Home is left empty by a trigger that acts on the instance of its event.
	Home    string `json:"home,omitempty"`
	Message string `json:"message,omitempty"`

	// URL may be env:NAME, for one that is kept in $OATS_HOME_DIR/env.
	URL string `json:"url,omitempty"`
}

// Wake asks for a new instance to be woken on a schedule.
type Wake struct {
	Cron    string `json:"cron"`
	TZ      string `json:"tz,omitempty"`
	Message string `json:"message"`
	Enabled *bool  `json:"enabled,omitempty"`
}

// Outcome is how far a run has got. None says that an agent's task succeeded.
type Outcome string

// The outcomes.
const (
	// RunDue waits for its turn, and RunFiring is being carried out.
	RunDue    Outcome = "due"
	RunFiring Outcome = "firing"
	// RunLaunched has made an instance, which is then RunActive or RunStopped until it is gone.
	RunLaunched Outcome = "launched"
	RunActive   Outcome = "active"
	RunStopped  Outcome = "stopped"
	RunEnded    Outcome = "ended"
	RunFailed   Outcome = "launch-failed"
	// RunUnknown may have had its effect.
	RunUnknown Outcome = "unknown"
	RunInvalid Outcome = "invalid"
	// RunDelivered has handed over a message, a webhook or a notice. RunStarted first started the session.
	RunDelivered Outcome = "delivered"
	RunStarted   Outcome = "started"
	RunSkipped   Outcome = "skipped"
	RunMissed    Outcome = "missed"
)

// Run is the record of one slot of a schedule, or of one event of a trigger.
type Run struct {
	// ID derives from the job and its slot or event. Once it has fired, it is the id of a receipt.
	ID string `json:"id"`
	// ScheduledFor is the slot, or the time of the event.
	ScheduledFor time.Time `json:"scheduledFor"`
	StartedAt    time.Time `json:"startedAt,omitzero"`
	EndedAt      time.Time `json:"endedAt,omitzero"`
	Kind         string    `json:"kind"`
	Outcome      Outcome   `json:"outcome"`
	Launched     bool      `json:"launched,omitempty"`
	Instance     string    `json:"instance,omitempty"`
	Home         string    `json:"home,omitempty"`
	Error        string    `json:"error,omitempty"`
	ErrorCode    Code      `json:"errorCode,omitempty"`
	Reason       string    `json:"reason,omitempty"`
	// More counts the slots or events after this one that shared its fate and have no record.
	More    int  `json:"more,omitempty"`
	CatchUp bool `json:"catchUp,omitempty"`
	Manual  bool `json:"manual,omitempty"`
	// Event is the id of the event, and Depth the number of triggers in a row that end with this run.
	Event string `json:"event,omitempty"`
	Depth int    `json:"depth,omitempty"`
}

// JobStatus is a job and how it stands on this machine.
type JobStatus struct {
	Job
	NextRun  *time.Time  `json:"nextRun"`
	NextRuns []time.Time `json:"nextRuns,omitempty"`
	LastRun  *Run        `json:"lastRun"`
	Running  bool        `json:"running"`
	// Attempt is the run that is firing, or whose outcome is unknown.
	Attempt  *Run `json:"attempt,omitempty"`
	Approved bool `json:"approved"`
	// Problem says why it cannot run: it is invalid, or not approved.
	Problem *Error `json:"problem,omitempty"`
}

// The beginnings of the types of [RunChanged].
const (
	TypeSchedule = "oats.schedule"
	TypeTrigger  = "oats.trigger"
)

// RunChanged says that a run has fired, or has a new outcome.
type RunChanged struct {
	Ref
	Job     string `json:"job"`
	Trigger bool   `json:"trigger,omitempty"`
	Run     Run    `json:"run"`
}

// Type is [TypeSchedule] or [TypeTrigger], a dot, and "fired" or the outcome.
func (c RunChanged) Type() string {
	family, what := TypeSchedule, string(c.Run.Outcome)
	if c.Trigger {
		family = TypeTrigger
	}
	if c.Run.Outcome == RunFiring {
		what = "fired"
	}
	return family + "." + what
}
