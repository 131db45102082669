package client

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// Tunnel opens a connection to the socket of another machine's daemon. A
// process at its far end calls [Client.Lend] with the given lender. Unless
// wanted is set, it does not start a daemon that was stopped.
type Tunnel func(ctx context.Context, lender string, wanted bool) (conn net.Conn, password string, err error)

const (
	// reopenLimit is how long a call waits for a tunnel that cannot be opened again.
	reopenLimit = 5 * time.Second
	// storeLimit gives a large command time on a slow link, and the tunnel time to notice a dead one.
	storeLimit = 45 * time.Second
)

// Through connects by a tunnel, and opens another whenever that is lost. Such a
// client never offers an environment. Only the first opening is bound by ctx.
func Through(ctx context.Context, tunnel Tunnel) (*Client, error) {
	c := &Client{local: true, lender: events.NewID(), changed: make(chan struct{})}
	conn, password, err := tunnel(ctx, c.lender, true)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	d := &tunnelDialer{client: c, tunnel: tunnel, first: conn, opened: make(chan net.Conn)}
	d.password.Store(&password)
	err = c.connect("nats://oats", nats.SetCustomDialer(d), nats.SkipHostLookup(), nats.CustomInboxPrefix(events.Inbox), nats.IgnoreAuthErrorAbort(),
		nats.UserInfoHandler(func() (string, string) { return statedir.Local, *d.password.Load() }))
	if err != nil {
		_ = conn.Close()
		return nil, events.Errorf(events.CodeDaemon, "the daemon at the far end does not answer: %v", err).WithRemedy("try again")
	}
	c.js, err = jetstream.New(c.conn, jetstream.WithDefaultTimeout(storeLimit))
	return c, err
}

// tunnelDialer opens tunnels in the background, since NATS holds the
// connection's lock while it dials. NATS calls it from one goroutine at a time.
type tunnelDialer struct {
	client   *Client
	tunnel   Tunnel
	first    net.Conn
	password atomic.Pointer[string]
	// opening is set while reopen runs, which hands its connection over on opened.
	opening atomic.Bool
	opened  chan net.Conn
}

var errOpening = errors.New("the tunnel is being opened")

func (d *tunnelDialer) Dial(string, string) (conn net.Conn, err error) {
	if conn, d.first = d.first, nil; conn != nil {
		return conn, nil
	}
	select {
	case conn = <-d.opened:
		return conn, nil
	default:
	}
	if d.opening.CompareAndSwap(false, true) {
		go d.reopen()
	}
	return nil, errOpening
}

// reopen tries until it has a tunnel or the client is closed. While no call waits, it tries less and less often.
func (d *tunnelDialer) reopen() {
	defer d.opening.Store(false)
	c, lost := d.client, time.Now()
	for !c.conn.IsClosed() {
		conn, password, err := d.tunnel(context.Background(), c.lender, c.waiting.Load() > 0)
		if err == nil {
			d.password.Store(&password)
			select {
			case d.opened <- conn:
			case <-time.After(reopenLimit): // NATS has stopped dialling.
				_ = conn.Close()
			}
			return
		} else if time.Since(lost) > reopenLimit {
			c.announce(err)
		}
		due := time.Now().Add(min(time.Since(lost), 30*time.Second))
		for time.Sleep(time.Second); time.Now().Before(due) && c.waiting.Load() == 0 && !c.conn.IsClosed(); {
			time.Sleep(100 * time.Millisecond)
		}
	}
}
