package sessions

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// send needs no journal: a message is stored under the command's id, once.
func (ss *sessions) send(ctx context.Context, call *service.Call, req events.SendRequest) (events.AgentMessage, error) {
	text, err := literal(req.Text)
	if err != nil {
		return events.AgentMessage{}, err
	}
	s, err := ss.choose(ctx, events.SessionTarget{Target: req.Target})
	if call.About(s.Ref); err != nil {
		return events.AgentMessage{}, err
	}
	caller := call.CallerEnv(ctx)
	from := caller.Get("OATS_INSTANCE_HOME")
	m := events.AgentMessage{Ref: s.Ref, ID: call.ID, From: from, Summary: summarize(text, slices.Concat(caller, ss.envOf(from), ss.envOf(s.Home)))}
	// A retire marks the instance first and drops its outbox under this lock, so none is left behind.
	defer ss.opening.Lock(s.Home)()
	if now, err := client.Ask(ctx, ss.Client, events.FindSession, events.Target{Place: req.Place, Home: s.Home}); err != nil {
		return events.AgentMessage{}, err
	} else if now.Retiring {
		return events.AgentMessage{}, events.Errorf(events.CodeInstanceRetiring, "%s is retired, or on its way there", s.Instance).WithRemedy("send it to another")
	}
	return ss.post(ctx, message{AgentMessage: m, Text: text, Now: req.Now})
}

// summarize returns what events show of a message: the start of its first line, without the secrets of env.
func summarize(text string, env []string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(timeline.Secrets(env).Text(text)), "\n")
	return fmt.Sprintf("%.80s", line)
}

// post is called with the home's lock.
func (ss *sessions) post(ctx context.Context, m message) (events.AgentMessage, error) {
	box := ss.outboxOf(ss.dirOf(m.Home))
	if box == nil {
		box = ss.openOutbox(ctx, ss.dirOf(m.Home))
	}
	return box.add(m, func(m events.AgentMessage) error { return ss.announceMessage(ctx, m) })
}

// outboxOf returns nil if nothing has been sent to the session.
func (ss *sessions) outboxOf(dir holder.Dir) *outbox {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.outboxes[dir]
}

func (ss *sessions) openOutbox(ctx context.Context, dir holder.Dir) *outbox {
	box := &outbox{dir: dir.File(outboxDir), wake: make(chan struct{}, 1), left: make(chan struct{})}
	if err := box.load(); err != nil && !files.Missing(err) {
		ss.Log.Error("cannot read all queued messages", zap.Error(err))
	}
	ctx, box.dismiss = context.WithCancel(context.WithoutCancel(ctx))
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.outboxes[dir] = box
	go (&courier{sessions: ss, box: box}).run(ctx)
	return box
}

// closeOutbox says of each message that is left how it ends. It is called with the home's lock.
func (ss *sessions) closeOutbox(ctx context.Context, dir holder.Dir) {
	box := ss.outboxOf(dir)
	if box == nil {
		return
	}
	box.dismiss()
	<-box.left
	c := &courier{sessions: ss, box: box}
	for pending := box.pending(); len(pending) > 0; pending = box.pending() {
		var err error
		if pending[0].Execution != "" {
			_, err = c.step(ctx)
		} else {
			err = c.finish(ctx, pending[0], events.MessageDropped, "the instance was retired")
		}
		if err != nil || ss.find(pending[0].Home).state().State == events.StateUnknown {
			ss.Log.Warn("cannot announce the end of queued messages", zap.Error(err))
			break
		}
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.outboxes, dir)
}

// queue describes the messages that wait for an agent. It must be read before
// the state that goes with it, since a message leaves once the agent is working.
func (ss *sessions) queue(home string) events.Queue {
	pending := ss.outboxOf(ss.dirOf(home)).pending()
	if len(pending) == 0 {
		return events.Queue{}
	}
	return events.Queue{Queued: len(pending), Held: pending[0].Reason}
}

func (ss *sessions) messages(ctx context.Context, _ *service.Call, t events.Target) (events.MessageList, error) {
	ref, err := client.Ask(ctx, ss.Client, events.FindSession, t)
	return ss.outboxOf(ss.dirOf(ref.Home)).list(), err
}

// interrupt needs no journal: the holder knows the command's id.
func (ss *sessions) interrupt(ctx context.Context, call *service.Call, t events.SessionTarget) (events.InterruptResult, error) {
	s, err := ss.chooseRunning(ctx, t)
	if call.About(s.Ref); err != nil {
		return events.InterruptResult{}, err
	}
	reply, err := holder.Interrupt(ss.dirOf(s.Home), s.execution(), call.ID)
	if err != nil {
		return events.InterruptResult{}, unavailable(err)
	}
	return events.InterruptResult{SessionInfo: ss.describe(s, &reply), Interrupted: reply.Held == ""}, nil
}

// announceCompactions publishes those that the holder has noted, and has their hooks run.
func (ss *sessions) announceCompactions(ctx context.Context, dir holder.Dir, r holder.Record) {
	for _, file := range dir.Compactions() {
		id := events.Key(r.Mark + strings.TrimSuffix(filepath.Base(file), ".json"))
		fact, err := stored.Load[events.Compacted](file)
		if err == nil {
			err = errors.Join(
				ss.Emit(ctx, service.Emission{ID: id, Cause: r.Session.ID, Fact: fact, MayRepeat: true}),
				ss.Client.Send(ctx, events.Route(events.AfterCompaction), fact, client.WithID(id[:16]), client.CausedBy(id)))
		}
		if err == nil {
			err = files.Remove(file)
		}
		if err != nil {
			ss.Log.Warn("cannot announce a compaction", zap.String("home", r.Ref.Home), zap.Error(err))
		}
	}
}
