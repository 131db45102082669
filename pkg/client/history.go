package client

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/pkg/events"
)

// Filter selects events. Its zero value takes the whole history.
type Filter struct {
	// After skips the events up to this sequence number, and Since those before this time.
	After uint64
	Since time.Time
	// Newest, if set, starts that many events before the end, counting those that are not taken.
	Newest int
	// Instance also takes the commits in a tree that the instance shares.
	Instance string
	// Type is an event type, or its beginning up to a dot. "oats." may be left out.
	Type string
	// Follow waits for more events when the history is done.
	Follow bool
}

func (f Filter) takes(m events.Message) bool {
	if f.Type != "" && !strings.HasPrefix(strings.TrimPrefix(m.Type(), "oats.")+".", strings.TrimPrefix(f.Type, "oats.")+".") {
		return false
	}
	if f.Instance == "" || m.Subject() == f.Instance {
		return true
	}
	commit, err := events.Data[events.Committed](m)
	return err == nil && slices.ContainsFunc(commit.SharedBy, func(r events.Ref) bool { return r.Instance == f.Instance })
}

// each decodes a stored event for visit, if the filter takes it.
func (f Filter) each(visit func(events.Message) error) func([]byte, uint64) error {
	return func(raw []byte, sequence uint64) error {
		m, err := events.Decode(raw)
		if err != nil || !f.takes(m) {
			return err
		}
		m.SetExtension(events.ExtSequence, strconv.FormatUint(sequence, 10))
		return visit(m)
	}
}

// Events calls visit with each event that the filter takes, oldest first.
// While following, it misses none across a restart of the daemon.
func (c *Client) Events(ctx context.Context, f Filter, visit func(events.Message) error) error {
	r := reading{stream: events.EventStream, after: f.After, since: f.Since, newest: f.Newest, follow: f.Follow}
	instances := []string{f.Instance}
	if f.Instance != "" && f.Instance != "_" {
		instances = append(instances, "_")
	}
	for _, instance := range instances {
		subject := c.host.Events("", instance, f.Type)
		if r.subjects = append(r.subjects, subject); f.Type != "" {
			r.subjects = append(r.subjects, subject+".>")
		}
	}
	if f.Instance == "" && f.Type == "" {
		// The server matches no subjects for a filter that is the stream's own.
		r.subjects = []string{c.host.Stored("event")}
	}
	return c.read(ctx, r, f.each(visit))
}

// reading is a pass over a stream.
type reading struct {
	stream   string
	subjects []string
	after    uint64
	since    time.Time
	// newest, if set, starts that many messages before the end.
	newest int
	follow bool
}

func (c *Client) read(ctx context.Context, r reading, visit func(raw []byte, sequence uint64) error) error {
	if c.via != nil {
		return c.readPeer(ctx, r, visit)
	}
	var created time.Time
	pass := func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, r.stream)
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		if !created.IsZero() && !created.Equal(info.Created) {
			r.after = 0 // The store was replaced, and counts from 1 again.
		}
		created = info.Created
		if n := uint64(max(r.newest, 0)); n > 0 && info.State.LastSeq > n {
			r.after = max(r.after, info.State.LastSeq-n)
		}
		r.newest = 0 // After a reconnection it goes on from its place.
		config := jetstream.ConsumerConfig{
			FilterSubjects: r.subjects, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: time.Hour,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.after + 1,
		}
		if r.after == 0 && !r.since.IsZero() {
			config.DeliverPolicy, config.OptStartSeq, config.OptStartTime = jetstream.DeliverByStartTimePolicy, 0, &r.since
		}
		consumer, err := stream.CreateConsumer(ctx, config)
		if err != nil {
			return err
		}
		// A consumer that cannot be deleted now expires by itself.
		defer stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name) //nolint:errcheck
		if !r.follow && consumer.CachedInfo().NumPending == 0 {
			return nil
		}
		return Consume(ctx, consumer, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) (bool, error) {
			r.after = meta.Sequence.Stream
			return r.follow || meta.NumPending > 0, visit(msg.Data(), r.after)
		})
	}
	if r.follow {
		return c.Persist(ctx, pass)
	}
	return c.call(ctx, pass)
}

// Consume passes a consumer's messages to take, until that wants no more or fails.
func Consume(ctx context.Context, consumer jetstream.Consumer, take func(jetstream.Msg, *jetstream.MsgMetadata) (more bool, err error)) error {
	messages, err := consumer.Messages(jetstream.WithMessagesErrOnMissingHeartbeat(false))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if more, err := take(msg, meta); !more || err != nil {
			return err
		}
	}
}

// Subscribe calls handle with each event of the given type (see [Filter.Type]),
// in order, until ctx ends or handle fails. The bus keeps the place of the
// subscription called name, so the next run begins with what this one did not
// finish; the first begins with the whole history. An event may come twice
// after a crash: its id tells.
func (c *Client) Subscribe(ctx context.Context, name, eventType string, handle func(events.Message) error) error {
	if c.via != nil {
		return events.Errorf(events.CodeHostRefused, "a durable subscription is kept only on a program's own host").WithRemedy("follow with Events, and keep the sequence number")
	}
	visit := Filter{Type: eventType}.each(handle)
	return c.Persist(ctx, func(ctx context.Context) error {
		consumer, err := c.js.CreateOrUpdateConsumer(ctx, events.EventStream, jetstream.ConsumerConfig{
			Durable: events.Token(name), FilterSubject: c.host.Events("", "", ""), MaxAckPending: 1, AckWait: 5 * time.Second,
		})
		if err != nil {
			return err
		}
		return Consume(ctx, consumer, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) (bool, error) {
			stop := keepInProgress(msg)
			err := visit(msg.Data(), meta.Sequence.Stream)
			stop()
			if err != nil {
				return false, errors.Join(err, msg.Nak())
			}
			return true, msg.DoubleAck(context.WithoutCancel(ctx))
		})
	})
}

// keepInProgress holds off the redelivery of msg until stop is called.
func keepInProgress(msg jetstream.Msg) (stop func()) {
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-done:
				return
			case <-tick:
				_ = msg.InProgress() // At worst the event comes twice.
			}
		}
	}()
	return func() { close(done) }
}

// Changes signals after any event or receipt is stored, and whenever the
// connection returns, until ctx ends. Signals that nobody took yet are merged.
func (c *Client) Changes(ctx context.Context) (<-chan struct{}, error) {
	if c.via != nil {
		return c.peerChanges(ctx)
	}
	return c.signals(ctx, c.host.AllLive())
}
