package ui

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// feed tells a page what happens on one host.
type feed struct {
	page *socket
	host string
	link Link
}

func (f feed) report(online bool, problem error) {
	if f.link.Online = online; problem != nil {
		f.link.Problem = problem.Error()
	}
	f.page.send(Frame{Host: f.host, Link: &f.link})
}

// pass hands an event on whole. Of a receipt or a timeline's entry, which can be large, it only gives word.
func (f feed) pass(m events.Message) error {
	switch m.Type() {
	case events.TypeReceipt:
		if settled, err := events.Data[Settled](m); err == nil {
			f.page.send(Frame{Host: f.host, Settled: &settled})
		}
	case events.TypeTimeline:
		f.page.send(Frame{Host: f.host, Wrote: m.Subject()})
	default:
		f.page.send(Frame{Host: f.host, Event: &m})
	}
	return nil
}

// followBus follows the host that c is connected to.
func (f feed) followBus(c *client.Client) {
	for _, subject := range []string{c.Host().AllLive(), c.Host().Timeline("", "")} {
		sub, err := c.Conn().Subscribe(subject, func(raw *nats.Msg) {
			if m, err := events.Decode(raw.Data); err == nil {
				_ = f.pass(m)
			}
		})
		if err != nil {
			f.report(false, err)
			return
		}
		defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	}
	if !c.Conn().IsConnected() {
		f.report(false, nil)
	}
	// This ends only with the page or the client.
	_ = c.Persist(f.page.ctx, func(connected context.Context) error {
		f.report(true, nil)
		<-connected.Done()
		f.report(false, nil)
		return connected.Err()
	})
}

// followPeer follows a host behind the hub. Its live subjects do not come this far, so its streams are read.
func (f feed) followPeer(ctx context.Context, c *client.Client) {
	f.link.Peer = true
	changes, err := c.Changes(ctx)
	if f.report(err == nil, err); err != nil {
		return
	}
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		if err := c.Events(ctx, client.Filter{Newest: 1, Follow: true}, f.pass); ctx.Err() == nil {
			f.report(false, err)
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
			f.page.send(Frame{Host: f.host, Stirred: true})
		}
	}
}
