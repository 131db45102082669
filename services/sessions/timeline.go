package sessions

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// extent is how much of a timeline goes with a report. After a reboot, the record of that is old.
func extent(r holder.Report) int64 {
	if r.Session.Running {
		return r.Timeline
	}
	return math.MaxInt64
}

// timeline reads from a cursor, which is an execution and an offset in its file.
func (ss *sessions) timeline(ctx context.Context, _ *service.Call, req events.TimelineRequest) (events.Timeline, error) {
	execution, number, _ := strings.Cut(req.Cursor, ":")
	offset, err := strconv.ParseInt(number, 10, 64)
	if req.Cursor != "" && (err != nil || offset < 0) || req.Last < 0 {
		return events.Timeline{}, badArgs("pass on the cursor of the last answer, or none", "the cursor or the number of entries is not valid")
	}
	chosen, err := ss.choose(ctx, req.SessionTarget)
	s := ss.find(chosen.Home)
	if err != nil {
		return events.Timeline{}, err
	} else if chosen.Session.Mode != events.ModeRPC && (chosen.Session.ID != "" || chosen.Session.Running) {
		return events.Timeline{}, errNotStructured(chosen)
	} else if s.state().Mode != events.ModeRPC {
		return events.Timeline{Ref: chosen.Ref, Entries: []events.Entry{}, Cursor: req.Cursor, Session: chosen.Session}, nil
	}
	report, next := s.watch()
	if req.Wait && report.Session.Running && execution == report.Execution() && offset >= report.Timeline {
		select {
		case <-next:
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
		}
		report = s.latest()
	}
	if !report.Session.Running {
		<-s.relayed // That may end the last turn.
		report.Structured.Pending, report.Structured.HarnessPID = nil, 0
	}
	file, answer := s.dir.File(holder.TimelineFile), events.Timeline{Ref: chosen.Ref, Session: report.Session, Structured: report.Structured}
	if answer.Session.Queue = ss.queue(chosen.Home); execution != report.Execution() {
		if answer.Reset, offset = req.Cursor != "", 0; req.Last > 0 {
			offset, err = timeline.Tail(file, req.Last, extent(report))
		}
	}
	page, unread := timeline.Read(file, offset, extent(report))
	answer.Entries, answer.Cursor, answer.More = page.Entries, fmt.Sprintf("%s:%d", report.Execution(), page.Next), page.More
	return answer, errors.Join(err, unread)
}

// progress is how far a timeline has been published.
type progress struct {
	Offset int64 `json:"offset"`
	Seq    int   `json:"seq"`
	// Open is set from a prompt to the end of its turn.
	Open bool `json:"open"`
}

// relayTimeline publishes a session's entries until it has ended. It has a
// goroutine of its own, since a holder drops a follower that is slow.
func (ss *sessions) relayTimeline(ctx context.Context, s *session, adopted bool) {
	defer close(s.relayed)
	marker := s.dir.File("announced.timeline")
	done, _ := stored.Load[progress](marker) // Without it, the ids of the events keep most from repeating.
	save := func() error { return stored.Save(marker, done) }
	for {
		report, next := s.watch()
		before := done
		err := ss.relayEntries(ctx, s.dir, report, &done, adopted, save)
		if err == nil && !report.Session.Running && done.Open {
			if err = endLastTurn(s.dir, done); err == nil {
				err = ss.relayEntries(ctx, s.dir, report, &done, adopted, save)
			}
		}
		if err != nil {
			ss.Log.Warn("cannot publish a timeline", zap.String("home", report.Ref.Home), zap.Error(err))
		}
		if !report.Session.Running {
			if done != before {
				_ = save() // The next daemon would only publish its last entries again.
			}
			return
		}
		<-next
	}
}

// relayEntries stores its place after each turn only. What follows that may be published again by the next daemon.
func (ss *sessions) relayEntries(ctx context.Context, dir holder.Dir, r holder.Report, done *progress, adopted bool, save func() error) error {
	for more := true; more; {
		page, err := timeline.Read(dir.File(holder.TimelineFile), done.Offset, extent(r))
		if err != nil {
			return err
		}
		ended := false
		for _, e := range page.Entries {
			if e.Seq <= done.Seq {
				continue
			} else if err := ss.publishEntry(ctx, r, e, adopted); err != nil {
				return err
			}
			// A hidden prompt leaves only what the model says.
			opens := slices.Contains([]events.EntryKind{events.EntryPrompt, events.EntryReply, events.EntryToolCall}, e.Kind) && !e.Replayed
			done.Seq, done.Open = e.Seq, e.Kind != events.EntryTurn && (done.Open || opens)
			ended = ended || e.Kind == events.EntryTurn
		}
		if done.Offset, more = page.Next, page.More; ended {
			if err := save(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (ss *sessions) publishEntry(ctx context.Context, r holder.Report, e events.Entry, adopted bool) error {
	if e.Replayed {
		return nil
	}
	id := events.Key(fmt.Sprint(r.Mark, "entry", e.Seq))
	if e.Kind == events.EntryTurn {
		e.Text = timeline.Cut(e.Text, 2000)
		_, summary := timeline.Words(e, false)
		fact := events.TurnEnded{Ref: r.Ref, Session: r.Session.ID, Status: e.Status, Reason: e.Text, Usage: e.Usage, Summary: summary}
		if err := ss.Emit(ctx, service.Emission{ID: id, Cause: r.Session.ID, Fact: fact, MayRepeat: adopted}); err != nil {
			return err
		}
	}
	m, err := events.NewMessage(id, "oats:sessions", events.TypeTimeline, events.TimelineEvent{Ref: r.Ref, Session: r.Session.ID, Entry: e})
	if err != nil {
		return err
	}
	m.SetSubject(r.Ref.Instance)
	if msg, err := client.Pack(ss.Client.Host().Timeline(r.Ref.Workspace, r.Ref.Instance), m); err == nil {
		_ = ss.Client.Conn().PublishMsg(msg) // Nothing is promised of this subject. The query has every entry.
	}
	return nil
}

// endLastTurn speaks for a driver that was killed.
func endLastTurn(dir holder.Dir, done progress) error {
	w, err := timeline.Open(dir.File(holder.TimelineFile), done.Seq, done.Offset, nil)
	if err != nil {
		return err
	}
	_, err = w.Add(events.Entry{Kind: events.EntryTurn, Status: events.EntryFailed, Text: "the session was killed", Usage: &events.Usage{}})
	return errors.Join(err, w.Close())
}
