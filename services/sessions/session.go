package sessions

import (
	"context"
	"errors"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// session follows one holder.
type session struct {
	dir holder.Dir
	// conn is nil if the holder was gone when the daemon started.
	conn *holder.Conn
	// asked is set once a launch has been sent, by this daemon or perhaps by an earlier one.
	asked atomic.Bool
	// known is closed by the first word on the launch; swept, when no process of
	// the session is left; relayed, when a timeline is whole; gone, when the holder has ended and all is announced.
	known, swept, relayed, gone chan struct{}
	failures                    chan string
	report                      atomic.Pointer[holder.Report]
	// reported is closed by the next report.
	reported atomic.Pointer[chan struct{}]
}

func (ss *sessions) follow(ctx context.Context, dir holder.Dir, conn *holder.Conn, adopted bool) *session {
	s := &session{dir: dir, conn: conn, known: make(chan struct{}), swept: make(chan struct{}), relayed: make(chan struct{}), gone: make(chan struct{}), failures: make(chan string, 1)}
	s.asked.Store(adopted)
	s.report.Store(&holder.Report{})
	known, swept := sync.OnceFunc(func() { close(s.known) }), sync.OnceFunc(func() { close(s.swept) })
	s.reported.Store(new(make(chan struct{})))
	var relaying sync.WaitGroup
	relay := sync.OnceFunc(func() { relaying.Go(func() { ss.relayTimeline(context.WithoutCancel(ctx), s, adopted) }) })
	take := func(report holder.Report) {
		before := s.report.Swap(&report)
		close(*s.reported.Swap(new(make(chan struct{}))))
		if known(); report.Session.Mode == events.ModeRPC {
			relay()
		}
		if before.Protocol != 0 && !reflect.DeepEqual(before.Controller, report.Controller) {
			ss.announceControl(ctx, report)
		}
		if report.Swept {
			swept()
		}
		if before.Session.ID == "" || before.Changes != report.Changes || !report.Session.Running {
			ss.announce(ctx, dir, report.Record, adopted)
		}
		if report.Compactions != before.Compactions || !report.Session.Running && report.Session.ID != "" {
			ss.announceCompactions(ctx, dir, report.Record)
		}
		ss.outboxOf(dir).rouse()
	}
	go func() {
		defer close(s.gone)
		for conn != nil {
			report, err := conn.Next()
			if err != nil {
				_ = conn.Close()
				break
			}
			if report.Failure != "" && len(s.failures) == 0 {
				s.failures <- report.Failure
			}
			take(report)
		}
		take(ss.afterHolder(dir, s.latest()))
		relaying.Wait()
	}()
	return s
}

// afterHolder settles a session whose holder is gone. If that was killed, the
// harness has lost its terminal for good, and is ended so that "stopped" is true.
func (ss *sessions) afterHolder(dir holder.Dir, last holder.Report) holder.Report {
	if last.Swept {
		return last
	}
	record, err := dir.Load()
	switch {
	case err == nil && (record.Swept || last.Session.ID == ""):
		last.Record = record
	case err != nil && !files.Missing(err) && last.Session.ID == "":
		last.Session = events.Session{State: events.StateStopped, Error: err.Error()}
	}
	if last.Swept || last.Session.ID == "" {
		return last
	}
	if err := proc.EndMarked(environ.SessionMark, last.Mark); err != nil {
		last.Session.Error = err.Error()
		return last
	}
	if last.Swept = true; last.Session.Running {
		last.Session.State, last.Session.Running, last.Session.EndedAt = events.StateStopped, false, time.Now().UTC()
		last.Session.Reason, last.Session.Error = "", "its terminal was lost, as in a reboot"
	}
	if err := dir.Save(last.Record); err != nil {
		ss.Log.Warn("cannot record the end of a session", zap.Error(err))
	}
	return last
}

// announce publishes what has not been yet. A file marks how far each kind of
// fact has got, so that one which happened while no daemon ran is published once.
func (ss *sessions) announce(ctx context.Context, dir holder.Dir, r holder.Record, adopted bool) {
	once := func(name string, fact events.Fact) {
		marker, count := dir.File("announced."+name), strings.TrimPrefix(strconv.Itoa(r.Changes), "0")
		if done, err := os.ReadFile(marker); r.Session.ID == "" || err == nil && string(done) == count {
			return
		}
		err := ss.Emit(ctx, service.Emission{ID: events.Key(r.Mark + name + count), Cause: r.Session.ID, Fact: fact, MayRepeat: adopted})
		if err == nil {
			err = os.WriteFile(marker, []byte(count), 0o600)
		}
		if err != nil {
			ss.Log.Warn("cannot announce a session's state", zap.String("home", r.Ref.Home), zap.Error(err))
		}
	}
	if r.Session.Running {
		once("started", events.SessionChanged{Ref: r.Ref, Session: r.Session})
		return
	}
	once("stopped", events.SessionChanged{Ref: r.Ref, Session: r.Session})
	once("exited", events.SessionExited{Ref: r.Ref, Session: r.Session})
}

func (ss *sessions) announceControl(ctx context.Context, r holder.Report) {
	fact := events.ControlChanged{Ref: r.Ref, Session: r.Session.ID, Controller: r.Controller}
	if err := ss.Emit(ctx, service.Emission{ID: events.NewID(), Cause: r.Session.ID, Fact: fact}); err != nil {
		ss.Log.Warn("cannot announce a session's controller", zap.String("home", r.Ref.Home), zap.Error(err))
	}
}

func (s *session) latest() holder.Report { return *s.report.Load() }

// watch returns the latest report, and a channel that the next one closes.
func (s *session) watch() (holder.Report, <-chan struct{}) {
	next := *s.reported.Load()
	return s.latest(), next
}

// state may be asked of a nil session.
func (s *session) state() events.Session {
	if s == nil {
		return events.Session{State: events.StateNotLaunched}
	}
	if state := s.latest().Session; state.State != "" {
		return state
	}
	select {
	case <-s.known:
	default:
		if s.asked.Load() {
			return events.Session{State: events.StateUnknown, Error: "its terminal holder has not answered"}
		}
	}
	return events.Session{State: events.StateNotLaunched}
}

func (s *session) stop(ctx context.Context) error {
	// A holder that cannot be written to is gone, which is what we wait for.
	if s.asked.CompareAndSwap(false, true) {
		_ = s.conn.Abandon()
	} else if s.conn != nil {
		_ = s.conn.Stop()
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	select {
	case <-s.swept:
	case <-s.gone:
	case failure := <-s.failures:
		return errors.New(failure)
	case <-ctx.Done():
		return errors.New("its terminal holder (`oats hold " + string(s.dir) + "`) does not answer")
	}
	if last := s.latest(); !last.Swept && last.Mark != "" {
		return proc.EndMarked(environ.SessionMark, last.Mark)
	}
	return nil
}
