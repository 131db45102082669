package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// What the streams keep.
const (
	eventAge     = 30 * 24 * time.Hour
	eventBytes   = 256 << 20
	receiptCount = 50_000
	receiptBytes = 2 << 30
)

// A start reads every message in a stream's window for duplicates. Receipts
// need none: their subject admits only one for each command.
const shortestWindow = 100 * time.Millisecond

func streams(host events.Host) []jetstream.StreamConfig {
	var commands []string
	for _, service := range events.Services() {
		commands = append(commands, host.Command(service, "*"))
	}
	// Live subscribers hear of a message only once it is stored.
	history := func(subject string) *jetstream.RePublish {
		return &jetstream.RePublish{Source: subject, Destination: events.Live(subject)}
	}
	allEvents, allReceipts := host.Stored("event"), host.Stored("receipt")
	return []jetstream.StreamConfig{
		{Name: events.CommandStream, Subjects: commands, Retention: jetstream.WorkQueuePolicy},
		{Name: events.EventStream, Subjects: []string{allEvents}, RePublish: history(allEvents), MaxAge: eventAge, MaxBytes: eventBytes},
		{Name: events.ReceiptStream, Subjects: []string{allReceipts}, RePublish: history(allReceipts), MaxMsgs: receiptCount, MaxBytes: receiptBytes, Duplicates: shortestWindow},
	}
}

func (b *Bus) withStreams(use func(jetstream.JetStream) error) error {
	conn, err := nats.Connect("", nats.InProcessServer(b.server), nats.UserInfo(statedir.Local, b.access.get().Passwords[statedir.Local]))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	return use(js)
}

// ensureStreams checks the streams that are there, and creates them only in a
// new store, since each write of a configuration costs several syncs.
func (b *Bus) ensureStreams(ctx context.Context, known marks, hadReceipts bool) error {
	return b.withStreams(func(js jetstream.JetStream) error {
		for _, want := range streams(b.Host()) {
			stream, err := js.Stream(ctx, want.Name)
			switch {
			case errors.Is(err, jetstream.ErrStreamNotFound) && known == nil:
				_, err = js.CreateStream(ctx, want)
			case err != nil && known != nil:
				err = fmt.Errorf("%w: %s cannot be read: %w", errDamaged, want.Name, err)
			case err != nil:
			case !slices.Equal(stream.CachedInfo().Config.Subjects, want.Subjects):
				err = fmt.Errorf("%w: it belongs to another host id", errDamaged)
			default:
				err = known.check(stream.CachedInfo(), hadReceipts)
			}
			if err != nil {
				return err
			}
		}
		return b.mark(ctx, js, known)
	})
}

// mark stores how far the streams have got, unless that is what is known.
func (b *Bus) mark(ctx context.Context, js jetstream.JetStream, known marks) error {
	now := marks{}
	for _, name := range []string{events.EventStream, events.ReceiptStream} {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return err
		}
		now[name] = stream.CachedInfo().State.LastSeq
	}
	if maps.Equal(now, known) {
		return nil
	}
	return stored.Save(b.dir.StoreMarks(), now)
}
