package sessions

import (
	"os"
	"testing"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// A killed holder's session counts as running until its processes have been ended.
func TestAMessageThatAKilledHolderMayHaveTypedGoesToNoOther(t *testing.T) {
	ss := &sessions{Service: &service.Service{Dir: statedir.Dir(t.TempDir())}, all: map[holder.Dir]*session{}}
	ref := events.Ref{Home: "/home"}
	last := &holder.Report{Record: holder.Record{Ref: ref, Session: events.Session{ID: "launch", Running: true}}}
	s := &session{dir: ss.dirOf(ref.Home)}
	s.report.Store(last)
	ss.all[s.dir] = s
	if err := os.MkdirAll(s.dir.File(outboxDir), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, offeredTo := range []string{last.Execution(), ""} {
		m := message{AgentMessage: events.AgentMessage{Ref: ref, ID: "message", Status: events.MessageQueued}, Execution: offeredTo}
		c := &courier{sessions: ss, box: &outbox{dir: s.dir.File(outboxDir), messages: []message{m}}}
		_, err := c.step(t.Context())
		if got := c.box.pending()[0].Execution; got != offeredTo {
			t.Errorf("a message that was offered to %q now counts as offered to %q (%v)", offeredTo, got, err)
		}
	}
}
