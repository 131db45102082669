package ledger

import (
	"slices"
	"time"

	"oats.example/oats/pkg/events"
)

// Laps measures how long triggers and agents have kept one another going, in quarters of a round.
type Laps int

// A step for which a trigger is the certain cause is a round. One for which it
// only may be, as when its message steers a turn that runs anyway, is a quarter.
const (
	Round Laps = 4
	maybe Laps = 1
)

const (
	// lag is how far an event may be stored from the turn that it belongs to.
	lag = 2 * time.Second
	// blindTurn is how long a program that reports no turns is taken to act on a message.
	blindTurn = time.Hour
)

// Loops carries causation across the turns of agents. It follows the history,
// and knows of each agent whether a trigger led to what it is doing now.
type Loops struct {
	Seen Position `json:"seen,omitzero"`
	// Agents is keyed by home. One that no trigger has reached is not in it.
	Agents map[string]*agent `json:"agents,omitempty"`
}

// cause is what set an agent going. The zero cause is a person, or the clock.
type cause struct {
	// Laps came before it, and Step is what the agent's acting on it adds.
	Laps Laps `json:"laps,omitempty"`
	Step Laps `json:"step,omitempty"`
}

type waiting struct {
	ID string `json:"id"`
	cause
	// Began is set once a turn has begun while it was next.
	Began bool `json:"began,omitempty"`
}

type agent struct {
	events.Ref
	cause
	Queue []waiting `json:"queue,omitempty"`
	// Fed is when the cause reached it. Ended is when it then came to rest.
	Fed   time.Time `json:"fed,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	// Working says that it is known to be in a turn, and Certain that the cause began its last.
	Working bool `json:"working,omitempty"`
	Certain bool `json:"certain,omitempty"`
}

// fact has the fields that matter here, of every type of event.
type fact struct {
	events.Ref
	Message, From, Parent string
	State                 events.SessionState
	Final                 bool
	Controller            any
	SharedBy              []events.Ref
}

// Observe takes the next stored event, and returns the laps that led to it.
// run gives those of the trigger's run whose command has an id, if there is one.
func (l *Loops) Observe(m events.Message, at Position, run func(id string) (Laps, bool)) (laps Laps, changed bool) {
	f, _ := events.Data[fact](m) // A field of another type is another field.
	before, byTrigger := run(events.Extension(m, events.ExtCause))
	if at.Sequence > l.Seen.In(at.Store) {
		l.Seen, changed = at, l.note(m, f, cause{before, Round}, byTrigger)
	}
	isMessage := events.Binds(events.TypeMessage, m.Type())
	if byTrigger && !events.Binds("session", m.Type()) { // A session names its launch as the cause of all its turns.
		laps = before + Round
	}
	if isMessage {
		return max(laps, l.Agents[f.From].handsOn(m.Time()).Laps), changed
	}
	for _, ref := range append(f.SharedBy, f.Ref) {
		laps = max(laps, l.Agents[ref.Home].laps(m.Time()))
	}
	for home, a := range l.Agents {
		if m.Type() == events.TypeRetired && home == f.Home || len(a.Queue) == 0 && a.laps(m.Time()) == 0 && m.Time().Sub(a.Fed) > lag {
			delete(l.Agents, home)
			changed = true
		}
	}
	return laps, changed
}

// note reports whether the event was about an agent that is followed.
func (l *Loops) note(m events.Message, f fact, own cause, byTrigger bool) bool {
	a, now := l.Agents[f.Home], m.Time()
	if queued := m.Type() == (events.AgentMessage{Status: events.MessageQueued}).Type(); queued || m.Type() == events.TypeSpawned {
		if !byTrigger {
			own = l.sender(f).handsOn(now)
		}
		if a == nil && own == (cause{}) {
			return false
		} else if l.Agents == nil {
			l.Agents = map[string]*agent{}
		}
		if !queued {
			l.Agents[f.Home] = &agent{Ref: f.Ref, cause: own, Fed: now, Certain: true}
		} else if a == nil {
			l.Agents[f.Home] = &agent{Ref: f.Ref, Queue: []waiting{{ID: f.Message, cause: own}}}
		} else {
			a.Queue = append(a.Queue, waiting{ID: f.Message, cause: own})
		}
		return true
	}
	switch {
	case a == nil:
		return false
	case m.Type() == events.TypeSessionState:
		a.enter(f.State, now)
	case m.Type() == events.TypeSessionControl && f.Controller != nil:
		a.cause = cause{} // A person has taken over.
	case m.Type() == (events.AgentMessage{Status: events.MessageSubmitted}).Type():
		a.receive(f.Message, now)
	case events.Binds(events.TypeMessage, m.Type()) && f.Final:
		a.Queue = slices.DeleteFunc(a.Queue, func(w waiting) bool { return w.ID == f.Message })
	default:
		return false
	}
	return true
}

// sender returns the agent that sent a message or spawned an instance, if it is followed.
func (l *Loops) sender(f fact) *agent {
	for home, a := range l.Agents {
		if home == f.From || f.Parent != "" && a.Instance == f.Parent && a.Workspace == f.Workspace {
			return a
		}
	}
	return nil
}

// enter takes a session's state. That of a turn's start may be stored just before or after the message that began it.
func (a *agent) enter(state events.SessionState, now time.Time) {
	switch {
	case state == events.StateStarting || state == events.StateUnknown:
	case state != events.StateWorking:
		if a.Working || a.Ended.IsZero() {
			a.Working, a.Ended = false, now
		}
	case a.Working:
	case len(a.Queue) > 0 && !a.justFed(now):
		a.cause, a.Fed, a.Queue[0].Began = a.Queue[0].cause, now, true
		fallthrough
	case a.justFed(now):
		a.Working, a.Certain, a.Ended = true, true, time.Time{}
	default:
		a.cause, a.Working = cause{}, true
	}
}

// justFed reports whether a turn that begins now is that of the last message.
func (a *agent) justFed(now time.Time) bool {
	return !a.Fed.IsZero() && (a.Ended.IsZero() || !a.Certain && now.Sub(a.Fed) < lag)
}

// receive takes the submission of a message.
func (a *agent) receive(id string, now time.Time) {
	i := slices.IndexFunc(a.Queue, func(w waiting) bool { return w.ID == id })
	if i < 0 {
		return
	}
	w := a.Queue[i]
	if a.Queue = a.Queue[i+1:]; !w.Began {
		a.cause, a.Fed, a.Ended, a.Certain = w.cause, now, time.Time{}, false
	}
}

// laps returns those of what an agent, which may be nil, does at a time.
func (a *agent) laps(now time.Time) Laps {
	switch {
	case a == nil || !a.Ended.IsZero() && now.Sub(a.Ended) > lag || a.Ended.IsZero() && !a.Working && now.Sub(a.Fed) > blindTurn:
		return 0
	case a.Certain && (a.Ended.IsZero() || !now.After(a.Ended)):
		return a.Laps + a.Step
	}
	return a.Laps + min(a.Step, maybe)
}

// handsOn returns the cause of what an agent, which may be nil, asks of another. It chose to ask, so its step is uncertain.
func (a *agent) handsOn(now time.Time) cause {
	if a.laps(now) == 0 {
		return cause{}
	}
	return cause{Laps: a.Laps + min(a.Step, maybe)}
}
