package ledger

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// story is a history, told to a trigger that wakes an agent on each commit by dev. It restarts after every event.
type story struct {
	*rapid.T
	loops  Loops
	ledger Ledger
	now    time.Time
	count  uint64
	// wake is the message that the last commit led to, or "" if the trigger skipped it.
	wake string
}

func ref(name string) events.Ref { return events.Ref{Instance: name, Home: "/" + name} }

func (s *story) tell(f events.Fact, cause string) {
	s.count++
	m, _ := events.NewMessage(fmt.Sprint(s.count), "test", f.Type(), f)
	m.SetTime(s.now)
	events.SetExtension(&m, events.ExtCause, cause)
	at := Position{epoch, s.count}
	laps, _ := s.loops.Observe(m, at, func(id string) (Laps, bool) {
		if r := s.ledger.ByID(strings.TrimSuffix(id, "-send")); r != nil {
			return r.Laps, true
		}
		return 0, false
	})
	raw, _ := stored.Encode(s.loops)
	s.loops, _ = stored.Decode[Loops]("loops", raw)
	if f.Type() == events.TypeCommitted {
		s.wake = ""
		if r := s.ledger.Take(events.Job{}, Event{ID: m.ID(), At: at, Time: s.now, Laps: laps}, s.now); r != nil && r.Outcome == events.RunDue {
			s.wake = r.ID + "-send"
		}
	}
}

func (s *story) later() {
	s.now = s.now.Add(time.Duration(rapid.IntRange(3, 1500).Draw(s.T, "seconds")) * time.Second)
}

func (s *story) state(name string, state events.SessionState) {
	s.tell(events.SessionChanged{Ref: ref(name), Session: events.Session{State: state}}, "")
}

func (s *story) message(id, from, to string, status events.MessageStatus) {
	s.tell(events.AgentMessage{Ref: ref(to), ID: id, From: from, Status: status}, id)
}

func (s *story) commit() {
	s.later()
	s.tell(events.Committed{Ref: ref("dev")}, "")
}

// deliver is for a message that begins no turn that anyone hears of.
func (s *story) deliver(id, to string) {
	s.message(id, "", to, events.MessageQueued)
	s.message(id, "", to, events.MessageSubmitted)
}

// turn has a message begin one. Its submission and the state are stored in either order.
func (s *story) turn(id, from, to string, work func()) {
	s.message(id, from, to, events.MessageQueued)
	if rapid.Bool().Draw(s.T, "state first") {
		s.state(to, events.StateWorking)
	}
	s.message(id, from, to, events.MessageSubmitted)
	s.state(to, events.StateWorking)
	work()
	s.state(to, events.StateIdle)
}

func TestLoopsAreStoppedAndOtherTriggersAreNot(t *testing.T) {
	const endless = 60
	for name, c := range map[string]struct {
		round func(*story)
		wakes int
	}{
		"an agent answers each wake with a commit": {func(s *story) { s.turn(s.wake, "", "dev", s.commit) }, DefaultRounds},
		"so does a program that reports no turns":  {func(s *story) { s.deliver(s.wake, "dev"); s.commit() }, 4 * DefaultRounds},
		"a reviewer has the author commit again": {func(s *story) {
			s.turn(s.wake, "", "reviewer", func() { s.turn("mail"+fmt.Sprint(s.count), "/reviewer", "dev", s.commit) })
		}, 4 * DefaultRounds},
		"a reviewer only reads": {func(s *story) { s.turn(s.wake, "", "reviewer", s.later); s.commit() }, endless},
		"a person commits":      {func(s *story) { s.turn(s.wake, "", "dev", s.later); s.commit() }, endless},
		"a person sends the next task": {func(s *story) {
			s.turn(s.wake, "", "dev", func() {})
			s.turn("task"+fmt.Sprint(s.count), "", "dev", s.commit)
		}, endless},
		"a person types the next task": {func(s *story) {
			s.turn(s.wake, "", "dev", func() {})
			s.state("dev", events.StateWorking)
			s.commit()
			s.state("dev", events.StateIdle)
		}, endless},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			s, wakes := &story{T: t, now: epoch}, 0
			for s.commit(); s.wake != "" && wakes < endless; wakes++ {
				c.round(s)
			}
			if last := s.ledger.Records[len(s.ledger.Records)-1]; wakes != c.wakes || strings.HasPrefix(last.Reason, "loop limit") != (wakes < endless) {
				t.Fatalf("it woke %d times, not %d, and ended with %q", wakes, c.wakes, last.Reason)
			}
		}))
	}
}
