package ledger

import (
	"time"

	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/slots"
)

// Grace is how long a slot stays due.
const Grace = time.Minute

// listedMisses is how many missed slots in a row get a record each. One more stands for the earlier ones.
const listedMisses = 20

// Schedule is what a ledger has to know of a job that runs by the clock.
type Schedule struct {
	Slots   slots.Slots
	Kind    string
	CatchUp bool
	// Since is when it was switched on. No earlier slot counts.
	Since time.Time
}

// SlotID is the id of the run of a slot.
func (l *Ledger) SlotID(slot time.Time) string { return l.Prefix + "-" + Stamp(slot) }

// Stamp writes a minute as YYYYMMDDHHMM, in UTC.
func Stamp(t time.Time) string { return t.UTC().Format("200601021504") }

// Next returns the first slot that has no record.
func (l *Ledger) Next(s Schedule) time.Time {
	if l.Cursor.After(s.Since) {
		return s.Slots.Next(l.Cursor)
	}
	return s.Slots.Next(s.Since)
}

// Advance accounts for every slot up to now, and returns the records that it
// added or changed. At most one is left due.
func (l *Ledger) Advance(s Schedule, now time.Time) (changed []*Record) {
	var passed []time.Time
	earlier := events.Run{ScheduledFor: l.Next(s), Kind: s.Kind, More: -1}
	for slot := earlier.ScheduledFor; !slot.After(now); slot = s.Slots.Next(slot) {
		if passed = append(passed, slot); len(passed) > listedMisses {
			passed, earlier.More = passed[1:], earlier.More+1
		}
	}
	// A slot that found the host busy waits out its minute or, to catch up, until the next slot.
	if waiting := l.With(events.RunDue); waiting != nil && (len(passed) > 0 || !s.CatchUp && now.Sub(waiting.ScheduledFor) >= Grace) {
		waiting.Close(events.RunSkipped, HostBusy, now)
		changed = append(changed, waiting)
	}
	add := func(run events.Run) *Record {
		run.ID = l.SlotID(run.ScheduledFor)
		changed = append(changed, l.Add(run))
		return changed[len(changed)-1]
	}
	if earlier.More >= 0 {
		add(earlier).Close(events.RunMissed, "", now)
	}
	for i, slot := range passed {
		l.Cursor = slot
		late, blocker := now.Sub(slot) >= Grace, l.Find((*Record).Blocks)
		switch r := add(events.Run{ScheduledFor: slot, Kind: s.Kind}); {
		case i < len(passed)-1 || late && !s.CatchUp:
			r.Close(events.RunMissed, "", now)
		case blocker != nil && blocker.Outcome == events.RunUnknown:
			r.Close(events.RunSkipped, Unresolved, now)
		case blocker != nil:
			r.Close(events.RunSkipped, StillRunning, now)
		default:
			r.CatchUp = late
		}
	}
	return changed
}
