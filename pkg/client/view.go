package client

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// Display shows a session. [View.Run] calls its methods one at a time, and a
// slow one holds up nobody else.
type Display interface {
	// Connected comes first, and again after each reconnection. The output
	// that follows expects a terminal in its default modes.
	Connected(events.Attached)
	Output([]byte) error
	Status(events.ViewStatus)
}

// View is one viewer of one execution of a session.
type View struct {
	client *Client
	keys   chan []byte
	// resized and repaint hold one wish each.
	resized, repaint chan struct{}

	mu  sync.Mutex
	req events.AttachRequest
}

// NewView prepares a view. The viewer gets a new id.
func (c *Client) NewView(target events.SessionTarget, viewer events.Viewer) *View {
	viewer.ID = events.NewID()
	return &View{
		client: c, req: events.AttachRequest{SessionTarget: target, Viewer: viewer},
		keys: make(chan []byte, 1024), resized: make(chan struct{}, 1), repaint: make(chan struct{}, 1),
	}
}

// Type sends keys, which the caller must not change afterwards. They wait while
// the view reconnects, and are never sent twice. It reports false if too many wait.
func (v *View) Type(keys []byte) bool { return offer(v.keys, keys) }

// Resize reports the viewer's size. The session takes it if the viewer has control.
func (v *View) Resize(size events.Size) {
	v.edit(func(req *events.AttachRequest) { req.Viewer.Size = size })
	offer(v.resized, struct{}{})
}

// Repaint asks for the whole screen again.
func (v *View) Repaint() { offer(v.repaint, struct{}{}) }

func offer[T any](to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}

func (v *View) edit(change func(*events.AttachRequest)) events.AttachRequest {
	v.mu.Lock()
	defer v.mu.Unlock()
	change(&v.req)
	return v.req
}

// missedPings is how many pings may fail to come before a view reconnects.
const missedPings = 5

var errDropped = errors.New("the service has dropped the view")

// Run shows the session until its harness exits, and returns how that ended.
// When ctx ends it gives up control, and returns nil. It reconnects by itself,
// to the same execution, and starts a daemon if need be.
func (v *View) Run(ctx context.Context, d Display) (ended *events.Session, err error) {
	for err = errDropped; errors.Is(err, errDropped); {
		err = v.client.call(ctx, func(connected context.Context) (err error) {
			ended, err = v.link(ctx, connected, d)
			return err
		})
	}
	if ctx.Err() != nil {
		err = nil
	}
	return ended, err
}

// link is the view for as long as one connection lasts.
func (v *View) link(ctx, connected context.Context, d Display) (_ *events.Session, err error) {
	conn, host := v.client.conn, v.client.host
	req := v.edit(func(req *events.AttachRequest) { req.Link = events.NewID() })
	incoming, pinged := make(chan *nats.Msg, 64), make(chan struct{}, 1)
	out, err := conn.ChanSubscribe(host.ToViewer(req.Link, "*"), incoming)
	if err != nil {
		return nil, err
	}
	defer out.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	pings, err := conn.Subscribe(host.PingViewer(req.Link), func(m *nats.Msg) { _, _ = m.Respond(nil), offer(pinged, struct{}{}) })
	if err != nil {
		return nil, err
	}
	defer pings.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	attached, err := Ask(connected, v.client, events.AttachSession, req)
	if err != nil {
		return nil, err
	}
	v.edit(func(req *events.AttachRequest) {
		req.SessionTarget, req.Viewer.History = events.SessionTarget{Reference: attached.Reference}, false
	})
	speaking, hush := context.WithCancel(connected)
	var speaker sync.WaitGroup
	speaker.Go(func() { v.speak(speaking, req.Link) })
	defer func() {
		hush()
		speaker.Wait()
		// A viewer that is about to reconnect keeps its hold.
		if ctx.Err() != nil || connected.Err() == nil && !errors.Is(err, errDropped) {
			for len(v.keys) > 0 && ctx.Err() != nil {
				_ = conn.Publish(host.FromViewer(req.Link, events.TopicKeys), <-v.keys)
			}
			_, _ = conn.Request(host.FromViewer(req.Link, events.TopicLeave), nil, 3*time.Second) // Otherwise the hold lapses.
		}
	}()
	d.Connected(attached)
	return v.show(connected, req.Link, incoming, pinged, d)
}

func (v *View) show(ctx context.Context, link string, incoming <-chan *nats.Msg, pinged <-chan struct{}, d Display) (*events.Session, error) {
	host := v.client.host
	silence := time.NewTimer(missedPings * events.PingInterval)
	defer silence.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-silence.C:
			silence.Reset(missedPings * events.PingInterval)
			select {
			case <-pinged:
			default:
				if len(incoming) == 0 {
					return nil, errDropped
				}
			}
		case m := <-incoming:
			var status events.ViewStatus
			if m.Subject == host.ToViewer(link, events.TopicOutput) {
				if err := d.Output(m.Data); err != nil {
					return nil, err
				}
			} else if err := json.Unmarshal(m.Data, &status); err != nil || status.Ended != nil {
				return status.Ended, err
			} else {
				// A viewer that has lost control never takes it back by reconnecting.
				mode := map[bool]events.ViewMode{true: events.ViewResume, false: events.ViewObserve}[status.InControl]
				v.edit(func(req *events.AttachRequest) { req.Viewer.Mode = mode })
				d.Status(status)
			}
			_ = v.client.conn.Publish(host.FromViewer(link, events.TopicAck), nil) // A lost connection ends ctx.
		}
	}
}

// speak runs beside show, so that keys never wait for output.
func (v *View) speak(ctx context.Context, link string) {
	for err := error(nil); err == nil; {
		var topic string
		var data []byte
		select {
		case <-ctx.Done():
			return
		case data = <-v.keys:
			topic = events.TopicKeys
		case <-v.repaint:
			topic = events.TopicRepaint
		case <-v.resized:
			topic = events.TopicSize
			data, _ = json.Marshal(v.edit(func(*events.AttachRequest) {}).Viewer.Size) // Numbers always encode.
		}
		err = v.client.conn.Publish(v.client.host.FromViewer(link, topic), data)
	}
}
