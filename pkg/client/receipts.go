package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/pkg/events"
)

// Receipt returns the stored receipt of a command.
func (c *Client) Receipt(ctx context.Context, id string) (events.Receipt, error) {
	raw, err := c.Last(ctx, events.ReceiptStream, c.host.Receipt(id, ""))
	if err != nil {
		return events.Receipt{}, err
	} else if raw == nil || id == "" {
		return events.Receipt{}, events.Errorf(events.CodeReceiptUnknown, "there is no receipt %q", id).
			WithRemedy("`oats receipts` lists them; a command that is still running has none yet")
	}
	return decodeReceipt(raw)
}

// Last returns the newest message of a stream on a subject, or nil.
func (c *Client) Last(ctx context.Context, stream, subject string) (data []byte, err error) {
	if c.via != nil {
		err = c.readPeer(ctx, reading{stream: stream, subjects: []string{subject}}, func(raw []byte, _ uint64) error {
			data = raw
			return nil
		})
		return data, err
	}
	err = c.call(ctx, func(ctx context.Context) error {
		s, err := c.stream(ctx, stream)
		if err != nil {
			return err
		}
		msg, err := s.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			data = msg.Data
		} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
		return nil
	})
	return data, err
}

// stream keeps the handles, since getting one costs a round trip.
func (c *Client) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if s, ok := c.streams.Load(name); ok {
		return s.(jetstream.Stream), nil //nolint:forcetypeassert // Only this function stores.
	}
	s, err := c.js.Stream(ctx, name)
	if err == nil {
		c.streams.Store(name, s)
	}
	return s, err
}

// ReceiptFilter selects receipts.
type ReceiptFilter struct {
	// Failed keeps only those that are failed or unconfirmed.
	Failed bool
	// Limit, if set, keeps only that many of the newest.
	Limit int
}

// Receipts lists receipts, newest first.
func (c *Client) Receipts(ctx context.Context, f ReceiptFilter) ([]events.Receipt, error) {
	r := reading{stream: events.ReceiptStream, subjects: []string{c.host.Receipt("", "")}}
	if f.Failed {
		r.subjects = []string{c.host.Receipt("", events.Failed), c.host.Receipt("", events.Unconfirmed)}
	} else {
		r.newest = f.Limit
	}
	receipts := []events.Receipt{}
	err := c.read(ctx, r, func(raw []byte, _ uint64) error {
		receipt, err := decodeReceipt(raw)
		receipts = append(receipts, receipt)
		return err
	})
	slices.Reverse(receipts)
	if f.Limit > 0 {
		receipts = receipts[:min(f.Limit, len(receipts))]
	}
	for i := 0; i < len(receipts) && err == nil; i++ {
		receipts[i], err = c.Annotate(ctx, receipts[i])
	}
	return receipts, err
}

// Annotate fills in [events.Receipt.ReplayedBy].
func (c *Client) Annotate(ctx context.Context, receipt events.Receipt) (events.Receipt, error) {
	if receipt.Status == events.Succeeded {
		return receipt, nil
	}
	replays, _, err := c.replays(ctx, receipt)
	if n := len(replays); n > 0 && replays[n-1].Status == events.Succeeded {
		receipt.ReplayedBy = replays[n-1].ID
	}
	return receipt, err
}

// replays returns every replay of the command behind a receipt, and the id of
// the next. Those ids are counted up from the first command's, so that two
// replays at once are one command.
func (c *Client) replays(ctx context.Context, receipt events.Receipt) (done []events.Receipt, next string, err error) {
	for {
		next = fmt.Sprintf("%s-replay-%d", origin(receipt), len(done)+1)
		replay, err := c.Receipt(ctx, next)
		if errors.Is(err, events.CodeReceiptUnknown) {
			return done, next, nil
		} else if err != nil {
			return nil, "", err
		}
		done = append(done, replay)
	}
}

func origin(receipt events.Receipt) string {
	if receipt.ReplayOf != "" {
		return receipt.ReplayOf
	}
	return receipt.ID
}

// ReplayRequest asks for a failed command to be run again.
type ReplayRequest struct {
	ID string
	// Force allows it when the last outcome is unconfirmed.
	Force bool
	// RequestID makes a repeat of this replay return its first receipt.
	RequestID string
}

// Replay runs a failed command again as a new one that is linked to it.
func (c *Client) Replay(ctx context.Context, req ReplayRequest, options ...Option) (events.Receipt, error) {
	failed, err := c.Receipt(ctx, req.ID)
	if err != nil {
		return failed, err
	}
	replays, next, err := c.replays(ctx, failed)
	if err != nil {
		return failed, err
	}
	if req.RequestID != "" {
		if i := slices.IndexFunc(replays, func(r events.Receipt) bool { return r.RequestID == req.RequestID }); i >= 0 {
			return replays[i], nil
		}
		if other, err := c.Receipt(ctx, req.RequestID); err == nil {
			return other, other.Reused()
		}
	}
	if err := replayable(failed, replays, req.Force); err != nil {
		return failed, err
	}
	link := func(r *request) {
		r.extensions[events.ExtReplayOf], r.extensions[events.ExtRequestID] = origin(failed), req.RequestID
	}
	route := events.Route{Service: failed.Service, Name: failed.Command}
	return c.Submit(ctx, route, failed.Request, append(options, WithID(next), CausedBy(failed.ID), link)...)
}

func replayable(failed events.Receipt, replays []events.Receipt, force bool) error {
	last := failed
	if len(replays) > 0 {
		last = replays[len(replays)-1]
	}
	switch {
	case failed.Status == events.Succeeded:
		return events.Errorf(events.CodeReplayRefused, "%s %s succeeded", failed.Command, failed.ID).
			WithRemedy("to do the same again, give a new command")
	case last.Status == events.Succeeded:
		return events.Errorf(events.CodeReplayRefused, "%s %s was replayed with success as %s", failed.Command, failed.ID, last.ID).
			WithRemedy("to do the same again, give a new command")
	case len(failed.Request) == 0:
		return events.Errorf(events.CodeReplayRefused, "the request of %s could not be read, so there is none to repeat", failed.ID).
			WithRemedy("mend it and send it under a new id")
	case last.Status == events.Unconfirmed && !force:
		return events.Errorf(events.CodeReplayRefused, "%s %s is unconfirmed: it may have had its effect", last.Command, last.ID).
			WithRemedy("check what it did, then add --force")
	}
	return nil
}
