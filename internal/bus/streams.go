package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// What the streams keep.
const (
	eventAge     = 30 * 24 * time.Hour
	eventBytes   = 256 << 20
	receiptCount = 50_000
	receiptBytes = 2 << 30
)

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
		{Name: events.ReceiptStream, Subjects: []string{allReceipts}, RePublish: history(allReceipts), MaxMsgs: receiptCount, MaxBytes: receiptBytes},
	}
}

// ensureStreams writes a stream's configuration only when it is new, since
// each write costs several syncs.
func (b *Bus) ensureStreams(ctx context.Context) error {
	conn, err := nats.Connect("", nats.InProcessServer(b.server), nats.UserInfo(statedir.Local, b.access.get().Passwords[statedir.Local]))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for _, want := range streams(b.Host()) {
		stream, err := js.Stream(ctx, want.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, err = js.CreateStream(ctx, want)
		} else if err == nil && !slices.Equal(stream.CachedInfo().Config.Subjects, want.Subjects) {
			err = fmt.Errorf("%w: it belongs to another host id", errDamaged)
		}
		if err != nil {
			return fmt.Errorf("stream %s: %w", want.Name, err)
		}
	}
	return nil
}
