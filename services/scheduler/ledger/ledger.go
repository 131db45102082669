// Package ledger is the account of one job: which slots and events it has met,
// and what became of each. It does no I/O and reads no clock.
package ledger

import (
	"encoding/json"
	"slices"
	"time"

	"oats.example/oats/pkg/events"
)

// kept is how many closed records a ledger keeps.
const kept = 100

// The reasons why a run waits or is skipped, besides the limits of a trigger.
const (
	HostBusy     = "host busy"
	StillRunning = "still running"
	Unresolved   = "an earlier outcome is unknown"
	SwitchedOff  = "switched off"
	NotApproved  = "not approved"
	Invalid      = "invalid"
)

// Ledger is what is stored of a job's runs.
type Ledger struct {
	// Prefix begins the id of each run. It is unique to the job on this host.
	Prefix string `json:"prefix"`
	// Cursor is the latest slot that has a record.
	Cursor time.Time `json:"cursor,omitzero"`
	// Seen is the latest event that has a record, and Recent the times of those that lately fired.
	Seen   Position    `json:"seen,omitzero"`
	Recent []time.Time `json:"recent,omitempty"`
	// Fired is when it last got a turn.
	Fired time.Time `json:"fired,omitzero"`
	// Records is oldest first.
	Records []*Record `json:"records"`
}

// Record is a run, with what it takes to carry it out after a restart.
type Record struct {
	events.Run
	// Action is what a firing run does, whatever happens to its job meanwhile.
	Action *events.Action `json:"action,omitempty"`
	// Payload is the event of a run that is due or firing.
	Payload json.RawMessage `json:"payload,omitempty"`
	// Laps led to its event.
	Laps Laps `json:"laps,omitempty"`
}

// New returns the empty ledger of a job.
func New(scope string, name events.JobName) Ledger {
	return Ledger{Prefix: name.ID + "-" + events.Key(scope + "\x00" + name.Item())[:6]}
}

// NeedsPlace reports whether a run of this kind counts against the host's limit from its start.
func NeedsPlace(kind string) bool {
	return kind == events.JobSpawn || kind == events.JobCommand || kind == events.JobOperation
}

// Followed reports whether the run has launched something that is still there.
func (r *Record) Followed() bool {
	return r.EndedAt.IsZero() && r.Launched && r.Outcome != events.RunFiring
}

// Holds reports whether the run has one of the host's places.
func (r *Record) Holds() bool {
	return r.Followed() || r.Outcome == events.RunFiring && (NeedsPlace(r.Kind) || r.Launched)
}

// Blocks reports whether the next run of a schedule would overlap this one.
func (r *Record) Blocks() bool {
	return r.EndedAt.IsZero() && r.Outcome != events.RunDue && r.Outcome != events.RunStarted
}

// Close gives the run its last outcome.
func (r *Record) Close(outcome events.Outcome, reason string, now time.Time) {
	r.Outcome, r.Reason, r.EndedAt, r.Action, r.Payload = outcome, reason, now, nil, nil
}

// Reopen says that the outcome is not the last.
func (r *Record) Reopen() { r.EndedAt = time.Time{} }

// Find returns the oldest record that passes the test, or nil.
func (l *Ledger) Find(test func(*Record) bool) *Record {
	if i := slices.IndexFunc(l.Records, test); i >= 0 {
		return l.Records[i]
	}
	return nil
}

// ByID returns a record, or nil.
func (l *Ledger) ByID(id string) *Record { return l.Find(func(r *Record) bool { return r.ID == id }) }

// With returns the oldest record with this outcome, or nil.
func (l *Ledger) With(outcome events.Outcome) *Record {
	return l.Find(func(r *Record) bool { return r.Outcome == outcome })
}

// Add appends the record of a run that is due.
func (l *Ledger) Add(run events.Run) *Record {
	run.Outcome = events.RunDue
	l.Records = append(l.Records, &Record{Run: run})
	return l.Records[len(l.Records)-1]
}

// Trim drops the oldest closed records, and returns them.
func (l *Ledger) Trim() (dropped []*Record) {
	l.Records = slices.DeleteFunc(l.Records, func(r *Record) bool {
		if r.EndedAt.IsZero() || len(l.Records)-len(dropped) <= kept {
			return false
		}
		dropped = append(dropped, r)
		return true
	})
	return dropped
}
