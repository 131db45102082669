// Package client is the one typed client of the OATS bus. It owns dialling,
// starting the daemon, reconnecting, and turning answers into errors.
//
//	c, err := client.Open(client.Options{Env: os.Environ()})
//	...
//	spawned, err := client.Do(ctx, c, events.Spawn, events.SpawnRequest{...})
package client

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// Client is a connection to one host's bus. It is safe for concurrent use.
type Client struct {
	conn *nats.Conn
	js   jetstream.JetStream
	host events.Host
	// local is set when the private subjects are open to this client.
	local bool
	env   []string
	// lender, if set, is who offers an environment on the far side of a [Tunnel].
	lender   string
	patience time.Duration
	// waiting counts the calls that need a daemon.
	waiting atomic.Int32
	streams sync.Map
	// via is set for another host of the fleet, and owns the connection.
	via      *Client
	queue    time.Duration
	answered atomic.Bool

	mu sync.Mutex
	// changed is closed, and replaced, whenever the connection comes or goes.
	changed  chan struct{}
	startErr error
}

// Options say how to reach this machine's daemon.
type Options struct {
	// StateDir defaults to $OATS_HOME_DIR, else ~/.oats.
	StateDir string
	// Program is the oats binary with which to start a daemon. It defaults to
	// the one on the PATH.
	Program string
	// NoStart makes Open fail when no daemon runs.
	NoStart bool
	// Version, if newer than that of an idle daemon, has it replaced.
	Version string
	// Env is offered to the commands that this client waits for. It is never stored.
	Env []string
	// Patience is how long to wait for a service that is not there. The default is 5 s.
	Patience time.Duration
	// InProcess, if set, is used in place of the socket.
	InProcess nats.InProcessConnProvider
}

// Open connects to this machine's daemon, and starts it if need be.
func Open(o Options) (*Client, error) {
	dir, err := statedir.Find(o.StateDir)
	if err != nil {
		return nil, err
	}
	c, err := open(dir, o)
	if err != nil || !outdated(dir, o) {
		return c, err
	}
	if stopped, err := c.stopDaemon(context.Background(), dir, true); err != nil || !stopped {
		return c, nil //nolint:nilerr // The older daemon still serves.
	}
	return open(dir, o)
}

func open(dir statedir.Dir, o Options) (*Client, error) {
	c := &Client{local: true, env: o.Env, patience: o.Patience, changed: make(chan struct{})}
	d := &dialer{client: c, dir: dir, options: o}
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	var err error
	// A daemon that exits can take the connection with it before it has greeted us.
	for try := range 20 {
		time.Sleep(time.Duration(try) * time.Millisecond)
		err = c.connect("nats://oats", nats.SetCustomDialer(d), nats.SkipHostLookup(), nats.InProcessServer(o.InProcess),
			nats.UserInfoHandler(d.credentials), nats.CustomInboxPrefix(events.Inbox), nats.IgnoreAuthErrorAbort())
		if err == nil || c.failure() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	if failure := c.failure(); err != nil && failure != nil {
		return nil, failure
	} else if err != nil {
		return nil, events.Errorf(events.CodeDaemon, "cannot reach the daemon: %v", err).
			WithRemedy("see %s; if it is stuck, end the process that `oats daemon status` names, which harms no agent", dir.Log())
	}
	return c, nil
}

// Connect connects to a URL from `oats bus url`. Such a client offers no environment.
func Connect(url string) (*Client, error) {
	c := &Client{changed: make(chan struct{})}
	if err := c.connect(url); err != nil {
		return nil, events.Errorf(events.CodeDaemon, "cannot reach the bus: %v", err).WithRemedy("get a URL with `oats bus url`")
	}
	return c, nil
}

func (c *Client) connect(url string, options ...nats.Option) (err error) {
	c.conn, err = nats.Connect(url, append(options,
		nats.Timeout(10*time.Second), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.CustomReconnectDelay(func(try int) time.Duration { return time.Duration(min(try, 50)) * 5 * time.Millisecond }),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.announce(nil) }),
		nats.ReconnectHandler(func(*nats.Conn) { c.announce(nil) }),
		nats.ClosedHandler(func(*nats.Conn) { c.announce(nil) }),
	)...)
	if err != nil {
		return err
	}
	c.host = events.Host(c.conn.ConnectedServerName())
	c.js, err = jetstream.New(c.conn)
	return err
}

// Close ends the connection. Commands that were published go on without it.
// It does nothing to a client of [Client.On].
func (c *Client) Close() {
	if c.via == nil {
		c.conn.Close()
	}
}

// Host returns the id that the subjects of this bus carry or, for another host of the fleet, its [events.Peer].
func (c *Client) Host() events.Host { return c.host }

// Conn returns the NATS connection, for what this package does not cover.
func (c *Client) Conn() *nats.Conn { return c.conn }

// JetStream returns the streams, for what this package does not cover. They are never another host's.
func (c *Client) JetStream() jetstream.JetStream { return c.js }

func (c *Client) announce(startErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed, c.startErr = make(chan struct{}), startErr
}

func (c *Client) nextChange() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

func (c *Client) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.startErr
}

// maxLosses keeps a call from restarting for ever a daemon that cannot stay up.
const maxLosses = 50

var errLost = errors.New("the connection to the daemon was lost")

// Persist runs try, and runs it again each time that it fails because the
// connection was lost. The context that try gets ends with the connection.
func (c *Client) Persist(ctx context.Context, try func(context.Context) error) error {
	for {
		if err := c.attempt(ctx, try); !errors.Is(err, errLost) {
			return err
		}
	}
}

// call is [Client.Persist] for work that is worth starting a daemon for.
func (c *Client) call(ctx context.Context, try func(context.Context) error) error {
	c = c.home()
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	for range maxLosses {
		if err := c.attempt(ctx, try); !errors.Is(err, errLost) {
			return err
		}
	}
	return events.Errorf(events.CodeDaemon, "the daemon has exited %d times during this call", maxLosses).
		WithRemedy("`oats logs` says why; a command that was stored is settled once the daemon stays up")
}

func (c *Client) attempt(ctx context.Context, try func(context.Context) error) error {
	c = c.home()
	changed := c.nextChange()
	for !c.conn.IsConnected() {
		if c.conn.IsClosed() {
			return nats.ErrConnectionClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		changed = c.nextChange()
		if err := c.failure(); err != nil && c.waiting.Load() > 0 {
			return err
		}
	}
	reconnects := c.conn.Stats().Reconnects
	lost := func() bool { return !c.conn.IsConnected() || c.conn.Stats().Reconnects != reconnects }
	connected, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		// Notices come late, so one may be about the connection before this one.
		for ; !lost(); changed = c.nextChange() {
			select {
			case <-changed:
			case <-connected.Done():
				return
			}
		}
	}()
	err := try(connected)
	if err != nil && ctx.Err() == nil && lost() {
		return errLost
	}
	return err
}
