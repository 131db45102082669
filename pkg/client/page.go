package client

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"oats.example/oats/pkg/events"
)

// PageBytes is the size at which a page ends, and PageWait how long one is waited for.
const (
	PageBytes = 256 << 10
	PageWait  = 20 * time.Second
)

// Page reads a part of a stream. It keeps no state between calls.
func (c *Client) Page(ctx context.Context, req events.PageRequest) (page events.Page, err error) {
	if c.via != nil {
		return Ask(ctx, c, events.ReadPeer, req)
	} else if req.Stream != events.EventStream && req.Stream != events.ReceiptStream {
		return page, events.Errorf(events.CodeBadArgs, "the stream %q cannot be read", req.Stream).WithRemedy("name %s or %s", events.EventStream, events.ReceiptStream)
	} else if !req.Wait {
		return c.page(ctx, req)
	}
	waiting, cancel := context.WithTimeout(ctx, PageWait)
	defer cancel()
	changes, err := c.Changes(waiting)
	for page.Cursor = req.Cursor; err == nil && len(page.Messages) == 0; req.Cursor = page.Cursor {
		select {
		case <-waiting.Done():
			return page, ctx.Err()
		case <-changes:
			page, err = c.page(ctx, req)
		}
	}
	return page, err
}

func (c *Client) page(ctx context.Context, req events.PageRequest) (page events.Page, err error) {
	if err := c.call(ctx, func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, req.Stream)
		if err == nil {
			page.Cursor = events.Cursor{After: stream.CachedInfo().State.LastSeq, Epoch: stream.CachedInfo().Created}
		}
		return err
	}); err != nil {
		return page, err
	}
	if !req.Epoch.IsZero() && !req.Epoch.Equal(page.Epoch) {
		req.After = 0 // The store was replaced, and counts from 1 again.
	}
	if req.After >= page.After {
		return page, nil
	}
	r, size := reading{stream: req.Stream, after: req.After, since: req.Since, newest: req.Newest}, 0
	for _, subject := range req.Subjects {
		r.subjects = append(r.subjects, c.storedPrefix()+subject)
	}
	err = c.read(ctx, r, func(raw []byte, sequence uint64) error {
		page.Messages, page.After = append(page.Messages, events.Stored{Sequence: sequence, Message: raw}), max(page.After, sequence)
		if size += len(raw); size < PageBytes {
			return nil
		}
		page.After, page.More = sequence, true
		return errPageFull
	})
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return page, err
}

var errPageFull = errors.New("the page is full")

func (c *Client) storedPrefix() string { return "oats.evt." + string(c.host) + "." }

// readPeer is [Client.read] for another host.
func (c *Client) readPeer(ctx context.Context, r reading, visit func(raw []byte, sequence uint64) error) error {
	req := events.PageRequest{Stream: r.stream, Cursor: events.Cursor{After: r.after}, Since: r.since, Newest: r.newest}
	for _, subject := range r.subjects {
		req.Subjects = append(req.Subjects, strings.TrimPrefix(subject, c.storedPrefix()))
	}
	return c.pages(ctx, events.ReadPeer, req, r.follow, func(s events.Stored) error { return visit(s.Message, s.Sequence) })
}

// LastEvent returns the sequence number of the newest event.
func (c *Client) LastEvent(ctx context.Context) (uint64, error) {
	page, err := c.Page(ctx, events.PageRequest{Stream: events.EventStream, Cursor: events.Cursor{After: math.MaxInt64}})
	return page.After, err
}
