package rpc

import (
	"cmp"

	"oats.example/oats/pkg/events"
)

// Turn follows the work that a prompt causes, through all its runs, retries
// and steering. Each turn ends exactly once, by a method that returns its last
// entry. It succeeds only if the harness says that it has settled, after a
// reply that the model brought to its end. The zero value is between turns.
type Turn struct {
	open bool
	// begun is set by the first run, and running while there is one.
	begun, running bool
	// interrupted is set once an abort was asked for, and early if that was before any run.
	interrupted, early bool
	// doomed is why it fails, whatever else is said.
	doomed string
	// stopReason and failure are those of the latest run's last reply.
	stopReason, failure string
	usage               events.Usage
}

// Open reports whether a turn is under way.
func (t *Turn) Open() bool { return t.open }

// Takes reports whether a prompt can be sent. One that came while another is on its way into a run would collide with that.
func (t *Turn) Takes() bool { return !t.open || t.begun }

// Stalled reports whether a turn is under way with no run.
func (t *Turn) Stalled() bool { return t.open && !t.running }

// Interrupted reports whether an abort was sent in this turn.
func (t *Turn) Interrupted() bool { return t.interrupted }

// Prompted notes that a prompt was sent. In a turn, that steers it.
func (t *Turn) Prompted() { t.open = true }

// Interrupt notes that an abort was sent. With a reason, the turn fails.
func (t *Turn) Interrupt(reason string) {
	if t.open {
		t.interrupted, t.early, t.doomed = true, !t.begun, cmp.Or(t.doomed, reason)
	}
}

// Started notes a run. It reports whether an abort came too early for that, and must be sent again.
func (t *Turn) Started() (abort bool) {
	abort = t.early
	t.open, t.begun, t.running, t.early, t.stopReason, t.failure = true, true, true, false, "", ""
	return abort
}

// Replied notes a whole message of the model.
func (t *Turn) Replied(m Message) {
	if t.running {
		t.stopReason, t.failure = m.StopReason, m.ErrorMessage
		t.usage = t.usage.Plus(m.usage())
	}
}

// Paused notes the end of a run that another may follow.
func (t *Turn) Paused() { t.running = false }

// Settled notes the harness's word that no run follows. Before any run, that word is about an earlier turn.
func (t *Turn) Settled(aborted bool) *events.Entry {
	if !t.begun {
		return nil
	}
	t.interrupted = t.interrupted || aborted
	return t.judge()
}

// Rested notes that the harness was asked, and does nothing. A turn that
// has had no run goes on waiting for one, unless it was interrupted.
func (t *Turn) Rested() *events.Entry {
	if !t.Stalled() || !t.begun && !t.interrupted {
		return nil
	} else if t.interrupted {
		t.stopReason = "" // The harness meant to go on after that reply.
	}
	return t.judge()
}

// Refused notes that a prompt was not accepted. A turn that has had a run goes on.
func (t *Turn) Refused(reason string) *events.Entry {
	if t.begun {
		return nil
	}
	return t.Broken(reason)
}

// Handled notes that a prompt was a command, and so no turn at all.
func (t *Turn) Handled() {
	if !t.begun {
		*t = Turn{}
	}
}

// Broken notes that nothing more will be heard.
func (t *Turn) Broken(reason string) *events.Entry {
	return t.end(events.EntryFailed, cmp.Or(t.doomed, reason))
}

// Stopped notes that someone has ended the session.
func (t *Turn) Stopped() *events.Entry {
	return t.end(events.EntryInterrupted, "the session was stopped")
}

func (t *Turn) judge() *events.Entry {
	switch {
	case t.doomed != "":
		return t.end(events.EntryFailed, t.doomed)
	case t.stopReason == "stop":
		return t.end(events.EntrySucceeded, "")
	case t.interrupted, t.stopReason == "aborted":
		return t.end(events.EntryInterrupted, "")
	case t.stopReason == "error":
		return t.end(events.EntryFailed, cmp.Or(t.failure, "the provider failed"))
	case t.stopReason == "length":
		return t.end(events.EntryFailed, "the reply was cut off at the model's limit")
	}
	return t.end(events.EntryFailed, "the harness stopped before the model had finished")
}

func (t *Turn) end(status, reason string) *events.Entry {
	if !t.open {
		return nil
	}
	last := &events.Entry{Kind: events.EntryTurn, Status: status, Text: reason, Usage: new(t.usage)}
	*t = Turn{}
	return last
}
