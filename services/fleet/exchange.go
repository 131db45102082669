package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/internal/hub"
	"oats.example/oats/pkg/events"
)

// A call and its reply each travel on a subject of their own sender. The call
// names no reply subject, so nobody can have a host answer to a third.
const (
	topicCall  = "call"
	topicReply = "reply"
	// headerCall is the id of a call. headerRequest is set if the call's own sender expects an answer.
	headerCall    = "Oats-Call"
	headerRequest = "Oats-Request"
	// headerState, on a reply, says that the answer is still to come, or that nobody is there to give it.
	headerState  = "Oats-State"
	stateWorking = "working"
	stateAbsent  = "absent"
)

// A host says at each pulse that it is at work on a call. After a silence the call counts as lost.
const (
	pulse   = time.Second
	silence = 8 * time.Second
)

// exchanges are the calls that await their replies, by addressee and id.
type exchanges struct{ open sync.Map }

type exchange struct {
	pulses  chan struct{}
	replies chan *nats.Msg
}

func (e *exchanges) hear(msg *nats.Msg) {
	found, _ := e.open.Load(token(msg.Subject, 1) + " " + token(msg.Subject, 4))
	x, open := found.(exchange)
	if !open || msg.Header.Get(hub.Mark) == "" {
		return
	} else if msg.Header.Get(headerState) == stateWorking {
		select {
		case x.pulses <- struct{}{}:
		default:
		}
		return
	}
	select {
	case x.replies <- msg:
	default:
	}
}

// call sends before it returns, so that calls keep their order. Its result
// must be called, and waits for the reply. [events.CodeHostOffline] means that
// nothing was sent.
func (m *member) call(to, topic string, data []byte, request bool) (wait func(context.Context) ([]byte, error)) {
	l, id := m.leaf.Load(), events.NewID()
	if !l.reaches(to) {
		return func(context.Context) ([]byte, error) { return nil, events.CodeHostOffline }
	}
	msg := marked(hub.Subject(m.Name, to, topicCall+"."+topic), data)
	if msg.Header.Set(headerCall, id); request {
		msg.Header.Set(headerRequest, "1")
	}
	x := exchange{pulses: make(chan struct{}, 1), replies: make(chan *nats.Msg, 1)}
	m.exchanges.open.Store(to+" "+id, x)
	err := l.conn.PublishMsg(msg)
	return func(ctx context.Context) ([]byte, error) {
		defer m.exchanges.open.Delete(to + " " + id)
		if err != nil {
			return nil, err
		}
		tick := time.NewTicker(100 * time.Millisecond)
		defer tick.Stop()
		for heard := time.Now(); ; {
			select {
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			case reply := <-x.replies:
				if reply.Header.Get(headerState) == stateAbsent {
					return nil, nats.ErrNoResponders
				}
				return reply.Data, nil
			case <-x.pulses:
				heard = time.Now()
			case <-tick.C:
				if len(x.replies)+len(x.pulses) == 0 && (time.Since(heard) > silence || !l.reaches(to)) {
					return nil, events.Errorf(events.CodeHostLost, "the link to %s was lost", to)
				}
			}
		}
	}
}

// reply answers a call. If that is lost, the caller finds out by the silence.
func (m *member) reply(call *nats.Msg, state string, data []byte) {
	msg := marked(hub.Subject(m.Name, token(call.Subject, 1), topicReply+"."+events.Token(call.Header.Get(headerCall))), data)
	msg.Header.Set(headerState, state)
	if l := m.leaf.Load(); l != nil {
		_ = l.conn.PublishMsg(msg)
	}
}

// work replies with the result of a task that takes its time. A task that fails has found nobody to ask.
func (m *member) work(call *nats.Msg, task func(context.Context) ([]byte, error)) {
	working, done := context.WithCancel(m.life)
	go func() {
		for sleep(working, pulse, nil) {
			m.reply(call, stateWorking, nil)
		}
	}()
	go func() {
		defer done()
		if data, err := task(working); m.life.Err() != nil {
			return
		} else if err != nil {
			m.reply(call, stateAbsent, nil)
		} else {
			m.reply(call, "", data)
		}
	}()
}

// The first tokens of a call's topic.
const (
	// callQuery is followed by the service and the name.
	callQuery = "query"
	// callSession is followed by a view's link and topic.
	callSession = "session"
	// callClient is followed by the subject, less "oats" and the host, on which a client of the called host listens.
	callClient = "client"
)

// hear takes the calls of other hosts, in order.
func (m *member) hear(call *nats.Msg) {
	from, rest := token(call.Subject, 1), tail(call.Subject, 5)
	if call.Header.Get(hub.Mark) == "" || events.CheckHostName(from) != nil {
		return
	}
	switch token(call.Subject, 4) {
	case callQuery:
		m.work(call, func(ctx context.Context) ([]byte, error) {
			return envelope(m.answer(ctx, from, events.Route{Service: token(rest, 0), Name: tail(rest, 1)}, call.Data)), nil
		})
	case callSession:
		m.passToSession(call, from, token(rest, 0), tail(rest, 1))
	case callClient:
		m.passToClient(call, from, token(rest, 0), tail(rest, 1))
	}
}
