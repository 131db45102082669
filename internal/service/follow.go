package service

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Follow calls handle with each stored event, in order, until ctx ends or
// handle fails. The bus keeps the service's place across restarts; the first
// run begins at since. An event may come again, so handle must be quick and repeatable.
func (s *Service) Follow(ctx context.Context, since time.Time, handle func(m events.Message, raw []byte) error) error {
	js := s.Client.JetStream()
	return s.Client.Persist(ctx, func(ctx context.Context) error {
		name := "service-" + s.Name
		consumer, err := js.Consumer(ctx, events.EventStream, name)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			consumer, err = js.CreateConsumer(ctx, events.EventStream, jetstream.ConsumerConfig{
				Durable: name, FilterSubject: s.Client.Host().Events("", "", ""), MaxAckPending: 1, AckWait: 2 * time.Second,
				DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since,
			})
		}
		if err != nil {
			return err
		}
		return client.Consume(ctx, consumer, func(msg jetstream.Msg, _ *jetstream.MsgMetadata) (bool, error) {
			if m, unreadable := events.Decode(msg.Data()); unreadable == nil {
				if err := handle(m, msg.Data()); err != nil {
					return false, err
				}
			}
			return true, msg.Ack()
		})
	})
}
