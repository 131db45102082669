package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// parallelReads hides the round trips of reading the hub one message at a time.
const parallelReads = 32

// relay copies this host's events to the hub, a page to a message. It moves
// its cursor only after the hub has stored one, and readers drop a repeat.
func (m *member) relay(ctx context.Context) {
	cursor, _ := stored.Load[events.Cursor](m.folder.relayed()) // Without it, everything is sent again.
	read := func(ctx context.Context, wait bool) (events.Page, error) {
		return m.local.Client.Page(ctx, events.PageRequest{Stream: events.EventStream, Cursor: cursor, Wait: wait})
	}
	for ctx.Err() == nil {
		page, err := read(ctx, true)
		if err != nil {
			sleep(ctx, time.Second, nil)
			continue
		}
		stale := !m.leaf.Load().connected()
		if len(page.Messages) == 0 || !m.insist(ctx, "store events on the hub", func(ctx context.Context, l *leaf) (err error) {
			// After an outage there is more to send, and it can go as one.
			if stale {
				if page, err = read(ctx, false); err != nil {
					return err
				}
			}
			stale = true
			return l.put(ctx, hub.Everyone, hub.TopicEvents, page)
		}) {
			continue
		}
		cursor = page.Cursor
		if err := stored.Save(m.folder.relayed(), cursor); err != nil {
			m.local.Log.Warn("cannot save how far the hub has our events", zap.Error(err))
		}
	}
}

func (m *member) readFleet(ctx context.Context, req events.PageRequest) (events.Page, error) {
	l := m.leaf.Load()
	if problem := l.problem(); problem != nil {
		return events.Page{}, problem
	}
	var notices bell
	noticed, linked := notices.next(), m.linked.next()
	if req.Wait {
		sub, err := l.conn.Subscribe(hub.Notice(hub.Everyone, hub.TopicEvents), func(*nats.Msg) { notices.ring() })
		if err != nil {
			return events.Page{}, hubError(err)
		}
		defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	}
	// A cluster that is choosing a leader drops requests, and a slow link needs time. An empty answer tells which it is.
	page, err := m.readHub(context.WithValue(ctx, patienceKey{}, time.Second), l, req)
	if errors.Is(err, context.DeadlineExceeded) {
		if _, err = l.get(context.WithValue(ctx, patienceKey{}, patience/2), hub.EventStream, server.JSApiMsgGetRequest{Seq: math.MaxInt64}); err == nil {
			page, err = m.readHub(context.WithValue(ctx, patienceKey{}, time.Minute), l, req)
		}
	}
	if err != nil || !req.Wait || page.After != req.After {
		return page, hubError(err)
	}
	// The caller reads again at once.
	select {
	case <-noticed:
	case <-linked:
	case <-m.life.Done():
	case <-time.After(recheck):
	}
	return page, nil
}

// readHub reads in ever wider steps, since a follower mostly finds one message or none.
func (m *member) readHub(ctx context.Context, l *leaf, req events.PageRequest) (events.Page, error) {
	page := events.Page{Messages: []events.Stored{}, Cursor: req.Cursor}
	if req.After == 0 && !req.Since.IsZero() {
		first, err := l.get(ctx, hub.EventStream, server.JSApiMsgGetRequest{StartTime: &req.Since, NextFor: ">"})
		if err != nil || first.sequence == 0 {
			return page, err
		}
		page.After = first.sequence - 1
	}
	for width, size := 2, 0; size < client.PageBytes; width = min(2*width, parallelReads) {
		found, failures := make([]kept, width), make([]error, width)
		var reads sync.WaitGroup
		for i := range width {
			reads.Go(func() { found[i], failures[i] = l.next(ctx, hub.EventStream, page.After+uint64(i)) })
		}
		reads.Wait()
		if err := errors.Join(failures...); err != nil {
			return page, err
		}
		for _, k := range found {
			if k.sequence == 0 {
				return page, nil
			} else if k.sequence > page.After && size < client.PageBytes {
				page.After, size = k.sequence, size+len(k.data)
				page.Messages = append(page.Messages, m.unpack(k)...)
			}
		}
	}
	page.More = true
	return page, nil
}

// unpack takes the host of each event from the subject, whatever the message says.
func (m *member) unpack(k kept) []events.Stored {
	var sent events.Page
	if k.from == m.Name || json.Unmarshal(k.data, &sent) != nil {
		return nil
	}
	for i := range sent.Messages {
		sent.Messages[i].Host, sent.Messages[i].Epoch = k.from, sent.Epoch
	}
	return sent.Messages
}
