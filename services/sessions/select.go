package sessions

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// selected is an instance's session, as it was when it was chosen.
type selected struct {
	events.SessionRef
	Session events.Session `json:"session"`
}

func (s selected) execution() string { return events.Execution(s.Home, s.Session.ID) }

// choose finds the one session that a target selects. A reference never leads to a later execution.
func (ss *sessions) choose(ctx context.Context, t events.SessionTarget) (selected, error) {
	if t.Reference == "" {
		ref, err := client.Ask(ctx, ss.Client, events.FindSession, t.Target)
		if err != nil {
			return selected{}, err
		}
		return selected{ref, ss.stateOf(ctx, ref, foreignSessions{})}, nil
	}
	host, valid := events.ReferenceHost(t.Reference)
	if !valid || t.Instance+t.Home != "" {
		return selected{}, events.Errorf(events.CodeBadArgs, "%q is not a reference, or comes with a name or a home", t.Reference).
			WithRemedy("give only what `oats session ref` prints")
	} else if host != ss.Client.Host() {
		return selected{}, events.Errorf(events.CodeSessionUnavailable, "that session is on the host %s, and this is %s", host, ss.Client.Host()).
			WithRemedy("use the reference there")
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.all {
		if r := s.latest(); r.Session.Running && host.Reference(r.Ref, r.Session.ID) == t.Reference {
			return selected{events.SessionRef{Ref: r.Ref, Backend: r.Backend}, r.Session}, nil
		}
	}
	return selected{}, events.Errorf(events.CodeSessionGone, "the execution %s has ended", t.Reference).
		WithRemedy("`oats session ref INSTANCE` names the present one, if there is one")
}

// chooseRunning refuses a session that has no terminal of ours.
func (ss *sessions) chooseRunning(ctx context.Context, t events.SessionTarget) (selected, error) {
	s, err := ss.choose(ctx, t)
	switch {
	case err != nil:
		return s, err
	case s.Session.Running && s.Session.ID == "":
		return s, events.Errorf(events.CodeSessionUnavailable, "OATS for Node launched %s, and keeps its terminal", s.Instance).
			WithRemedy("reach it with tmux, or `oats session restart` it")
	case s.Session.State == events.StateUnknown && !s.Session.Running:
		return s, events.Errorf(events.CodeSessionUnavailable, "cannot reach the session of %s: %s", s.Instance, s.Session.Error).WithRemedy("try again")
	case !s.Session.Running:
		return s, events.Errorf(events.CodeSessionNotRunning, "the session of %s is %s", s.Instance, s.Session.State).WithDetails(s.Session).
			WithRemedy("`%s` launches it; `oats logs` shows its last screen", shell.Join("oats", "session", "start", s.Instance))
	}
	return s, nil
}

func (ss *sessions) describe(s selected, reply *holder.Reply) events.SessionInfo {
	info := events.SessionInfo{Ref: s.Ref, Backend: s.Backend, Session: s.Session}
	if reply != nil {
		info.Session = reply.Session
		if info.Queue = s.Session.Queue; info.Running {
			info.Reference, info.Terminal = ss.Client.Host().Reference(s.Ref, info.ID), &reply.Terminal
		}
	}
	info.Present = info.Running
	return info
}

func (ss *sessions) inspect(ctx context.Context, _ *service.Call, t events.SessionTarget) (events.SessionInfo, error) {
	s, err := ss.choose(ctx, t)
	if errors.Is(err, events.CodeUnknownInstance) && filepath.IsAbs(t.Home) && !files.Exists(t.Home) {
		// Whoever watches a home must be able to see its retire through.
		return events.SessionInfo{Ref: events.Ref{Instance: filepath.Base(t.Home), Home: t.Home}, Session: events.Session{State: events.StateStopped, Error: "its home is gone"}}, nil
	} else if err != nil || !s.Session.Running || s.Session.ID == "" {
		return ss.describe(s, nil), err
	}
	reply, err := holder.Inspect(ss.dirOf(s.Home), s.execution())
	if err != nil {
		// It ended just now, or its holder hangs.
		s, err = ss.choose(ctx, t)
		return ss.describe(s, nil), err
	}
	return ss.describe(s, &reply), nil
}

// signal takes a harness's word, or that of a program that speaks for it, on what it is doing.
func (ss *sessions) signal(ctx context.Context, call *service.Call, req events.SignalRequest) (events.SessionInfo, error) {
	states := []string{string(events.StateStarting), string(events.StateWorking), string(events.StateIdle), string(events.StateNeedsInput), string(events.StateError)}
	if !req.Clear && !slices.Contains(states, string(req.State)) {
		return events.SessionInfo{}, events.Errorf(events.CodeBadArgs, "a running session cannot be %q", req.State).WithRemedy("%s", suggest.OneOf(string(req.State), states))
	}
	s, err := ss.chooseRunning(ctx, req.SessionTarget)
	if call.About(s.Ref); err != nil {
		return events.SessionInfo{}, err
	}
	declaration := holder.Declaration{State: req.State, Reason: req.Reason}
	if req.Clear {
		declaration = holder.Declaration{}
	}
	reply, err := holder.Declare(ss.dirOf(s.Home), s.execution(), declaration)
	if err != nil {
		return events.SessionInfo{}, unavailable(err)
	}
	return ss.describe(s, &reply), nil
}

func unavailable(err error) error {
	if errors.Is(err, holder.ErrNoReply) {
		return events.Errorf(events.CodeSessionUnavailable, "%v", err).WithRemedy("try again")
	}
	return err
}

// inOrder makes the commands that select a session in the same way run one after another.
func inOrder(t events.SessionTarget) string { return t.Home + " " + t.Instance + " " + t.Reference }
