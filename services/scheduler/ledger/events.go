package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/pkg/events"
)

// The limits that stop a trigger.
const (
	// MaxDepth is how many triggers in a row may fire one another.
	MaxDepth    = 5
	DefaultRate = 30
	MaxRate     = 1000
	maxWaiting  = 1000
	// DefaultRounds is how often in a row triggers and agents may set one another off.
	DefaultRounds = 12
	MaxRounds     = 1_000_000
)

// Position is a place in the history. Store tells one bus store from the one that replaced it.
type Position struct {
	Store    time.Time `json:"store"`
	Sequence uint64    `json:"sequence"`
}

// In returns the sequence number that p stands for in a store.
func (p Position) In(store time.Time) uint64 {
	if p.Store.Equal(store) {
		return p.Sequence
	}
	return 0
}

// Event is a stored event that a trigger matches.
type Event struct {
	ID   string
	Raw  json.RawMessage
	At   Position
	Time time.Time
	// Depth is the number of triggers in a row that led to it.
	Depth int
	Laps  Laps
	// Skip, if set, is why the trigger cannot fire at present.
	Skip string
}

// DepthOf reads the depth of a trigger's run from its id, or from an id that begins with it.
// Every event comes here, so it compiles no pattern.
func DepthOf(id string) int {
	hex := func(part string, length int) bool {
		return len(part) == length && strings.Trim(part, "0123456789abcdef") == ""
	}
	parts := strings.Split(id, "-")
	for i := 3; i < len(parts); i++ {
		if digits, marked := strings.CutPrefix(parts[i], "d"); marked && hex(parts[i-2], 6) && hex(parts[i-1], 12) {
			if depth, err := strconv.ParseUint(digits, 10, 31); err == nil {
				return int(depth)
			}
		}
	}
	return 0
}

// Take accounts for an event, and returns its record: one that is due, or
// skipped with a reason. It returns nil for an event that has been taken
// before, and for one that is only counted on the last record, so that
// telling of a skip cannot keep a loop going.
func (l *Ledger) Take(job events.Job, e Event, now time.Time) *Record {
	run := events.Run{ScheduledFor: e.Time, Kind: job.Kind, Event: e.ID, Depth: e.Depth + 1}
	run.ID = fmt.Sprintf("%s-%s-d%d", l.Prefix, events.Key(e.ID)[:12], run.Depth)
	if e.At.Sequence <= l.Seen.In(e.At.Store) || l.Find(func(r *Record) bool { return r.Event == e.ID }) != nil {
		return nil
	}
	l.Seen = e.At
	// The rate goes by the events' own times, so that a backlog is no burst.
	l.Recent = slices.DeleteFunc(l.Recent, func(t time.Time) bool { return e.Time.Sub(t).Abs() >= time.Minute })
	skip := cmp.Or(e.Skip, l.limit(job, run.Depth, e.Laps))
	if n := len(l.Records); skip != "" && n > 0 && l.Records[n-1].Reason == skip {
		l.Records[n-1].More++
		return nil
	}
	r := l.Add(run)
	if r.Laps = e.Laps; skip != "" {
		r.Close(events.RunSkipped, skip, now)
	} else {
		r.Payload, l.Recent = e.Raw, append(l.Recent, e.Time)
	}
	return r
}

func (l *Ledger) limit(job events.Job, depth int, laps Laps) string {
	waiting := 0
	for _, r := range l.Records {
		if r.Outcome == events.RunDue {
			waiting++
		}
	}
	// Someone can still be told that a loop was stopped.
	if job.Kind == events.JobWebhook || job.Kind == events.JobNotify {
		depth, laps = depth-2, 0
	}
	switch rate, rounds := cmp.Or(job.Rate, DefaultRate), cmp.Or(job.Rounds, DefaultRounds); {
	case depth > MaxDepth:
		return fmt.Sprintf("depth limit: %d triggers in a row led to this event", MaxDepth)
	case laps >= Laps(rounds)*Round:
		return fmt.Sprintf("loop limit: triggers and agents have set one another off for %d rounds", rounds)
	case len(l.Recent) >= rate:
		return fmt.Sprintf("rate limit: more than %d events in a minute", rate)
	case waiting >= maxWaiting:
		return fmt.Sprintf("queue limit: %d events are waiting", maxWaiting)
	}
	return ""
}
