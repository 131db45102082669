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
	if e.MayRepeat {
		if last, err := s.LastEmitted(ctx, e.Fact); err != nil || last == e.ID {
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
	return s.publish(ctx, s.Client.Host().Event(e.Fact), m, jetstream.WithMsgID(e.ID))
}

// LastEmitted returns the id of the newest event on the subject of fact, or "".
func (s *Service) LastEmitted(ctx context.Context, fact events.Fact) (string, error) {
	raw, err := s.Client.Last(ctx, events.EventStream, s.Client.Host().Event(fact))
	if raw == nil {
		return "", err
	}
	m, err := events.Decode(raw)
	return m.ID(), err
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
