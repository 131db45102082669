package service

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Emission is a fact to publish.
type Emission struct {
	// ID must be the same whenever the same fact is published again.
	ID string
	// Cause is the id of the command or event that led to it.
	Cause string
	Fact  events.Fact
	// MayRepeat is set when it may have been published before a crash. The
	// stream's own check covers only the last two minutes.
	MayRepeat bool
}

// Emit stores an event and returns once it is on the disk.
func (s *Service) Emit(ctx context.Context, e Emission) error {
	return s.emit(ctx, s.Client.Host().Event(e.Fact), e)
}

// EmitUnder is [Call.Emit] with further tokens at the end of the subject, by which subscribers can choose.
func (c *Call) EmitUnder(ctx context.Context, fact events.Fact, topics ...string) error {
	subject := c.service.Client.Host().Event(fact)
	for _, topic := range topics {
		subject += "." + events.Token(topic)
	}
	return c.service.emit(ctx, subject, Emission{ID: events.Key(c.ID + "\x00" + fact.Type()), Cause: c.ID, Fact: fact, MayRepeat: c.fromBefore})
}

func (s *Service) emit(ctx context.Context, subject string, e Emission) error {
	if e.MayRepeat {
		raw, err := s.Client.Last(ctx, events.EventStream, subject)
		// What cannot be decoded is not this event.
		if last, _ := events.Decode(raw); err != nil || last.ID() == e.ID {
			return err
		}
	}
	m, err := events.NewMessage(e.ID, s.source(), e.Fact.Type(), e.Fact)
	if err != nil {
		return err
	}
	if name := e.Fact.About().Instance; name != "" {
		m.SetSubject(name)
	}
	events.SetExtension(&m, events.ExtCause, e.Cause)
	return s.publish(ctx, subject, m, jetstream.WithMsgID(e.ID))
}

func (s *Service) publish(ctx context.Context, subject string, m events.Message, options ...jetstream.PublishOpt) error {
	msg, err := client.Pack(subject, m)
	if err != nil {
		return err
	}
	return s.Client.Persist(ctx, func(ctx context.Context) error {
		_, err := s.Client.JetStream().PublishMsg(ctx, msg, options...)
		return err
	})
}
