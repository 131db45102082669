package sessions

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

const (
	// window is how many messages a viewer may have that it has not shown. The rest waits in the holder.
	window = 8
	// silence is how long a viewer may leave a ping unanswered, as one does that is suspended or cut off.
	silence = 10 * time.Second
)

// view carries one viewer's frames between the bus and a holder, which decides what they may do.
type view struct {
	bus        *nats.Conn
	host       events.Host
	link, home string
	holder     *holder.Conn
	// unshown has an entry for each message that awaits its ack.
	unshown chan struct{}
	// left is closed when the viewer has gone; ended, when the holder has let go of it.
	left, ended chan struct{}
	leave       func()
}

func checkViewer(req events.AttachRequest) error {
	modes := []string{string(events.ViewControl), string(events.ViewObserve), string(events.ViewTake), string(events.ViewResume)}
	if v := req.Viewer; !slices.Contains(modes, string(v.Mode)) {
		return events.Errorf(events.CodeBadArgs, "there is no viewer mode %q", v.Mode).WithRemedy("%s", suggest.OneOf(string(v.Mode), modes))
	} else if req.Link == "" || v.ID == "" || v.Name == "" || len(v.Name) > 200 {
		return events.Errorf(events.CodeBadArgs, "a viewer needs a link, an id, and a name of at most 200 bytes").WithRemedy("docs/sessions.md lists the fields")
	}
	return nil
}

func (ss *sessions) attach(ctx context.Context, _ *service.Call, req events.AttachRequest) (events.Attached, error) {
	if err := checkViewer(req); err != nil {
		return events.Attached{}, err
	}
	s, err := ss.chooseRunning(ctx, req.SessionTarget)
	if err != nil {
		return events.Attached{}, err
	}
	if req.Viewer.Mode == events.ViewControl {
		ss.dropVanished(s.Home)
	}
	conn, history, err := holder.Watch(ss.dirOf(s.Home), s.execution(), req.Viewer)
	if err != nil {
		return events.Attached{}, unavailable(err)
	}
	v := &view{
		bus: ss.Client.Conn(), host: ss.Client.Host(), link: req.Link, home: s.Home, holder: conn,
		unshown: make(chan struct{}, window), left: make(chan struct{}), ended: make(chan struct{}),
	}
	v.leave = sync.OnceFunc(func() {
		close(v.left)
		_ = conn.WriteFrame(events.TopicLeave, nil) // If the holder is gone, so is the view.
	})
	sub, err := v.bus.Subscribe(v.host.FromViewer(v.link, "*"), v.hear)
	if err != nil {
		return events.Attached{}, errors.Join(err, conn.Close())
	}
	ss.views.Store(v, nil)
	go v.keepAlive()
	go func() {
		v.relay(history)
		ss.views.Delete(v)
		close(v.ended)
		_, _ = sub.Drain(), conn.Close()
	}()
	return events.Attached{Ref: s.Ref, Reference: v.host.Reference(s.Ref, s.Session.ID)}, nil
}

// relay returns when the holder ends the view.
func (v *view) relay(history []byte) {
	send := func(topic string, data []byte) {
		select {
		case v.unshown <- struct{}{}:
			if v.bus.Publish(v.host.ToViewer(v.link, topic), data) != nil {
				_ = v.holder.Close() // With a gap in its output, the viewer has to attach anew.
			}
		case <-v.left:
		}
	}
	for piece := range slices.Chunk(history, 256<<10) {
		send(events.TopicOutput, piece)
	}
	for {
		topic, data, err := v.holder.ReadFrame()
		if err != nil {
			return
		}
		send(topic, data)
	}
}

func (v *view) hear(m *nats.Msg) {
	switch topic := m.Subject[strings.LastIndexByte(m.Subject, '.')+1:]; topic {
	case events.TopicAck:
		select {
		case <-v.unshown:
		default:
		}
	case events.TopicLeave:
		v.end()
		_ = m.Respond(nil) // It need not be a request.
	default:
		_ = v.holder.WriteFrame(topic, m.Data) // If the holder is gone, relay sees it.
	}
}

// end returns once the viewer's control is given up.
func (v *view) end() {
	v.leave()
	select {
	case <-v.ended:
	case <-time.After(silence):
		_ = v.holder.Close()
	}
}

func (v *view) ping(limit time.Duration) error {
	_, err := v.bus.Request(v.host.PingViewer(v.link), nil, limit)
	return err
}

func (v *view) keepAlive() {
	for {
		select {
		case <-v.ended:
			return
		case <-time.After(events.PingInterval):
			if v.ping(silence) != nil {
				v.end()
				return
			}
		}
	}
}

// dropVanished ends the views whose client has left the bus, so that a
// conflict never names a controller that was killed a moment ago.
func (ss *sessions) dropVanished(home string) {
	var pings sync.WaitGroup
	for key := range ss.views.Range {
		if v, _ := key.(*view); v.home == home {
			pings.Go(func() {
				if errors.Is(v.ping(100*time.Millisecond), nats.ErrNoResponders) {
					v.end()
				}
			})
		}
	}
	pings.Wait()
}
