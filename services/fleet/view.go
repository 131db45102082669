package fleet

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// viewLapse is how long a view's subjects are carried after its last message.
const viewLapse = 15 * time.Second

// views are the terminal views that pass through this host, in either direction.
type views struct {
	// viewers maps the link of each view of our sessions to the host that opened it.
	viewers sync.Map
	// torn holds the links that may have lost a message. Their pings find
	// nobody, so that the viewer attaches anew and gets the whole screen.
	torn sync.Map
}

func (v *views) tear(link string) {
	if _, already := v.torn.LoadOrStore(link, nil); !already {
		time.AfterFunc(time.Minute, func() { v.torn.Delete(link) })
	}
}

func (v *views) isTorn(link string) bool {
	_, torn := v.torn.Load(link)
	return torn
}

// openView carries to another host what the session says on a link.
func (m *member) openView(from, link string) error {
	host := m.local.Client.Host()
	if _, open := m.views.viewers.LoadOrStore(events.Token(link), from); open {
		return nil // The request was repeated.
	}
	lapse := time.NewTimer(viewLapse)
	active := func() { lapse.Reset(viewLapse) }
	output, outputErr := m.lend(from, host.ToViewer(link, "*"), active)
	pings, err := m.lend(from, host.PingViewer(link), active)
	go func() {
		select {
		case <-lapse.C:
		case <-m.life.Done():
		}
		m.views.viewers.Delete(events.Token(link))
		_, _ = output.Unsubscribe(), pings.Unsubscribe() // They fail only with the connection.
	}()
	return errors.Join(outputErr, err)
}

// lend subscribes on the local bus on behalf of another host's client.
func (m *member) lend(to, subject string, active func()) (*nats.Subscription, error) {
	return m.local.Client.Conn().Subscribe(subject, func(msg *nats.Msg) {
		active()
		class, rest := token(msg.Subject, 1), tail(msg.Subject, 3)
		m.carry(msg, to, callClient+"."+class+"."+rest, linkOf(class, rest))
	})
}

// linkOf returns the link of a view's subject, or "".
func linkOf(class, rest string) string {
	if class != "term" {
		return ""
	}
	return token(rest, 0)
}

// carryToSession takes what a local viewer says to another host's session.
func (m *member) carryToSession(msg *nats.Msg) {
	link := token(msg.Subject, 4)
	m.carry(msg, token(msg.Subject, 3), callSession+"."+link+"."+token(msg.Subject, 6), link)
}

// carry sends a local message on, and answers it if it is a request. Keys are never sent twice.
func (m *member) carry(msg *nats.Msg, to, topic, link string) {
	absent := &nats.Msg{Header: nats.Header{"Status": {"503"}}} // As the server says that nobody listens.
	if m.views.isTorn(link) {
		_ = msg.RespondMsg(absent) // It need not be a request.
		return
	}
	wait := m.call(to, topic, msg.Data, msg.Reply != "")
	go func() {
		data, err := wait(m.life)
		if err == nil {
			_ = msg.Respond(data)
			return
		} else if link != "" {
			m.views.tear(link)
		}
		_ = msg.RespondMsg(absent)
	}()
}

// passToSession lets a host speak only on the views that it was allowed to open.
func (m *member) passToSession(call *nats.Msg, from, link, topic string) {
	if viewer, _ := m.views.viewers.Load(link); viewer != from || events.Token(topic) != topic {
		m.reply(call, stateAbsent, nil)
		return
	}
	m.pass(call, "oats.term."+string(m.local.Client.Host())+"."+link+".in."+topic)
}

// passToClient reaches only a client that listens for that host.
func (m *member) passToClient(call *nats.Msg, from, class, rest string) {
	if class != "term" && class != "upload" || rest == "" || strings.ContainsAny(rest, "*>") || token(rest, 1) == "in" || m.views.isTorn(linkOf(class, rest)) {
		m.reply(call, stateAbsent, nil)
		return
	}
	m.pass(call, "oats."+class+"."+string(events.Peer(from))+"."+rest)
}

func (m *member) pass(call *nats.Msg, subject string) {
	bus := m.local.Client.Conn()
	if call.Header.Get(headerRequest) == "" {
		if bus.Publish(subject, call.Data) == nil {
			m.reply(call, "", nil)
		}
		return
	}
	m.work(call, func(ctx context.Context) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, viewLapse)
		defer cancel()
		reply, err := bus.RequestWithContext(ctx, subject, call.Data)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	})
}
