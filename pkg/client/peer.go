package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// peerPatience is how long a call that was cut off tries to reach its host again.
// It gives up sooner if that happens maxBreaks times.
const (
	peerPatience = 30 * time.Second
	maxBreaks    = 10
)

// On returns a client for another host of the fleet, which c's daemon reaches
// through the hub. It offers no environment, makes no private call, and lasts
// as long as c. A call for a host that is offline fails at once.
func (c *Client) On(name string) *Client {
	c = c.home()
	return &Client{conn: c.conn, js: c.js, host: events.Peer(events.Token(name)), via: c}
}

// Queueing returns a client of [Client.On] whose commands wait this long for a
// host that is offline. Such a command ends in the error [events.CodeQueued].
func (c *Client) Queueing(limit time.Duration) *Client {
	return &Client{conn: c.conn, js: c.js, host: c.host, via: c.via, queue: limit}
}

// home is the client that owns the connection.
func (c *Client) home() *Client {
	if c.via != nil {
		return c.via
	}
	return c
}

func (c *Client) peerName() string {
	name, _ := c.host.PeerName()
	return name
}

func cutOff(err error) bool {
	return errors.Is(err, events.CodeHostOffline) || errors.Is(err, events.CodeHostLost)
}

// askPeer repeats a request that may have arrived, until it is answered. So it
// never says that nothing was sent when something was.
func (c *Client) askPeer(ctx context.Context, r *request) (answer events.Message, err error) {
	if r.route.Private {
		return answer, events.Errorf(events.CodeHostRefused, "only a program on %s itself may ask for %q", c.peerName(), r.route.Name).WithRemedy("run it there")
	}
	// A viewer that comes back outlasts a short break too.
	sent := r.route.Name == events.AttachSession.Name && c.answered.Load()
	for lost, breaks := time.Now(), 0; ; {
		tries := 0
		try := func(ctx context.Context) (err error) {
			if tries++; tries > 1 && r.route.Once {
				return events.CodeHostLost
			} else if answer, err = c.ask(ctx, r); err == nil && answer.Type() == events.TypeError {
				err = decodeError(answer)
			}
			return err
		}
		if err = c.repeater(r)(ctx, try); !cutOff(err) {
			c.answered.Store(true)
			return answer, err
		}
		if tries > 1 || errors.Is(err, events.CodeHostLost) {
			sent, lost, breaks = true, time.Now(), breaks+1
		}
		if !sent {
			return answer, err
		} else if r.route.Once || breaks == maxBreaks || time.Since(lost) > peerPatience {
			return answer, events.Errorf(events.CodeHostLost, "the link to %s was lost before it answered", c.peerName()).WithRemedy("`oats host list` shows when it is back")
		} else if err := pause(ctx); err != nil {
			return answer, err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(200 * time.Millisecond):
		return nil
	}
}

// submitToPeer can be repeated, since the id stays the same.
func (c *Client) submitToPeer(ctx context.Context, r *request, detach bool) (events.Receipt, error) {
	command := events.PeerCommand{ID: r.id, Service: r.route.Service, Command: r.route.Name, Request: r.payload, Extensions: r.extensions, Detach: detach}
	wrapped, err := c.newRequest(events.Route(events.SubmitToPeer), command, nil)
	if err != nil {
		return events.Receipt{}, err
	} else if r.onStep != nil {
		r.onStep(r.route.Name + " on " + c.peerName())
	}
	answer, err := c.askPeer(ctx, wrapped)
	switch {
	case err == nil:
		return events.Data[events.Receipt](answer)
	case cutOff(err) && c.queue > 0 && r.route.Name != events.Upload.Name: // The content of an upload leaves with its sender.
		lost := errors.Is(err, events.CodeHostLost)
		queued, err := Ask(ctx, c.via, events.QueueCommand, events.QueueRequest{Host: c.peerName(), PeerCommand: command, ExpiresAt: time.Now().Add(c.queue).UTC()})
		if queued.MayHaveRun = lost; err != nil && lost {
			err = c.unconfirmed(r)
		} else if err == nil {
			err = events.Errorf(events.CodeQueued, "%s is offline, and the %s waits for it", queued.Host, queued.Command).WithDetails(queued)
		}
		return events.Receipt{}, err
	case errors.Is(err, events.CodeHostLost):
		err = c.unconfirmed(r)
	}
	return events.Receipt{}, err
}

func (c *Client) unconfirmed(r *request) error {
	return events.Errorf(events.CodeUnconfirmed, "the link to %s was lost, and the %s may have run", c.peerName(), r.route.Name).
		WithRemedy("when it is back, `oats --host %s receipts %s` tells; a repeat with --request-id %[2]s never runs twice", c.peerName(), r.id)
}

// Hosts lists the hosts of the fleet, this one too, without waiting for any. It is empty without a hub.
func (c *Client) Hosts(ctx context.Context) (events.HostList, error) {
	return Ask(ctx, c.home(), events.ListHosts, events.None{})
}

// HostChanges signals at once, and then whenever [Client.Hosts] may have a new answer, until ctx ends.
func (c *Client) HostChanges(ctx context.Context) (<-chan struct{}, error) {
	return c.home().signals(ctx, c.home().host.HostsChanged())
}

// FleetEvents is [Client.Events] for all the other hosts, from the hub's copy,
// so it includes those that are offline. Each event has [events.ExtHost], and
// each host's are in order. It ignores f.After and f.Newest. While following,
// it misses none across an outage, and gets older ones that reach the hub late.
func (c *Client) FleetEvents(ctx context.Context, f Filter, visit func(events.Message) error) error {
	// A host sends events again when it is not sure that the hub has them.
	seen := map[string]uint64{}
	return c.home().pages(ctx, events.ReadFleet, events.PageRequest{Since: f.Since}, f.Follow, func(s events.Stored) error {
		source := fmt.Sprint(s.Host, " ", s.Epoch.UnixNano())
		m, unreadable := events.Decode(s.Message)
		if unreadable != nil || s.Sequence <= seen[source] {
			return nil //nolint:nilerr // One host's nonsense must not hide the others.
		} else if seen[source] = s.Sequence; !f.takes(m) || !f.Follow && m.Time().Before(f.Since) {
			return nil
		}
		m.SetExtension(events.ExtHost, s.Host)
		m.SetExtension(events.ExtSequence, strconv.FormatUint(s.Sequence, 10))
		return visit(m)
	})
}

// pages reads a stream that lies behind a query. A follower waits for a host or hub that is away.
func (c *Client) pages(ctx context.Context, query events.Query[events.PageRequest, events.Page], req events.PageRequest, follow bool, visit func(events.Stored) error) error {
	for begun := c.via == nil; ; begun = true {
		page, err := Ask(ctx, c, query, req, func(r *request) { r.listens = follow })
		if follow && begun && (cutOff(err) || errors.Is(err, events.CodeHub) || errors.Is(err, context.DeadlineExceeded)) {
			if err = pause(ctx); err == nil {
				continue
			}
		}
		for i := 0; i < len(page.Messages) && err == nil; i++ {
			err = visit(page.Messages[i])
		}
		if err != nil || !page.More && !follow {
			return err
		}
		req.Cursor, req.Newest, req.Wait = page.Cursor, 0, follow
	}
}

// signals signals with each message on a subject, and whenever the connection returns.
func (c *Client) signals(ctx context.Context, subject string) (<-chan struct{}, error) {
	changes := make(chan struct{}, 1)
	sub, err := c.conn.Subscribe(subject, func(*nats.Msg) { offer(changes, struct{}{}) })
	if err != nil {
		return nil, err
	}
	go func() {
		defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
		// This ends only with ctx or the client.
		_ = c.Persist(ctx, func(connected context.Context) error {
			offer(changes, struct{}{})
			<-connected.Done()
			return connected.Err()
		})
	}()
	return changes, nil
}

// peerChanges follows the receipts and events of another host, and whether it is there.
func (c *Client) peerChanges(ctx context.Context) (<-chan struct{}, error) {
	hosts, err := c.HostChanges(ctx)
	if err != nil {
		return nil, err
	}
	changes := make(chan struct{}, 1)
	for stream, kind := range map[string]string{events.EventStream: "event", events.ReceiptStream: "receipt"} {
		go func() {
			r := reading{stream: stream, subjects: []string{c.host.Stored(kind)}, newest: 1, follow: true}
			signal := func([]byte, uint64) error {
				offer(changes, struct{}{})
				return nil
			}
			for cutOff(c.read(ctx, r, signal)) && ctx.Err() == nil {
				time.Sleep(time.Second) // It was offline to begin with.
			}
		}()
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hosts:
				offer(changes, struct{}{})
			}
		}
	}()
	return changes, nil
}
