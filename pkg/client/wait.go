package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// StateRetired is what [Client.AwaitState] calls the state of an instance that is gone.
const StateRetired events.SessionState = "retired"

// Awaitable names the states that [ParseStates] takes.
func Awaitable() []string {
	return []string{"idle", "needs-input", "error", "working", "stopped", "retired"}
}

// ParseStates reads the states to wait for, as a person or an agent has named them.
func ParseStates(names []string) (states []events.SessionState, err error) {
	for _, name := range names {
		if !slices.Contains(Awaitable(), name) {
			return nil, events.Errorf(events.CodeBadArgs, "there is no waiting for %q", name).WithRemedy("%s", suggest.OneOf(name, Awaitable()))
		}
		states = append(states, events.SessionState(name))
	}
	return states, nil
}

type waitLimit struct{}

// WaitAtMost limits [Client.AwaitState] and [Client.AwaitMessage], which then
// fail with E_TIMEOUT. Unlike a deadline, it always leaves time for one look.
func WaitAtMost(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, waitLimit{}, limit)
}

func withLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if limit, set := ctx.Value(waitLimit{}).(time.Duration); set {
		return context.WithTimeout(ctx, limit)
	}
	return context.WithCancel(ctx)
}

// errReached ends a reading of events.
type errReached struct{}

func (errReached) Error() string { return "reached" }

// follow visits events until that is done. The end of ctx is an interruption, and that of limited, which [withLimit] made of it, a timeout.
func (c *Client) follow(ctx, limited context.Context, f Filter, visit func(events.Message) (done bool, err error)) error {
	f.Follow = true
	var outcome error
	err := c.Events(limited, f, func(m events.Message) error {
		var done bool
		if done, outcome = visit(m); done || outcome != nil {
			return errReached{}
		}
		return nil
	})
	switch {
	case errors.Is(err, errReached{}):
		return outcome
	case ctx.Err() != nil:
		return events.Errorf(events.CodeInterrupted, "stopped waiting")
	case limited.Err() != nil:
		return events.CodeTimeout
	}
	return err
}

// AwaitMessage returns when a message has been taken in, and fails once it is
// clear that this will never be known. It shows progress each state on the way.
func (c *Client) AwaitMessage(ctx context.Context, m events.AgentMessage, progress func(events.AgentMessage)) (events.AgentMessage, error) {
	limited, cancel := withLimit(ctx)
	defer cancel()
	err := c.follow(ctx, limited, Filter{Since: m.QueuedAt.Add(-time.Second), Instance: m.Instance, Type: events.TypeMessage}, func(e events.Message) (bool, error) {
		if now, err := events.Data[events.AgentMessage](e); err == nil && now.ID == m.ID {
			m = now
			progress(m)
		}
		return m.Final, nil
	})
	switch {
	case errors.Is(err, events.CodeTimeout):
		err = events.Errorf(events.CodeTimeout, "the time is up, and the message is %s", strings.TrimSuffix(string(m.Status)+": "+m.Reason, ": ")).
			WithRemedy("it is still on its way, so do not send it again; `oats messages` shows how it ends").WithDetails(m)
	case err != nil || m.Status == events.MessageTaken:
	case m.Status == events.MessageDropped:
		err = events.Errorf(events.CodeMessageDropped, "%s did not get the message: %s", m.Instance, m.Reason).WithRemedy("send it again, or to another").WithDetails(m)
	default:
		err = events.Errorf(events.CodeUnconfirmed, "it is not known whether %s took the message in: %s", m.Instance, m.Reason).
			WithRemedy("look with `oats logs` before you send it again").WithDetails(m)
	}
	return m, err
}

// AwaitState returns when an instance is in one of the states, and fails when it
// stops for good or is retired instead. An agent with a message on its way is not idle.
func (c *Client) AwaitState(ctx context.Context, t events.SessionTarget, states ...events.SessionState) (events.SessionInfo, error) {
	after, err := c.LastEvent(ctx)
	if err != nil {
		return events.SessionInfo{}, err
	}
	info, err := Ask(ctx, c, events.InspectSession, t)
	if errors.Is(err, events.CodeUnknownInstance) && slices.Contains(states, StateRetired) {
		return c.retiredEarlier(ctx, t.Target, err)
	}
	if err != nil {
		return info, err
	}
	t = events.SessionTarget{Target: events.Target{Place: t.Place, Home: info.Home}}
	limited, cancel := withLimit(ctx)
	defer cancel()
	judge := func() (bool, error) {
		if done, err := arrived(info, states); err == nil || info.State == StateRetired {
			return done, err
		}
		// The stop may be the first half of a restart.
		if _, err := Ask(limited, c, events.Settled, t.Target); err != nil && limited.Err() != nil && info.Requested {
			return false, nil // It is the end of the time that is reported.
		} else if now, err := Ask(ctx, c, events.InspectSession, t); err == nil {
			info = now
		}
		return arrived(info, states)
	}
	if done, err := judge(); done {
		return info, err
	}
	err = c.follow(ctx, limited, Filter{After: after, Instance: info.Instance}, func(m events.Message) (bool, error) {
		// An event tells of a state that may have passed already. Only idleness has to be looked at again.
		switch e, _ := events.Data[events.SessionChanged](m); {
		case e.Home != info.Home:
			return false, nil
		case m.Type() == events.TypeRetired:
			info = events.SessionInfo{Ref: info.Ref, Backend: info.Backend, Session: events.Session{State: StateRetired}}
		case m.Type() == events.TypeSessionState && e.State != events.StateIdle:
			info.Session, info.Present, info.Terminal = e.Session, e.Running, nil
		case m.Type() == events.TypeSessionState, strings.HasPrefix(m.Type(), events.TypeMessage):
			if now, err := Ask(ctx, c, events.InspectSession, t); err == nil { // If it is gone, an event will say so.
				info = now
			}
		}
		return judge()
	})
	if errors.Is(err, events.CodeTimeout) {
		why := info.Reason
		if info.State == events.StateIdle && info.Queued > 0 {
			why = cmp.Or(info.Held, "a message is on its way")
		}
		err = events.Errorf(events.CodeTimeout, "the time is up, and %s is %s", info.Instance, strings.TrimSuffix(string(info.State)+": "+why, ": ")).
			WithRemedy("`oats logs` shows its terminal").WithDetails(info)
	}
	return info, err
}

func arrived(info events.SessionInfo, states []events.SessionState) (done bool, err error) {
	ended := info.State == events.StateStopped || info.State == events.StateNotLaunched
	switch {
	case slices.Contains(states, info.State):
		return info.State != events.StateIdle || info.Queued == 0, nil
	case (ended || info.State == StateRetired) && slices.Contains(states, events.StateStopped):
		return true, nil
	case info.State == StateRetired, ended && !slices.Contains(states, StateRetired):
		return true, events.Errorf(events.CodeSessionNotRunning, "%s is %s, so the wait would never end", info.Instance, info.State).
			WithRemedy("`oats events --instance %s` shows what happened", info.Instance).WithDetails(info)
	}
	return false, nil
}

// retiredEarlier tells an instance that is gone from a name that never was.
func (c *Client) retiredEarlier(ctx context.Context, t events.Target, unknown error) (events.SessionInfo, error) {
	info := events.SessionInfo{Session: events.Session{State: StateRetired}}
	err := c.Events(ctx, Filter{Instance: t.Instance, Type: "instance"}, func(m events.Message) error {
		if ref, _ := events.Data[events.Ref](m); ref.Instance != "" && (t.Home == "" || t.Home == ref.Home) {
			info.Ref = ref
		}
		return nil
	})
	if err == nil && info.Home == "" {
		err = unknown
	}
	return info, err
}
