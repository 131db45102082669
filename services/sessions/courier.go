package sessions

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

const (
	// starvation is how long a message waits for the end of a turn before it steers that.
	starvation = time.Minute
	// confirmation is how long an agent with nothing else to do has to take a message in.
	confirmation = 30 * time.Second
	// never is the pause of a courier that only a change can help.
	never = time.Duration(1<<63 - 1)
)

// courier delivers one outbox, a message at a time. It acts only on a new
// message, a report of the holder, or one of the two limits above.
//
// The holder remembers each message that it was offered, so after a crash of
// the daemon it is simply asked again. If that execution is gone, and did not
// report the message as taken, nobody can know: it is unconfirmed.
type courier struct {
	*sessions
	box *outbox
	// idleSince is when the agent was first seen at rest with a submitted message.
	idleSince time.Time
}

func (c *courier) run(ctx context.Context) {
	defer close(c.box.left)
	for ctx.Err() == nil {
		pause, err := c.step(ctx)
		if err != nil && ctx.Err() == nil {
			c.Log.Warn("cannot deliver a message now", zap.String("outbox", c.box.dir), zap.Error(err))
			pause = time.Second
		}
		select {
		case <-ctx.Done():
		case <-c.box.wake:
		case <-time.After(pause):
		}
	}
}

// step takes the oldest message as far as it can go, and returns when to look again.
func (c *courier) step(ctx context.Context) (time.Duration, error) {
	pending := c.box.pending()
	if len(pending) == 0 {
		return never, nil
	}
	m, s := pending[0], c.find(pending[0].Home)
	var report holder.Report
	if s != nil {
		if report = s.latest(); report.Session.ID == "" && s.state().State == events.StateUnknown {
			return never, nil // Its holder has yet to answer.
		}
	}
	switch offered := m.Execution != "" && m.Execution == report.Execution(); {
	case offered && slices.Contains(report.Taken, m.ID):
		return 0, c.taken(ctx, m)
	case offered && slices.Contains(report.Lost, m.ID):
		return 0, c.finish(ctx, m, events.MessageUnconfirmed, "the harness failed or refused before it confirmed the message; `oats timeline` says why")
	case m.Execution != "" && (!offered || !report.Session.Running):
		return 0, c.finish(ctx, m, events.MessageUnconfirmed, "the session ended before it confirmed the message")
	case m.Status == events.MessageSubmitted:
		return c.awaitTaken(ctx, m, report)
	case !report.Session.Running:
		return never, c.hold(ctx, m, "the session is not running; `"+shell.Join("oats", "session", "start", m.Instance)+"` starts it")
	case report.Hold != "" && !offered:
		return never, c.hold(ctx, m, report.Hold)
	}
	patience := time.Until(m.QueuedAt.Add(starvation))
	steer := patience <= 0 || slices.ContainsFunc(pending, func(m message) bool { return m.Now })
	if report.Busy && !steer && m.Execution == "" {
		return patience, c.hold(ctx, m, holder.Busy)
	}
	return c.offer(ctx, m, report, steer)
}

func (c *courier) offer(ctx context.Context, m message, report holder.Report, steer bool) (time.Duration, error) {
	repeat := m.Execution != ""
	m.Execution, c.idleSince = report.Execution(), time.Time{}
	if err := c.box.put(m); err != nil {
		return 0, err
	}
	c.boundary("before submit")
	reply, err := holder.Deliver(c.dirOf(m.Home), m.Execution, holder.Message{ID: m.ID, Text: m.Text, Steer: steer})
	c.boundary("after submit")
	switch {
	case errors.Is(err, holder.ErrNoReply):
		return 0, err
	case errors.Is(err, events.CodeUnconfirmed):
		return 0, c.finish(ctx, m, events.MessageUnconfirmed, err.Error())
	case errors.Is(err, events.CodeInputFailed):
		return 0, c.finish(ctx, m, events.MessageDropped, events.Classify(err, "").Explain())
	case err != nil && repeat:
		return 0, err // A holder that is gone cannot say what came of the first offer.
	case err != nil || reply.Held != "":
		// Nothing was typed. The report that says why is on its way.
		m.Execution = ""
		return time.Second, c.box.put(m)
	case !reply.Confirms:
		return 0, c.finish(ctx, m, events.MessageSubmitted, "its harness does not report what it takes in")
	}
	m.Status, m.Reason = events.MessageSubmitted, ""
	return 0, c.record(ctx, m)
}

func (c *courier) boundary(name string) {
	if c.AtBoundary != nil {
		c.AtBoundary(events.Send.Name, name)
	}
}

func (c *courier) awaitTaken(ctx context.Context, m message, report holder.Report) (time.Duration, error) {
	if report.Busy || report.Session.State == events.StateNeedsInput && report.Hold != "" {
		c.idleSince = time.Time{}
		return never, nil
	} else if c.idleSince.IsZero() {
		c.idleSince = time.Now()
	}
	if left := confirmation - time.Since(c.idleSince); left > 0 {
		return left, nil
	}
	return 0, c.finish(ctx, m, events.MessageUnconfirmed, "the harness got it, and has not said that it took it in")
}

// taken also announces a submission that a crash kept quiet.
func (c *courier) taken(ctx context.Context, m message) error {
	if m.Status != events.MessageSubmitted {
		m.Status, m.Reason = events.MessageSubmitted, ""
		return c.record(ctx, m)
	}
	return c.finish(ctx, m, events.MessageTaken, "")
}

func (c *courier) hold(ctx context.Context, m message, reason string) error {
	if m.Reason == reason {
		return nil
	}
	m.Status, m.Reason = events.MessageHeld, reason
	return c.record(ctx, m)
}

func (c *courier) finish(ctx context.Context, m message, status events.MessageStatus, reason string) error {
	m.Status, m.Reason, m.Final = status, reason, true
	return c.record(ctx, m)
}

// record announces a state and then stores it, so that a crash loses no event.
func (c *courier) record(ctx context.Context, m message) error {
	c.box.settling.Lock()
	defer c.box.settling.Unlock()
	if err := c.announceMessage(ctx, m.AgentMessage); err != nil {
		return err
	}
	return c.box.put(m)
}

func (ss *sessions) announceMessage(ctx context.Context, m events.AgentMessage) error {
	id := events.Key(m.ID + m.Home + string(m.Status) + m.Reason)
	return ss.Emit(ctx, service.Emission{ID: id, Cause: m.ID, Fact: m, MayRepeat: m.QueuedAt.Before(ss.started)})
}
