// Package service is the one handler mechanism. A service registers plain
// typed functions; this package decodes requests, checks for an earlier
// receipt, orders commands by key, bounds their number, journals them,
// recovers them after a crash, and stores the one receipt of each.
package service

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/turns"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// slots bounds the commands that one service works on at a time.
const slots = 32

// Service is one service's place on the bus.
type Service struct {
	Name   string
	Client *client.Client
	Dir    statedir.Dir
	Log    *zap.Logger
	// Program is the oats binary that this service runs in.
	Program string
	// AtBoundary, if set, is called before and after each step of a command.
	AtBoundary func(command, boundary string)
	// KeepAwake, if set, says whether the service has a reason for an idle daemon to stay.
	KeepAwake func() bool

	commands map[string]command
	queries  map[string]nats.MsgHandler
	started  time.Time
	slots    chan struct{}
	// byID makes a repeat wait for the first; byKey orders related commands.
	byID, byKey turns.Turns
	active      atomic.Int32
}

// New returns a service without handlers.
func New(name string, c *client.Client, dir statedir.Dir, log *zap.Logger, program string) *Service {
	return &Service{
		Name: name, Client: c, Dir: dir, Log: log.Named(name), Program: program,
		commands: map[string]command{}, queries: map[string]nats.MsgHandler{}, slots: make(chan struct{}, slots),
	}
}

// Listen begins to answer queries, and takes up the commands that a crash
// left in flight. Handlers outlive ctx: only the end of the process stops one,
// and its journal covers that.
func (s *Service) Listen(ctx context.Context) error {
	s.started = time.Now()
	if len(s.commands) > 0 {
		if err := os.MkdirAll(s.Dir.Journal(s.Name), 0o700); err != nil {
			return err
		}
		if err := s.recoverAll(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	for subject, handler := range s.queries {
		if _, err := s.Client.Conn().Subscribe(subject, handler); err != nil {
			return err
		}
	}
	return s.Client.Conn().Flush()
}

// Run takes commands until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	if len(s.commands) == 0 {
		<-ctx.Done()
		return nil
	}
	js := s.Client.JetStream()
	err := s.Client.Persist(ctx, func(connected context.Context) error {
		// A new consumer gets what its predecessor left unacknowledged at once,
		// and so needs no redelivery timer. Usually there is none to delete.
		_ = js.DeleteConsumer(connected, events.CommandStream, s.Name)
		consumer, err := js.CreateConsumer(connected, events.CommandStream, jetstream.ConsumerConfig{
			Durable: s.Name, FilterSubject: s.Client.Host().Command(s.Name, "*"),
			MemoryStorage: true, AckWait: 365 * 24 * time.Hour, MaxAckPending: -1,
		})
		if err != nil {
			return err
		}
		return client.Consume(connected, consumer, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) (bool, error) {
			s.accept(context.WithoutCancel(ctx), msg, meta)
			return true, nil
		})
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // It was asked to stop.
	}
	return fmt.Errorf("%s: take commands: %w", s.Name, err)
}

// Busy reports whether a command or background task is under way.
func (s *Service) Busy() bool { return s.active.Load() > 0 }

// Go runs a task that the daemon should let finish before it exits.
func (s *Service) Go(task func()) {
	s.active.Add(1)
	go func() {
		defer s.active.Add(-1)
		task()
	}()
}

// Answer registers a query. Queries run at once, each on its own goroutine.
func Answer[Req, Res any](s *Service, query events.Query[Req, Res], answer func(context.Context, *Call, Req) (Res, error)) {
	serve := func(raw []byte) (res any, err error) {
		defer s.contain(&err)
		m, err := events.Decode(raw)
		if err != nil {
			return nil, err
		}
		req, err := decodeRequest[Req](m)
		if err != nil {
			return nil, err
		}
		return answer(context.Background(), s.newCall(query.Name, m), req)
	}
	s.queries[s.Client.Host().Query(events.Route(query))] = func(msg *nats.Msg) {
		go func() {
			if res, err := serve(msg.Data); err != nil {
				s.tell(msg.Reply, events.TypeError, events.Classify(err, events.CodeInternal))
			} else {
				s.tell(msg.Reply, events.TypeAnswer, res)
			}
		}()
	}
}

// tell publishes an unstored message.
func (s *Service) tell(subject, messageType string, data any) {
	m, err := events.NewMessage(events.NewID(), s.source(), messageType, data)
	var msg *nats.Msg
	if err == nil {
		msg, err = client.Pack(subject, m)
	}
	if err == nil {
		err = s.Client.Conn().PublishMsg(msg)
	}
	if err != nil && messageType != events.TypeError {
		s.Log.Warn("cannot answer", zap.Error(err))
		s.tell(subject, events.TypeError, events.Classify(err, events.CodeInternal))
	}
}

func (s *Service) source() string { return fmt.Sprintf("oats://%s/%s", s.Client.Host(), s.Name) }

// contain turns a handler's panic into its error, so that one bad request
// cannot take the daemon down again each time it is redelivered.
func (s *Service) contain(err *error) {
	if cause := recover(); cause != nil {
		s.Log.Error("handler panicked", zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
		*err = events.Errorf(events.CodeInternal, "internal error: %v", cause).WithRemedy("report it with the end of %s", s.Dir.Log())
	}
}

func decodeRequest[Req any](m events.Message) (Req, error) {
	var req Req
	if len(m.Data()) == 0 {
		return req, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(m.Data()))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&req); err != nil {
		return req, events.Errorf(events.CodeBadArgs, "bad data for %s: %v", m.Type(), err).
			WithRemedy("docs/events.md lists the fields; after an upgrade, `oats daemon stop` makes way for the new daemon")
	}
	return req, nil
}
