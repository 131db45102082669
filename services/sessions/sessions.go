// Package sessions owns the harness processes: it starts each at most once,
// knows whether it lives, joins viewers to its terminal, and stops it with
// all its children. It also stores the files that are uploaded to a home.
//
// It handles the commands send, interrupt, input, signal and upload, the queries
// attach, inspect, messages and output, and the calls harnesses, prepare,
// keep-hooked, open, start, stop, list and env. It publishes oats.message.* and
// oats.session.state, control, compacted and exited. The requests of structured
// sessions are in structured.go, and those about harnesses in harnesses.go.
package sessions

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/turns"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

type sessions struct {
	*service.Service
	started time.Time
	opening turns.Turns
	// importing is held while a conversation gets its owner.
	importing sync.Mutex
	// views has each open *view as a key.
	views sync.Map

	mu sync.Mutex
	// all is keyed by directory, which is all that is known of a session with a damaged record.
	all      map[holder.Dir]*session
	outboxes map[holder.Dir]*outbox
}

// Register puts the sessions service's handlers on s, and adopts the sessions that are there.
func Register(ctx context.Context, s *service.Service) error {
	ss := &sessions{Service: s, started: time.Now(), all: map[holder.Dir]*session{}, outboxes: map[holder.Dir]*outbox{}}
	service.Answer(s, events.FindHarnesses, findHarnesses)
	service.Answer(s, events.PrepareLaunch, ss.prepare)
	service.Answer(s, events.OpenSession, ss.open)
	service.Answer(s, events.StartSession, ss.start)
	service.Answer(s, events.StopSession, ss.stop)
	service.Answer(s, events.ListSessions, ss.list)
	service.Answer(s, events.SessionEnv, ss.env)
	service.Answer(s, events.ReadOutput, ss.output)
	service.Answer(s, events.KeepHooked, ss.keepHooked)
	service.Answer(s, events.InspectSession, ss.inspect)
	service.Answer(s, events.AttachSession, ss.attach)
	service.Handle(s, events.SessionInput, service.Handler[events.InputRequest, events.InputResult]{
		Run: ss.input, Recover: ss.recoverInput, Key: func(req events.InputRequest) string { return inOrder(req.SessionTarget) },
	})
	service.Handle(s, events.SessionSignal, service.Handler[events.SignalRequest, events.SessionInfo]{
		Run: ss.signal, Key: func(req events.SignalRequest) string { return "signal " + inOrder(req.SessionTarget) },
	})
	service.Handle(s, events.Send, service.Handler[events.SendRequest, events.AgentMessage]{
		Run: ss.send, Key: func(req events.SendRequest) string {
			return "send " + inOrder(events.SessionTarget{Target: req.Target})
		},
	})
	service.Handle(s, events.Interrupt, service.Handler[events.SessionTarget, events.InterruptResult]{Run: ss.interrupt})
	service.Answer(s, events.ListMessages, ss.messages)
	service.Handle(s, events.Upload, service.Handler[events.UploadRequest, events.UploadResult]{Run: ss.upload, Recover: ss.recoverUpload})
	ss.registerStructured()
	ss.registerHarnesses()
	s.KeepAwake = ss.inUse
	return ss.adopt(context.WithoutCancel(ctx))
}

// adopt gives all holders one deadline. One that misses it shows as unknown until it answers.
func (ss *sessions) adopt(ctx context.Context) error {
	if err := os.MkdirAll(ss.Dir.Sessions(), 0o700); err != nil {
		return err
	}
	names, err := files.Subdirs(ss.Dir.Sessions())
	for _, name := range names {
		dir := holder.Dir(filepath.Join(ss.Dir.Sessions(), name))
		conn, _ := holder.Follow(dir) // Without a holder, the record tells.
		s := ss.follow(ctx, dir, conn, true)
		ss.mu.Lock()
		ss.all[dir] = s
		ss.mu.Unlock()
		if files.IsDir(dir.File(outboxDir)) {
			ss.openOutbox(ctx, dir)
		}
	}
	deadline, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for dir, s := range ss.all {
		select {
		case <-s.known:
		case <-deadline.Done():
			ss.Log.Warn("a terminal holder does not answer", zap.String("dir", string(dir)))
		}
	}
	return err
}

func (ss *sessions) dirOf(home string) holder.Dir {
	return holder.Dir(filepath.Join(ss.Dir.Sessions(), events.Key(home)))
}

// find returns a home's session, or nil.
func (ss *sessions) find(home string) *session {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.all[ss.dirOf(home)]
}

// inUse reports whether any session runs, or any message waits.
func (ss *sessions) inUse() bool {
	ss.mu.Lock()
	all, outboxes := slices.Collect(maps.Values(ss.all)), slices.Collect(maps.Values(ss.outboxes))
	ss.mu.Unlock()
	return slices.ContainsFunc(all, func(s *session) bool { return s.state().Running }) ||
		slices.ContainsFunc(outboxes, func(box *outbox) bool { return len(box.pending()) > 0 })
}

func (ss *sessions) list(ctx context.Context, _ *service.Call, refs []events.SessionRef) ([]events.Session, error) {
	states := make([]events.Session, len(refs))
	foreign := foreignSessions{}
	for i, ref := range refs {
		states[i] = ss.stateOf(ctx, ref, foreign)
	}
	return states, nil
}

func (ss *sessions) stateOf(ctx context.Context, ref events.SessionRef, foreign foreignSessions) (state events.Session) {
	queue := ss.queue(ref.Home)
	if s := ss.find(ref.Home); ref.Foreign == nil || s != nil && s.state().State != events.StateNotLaunched {
		state = s.state()
	} else {
		state = foreign.state(ctx, ref)
	}
	state.Queue = queue
	return state
}

func (ss *sessions) env(_ context.Context, _ *service.Call, ref events.Ref) ([]string, error) {
	return ss.envOf(ref.Home), nil
}

// envOf returns nil unless a holder has told this daemon of a home's session.
func (ss *sessions) envOf(home string) []string {
	if s := ss.find(home); s != nil {
		return s.latest().Env
	}
	return nil
}

func (ss *sessions) output(_ context.Context, _ *service.Call, req events.OutputRequest) (out events.Output, err error) {
	dir := ss.dirOf(req.Home)
	if req.Wait {
		holder.AwaitOutput(dir, req.Offset, 5*time.Second)
	}
	// The state is read first, so that an answer that says "stopped" has all the output.
	out.Session = ss.find(req.Home).state()
	out.Data, out.Next, err = dir.ReadOutput(req.Offset)
	return out, err
}

// stop returns once no process of the session is left and, if it is to be forgotten, its exit has been published.
func (ss *sessions) stop(ctx context.Context, _ *service.Call, req events.StopRequest) (events.Session, error) {
	s := ss.find(req.Home)
	var err error
	foreign := req.Foreign != nil && s.state().State == events.StateNotLaunched
	if s != nil {
		err = s.stop(ctx)
	}
	if err == nil && foreign {
		err = foreignSessions{}.stop(ctx, req.SessionRef)
	}
	if err != nil {
		return s.state(), events.Errorf(events.CodeQuiesceFailed, "cannot stop the session of %s: %v", req.Instance, err).
			WithRemedy("end it yourself, then try again; `oats retire --force` goes on without")
	}
	if !req.Forget {
		return s.state(), nil
	}
	if s != nil {
		<-s.gone
	}
	defer ss.opening.Lock(req.Home)()
	ss.closeOutbox(ctx, ss.dirOf(req.Home))
	ss.mu.Lock()
	delete(ss.all, ss.dirOf(req.Home))
	ss.mu.Unlock()
	return s.state(), files.RemoveTree(string(ss.dirOf(req.Home)))
}
