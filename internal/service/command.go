package service

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// Handler says how a service carries out a command.
type Handler[Req, Res any] struct {
	Run func(context.Context, *Call, Req) (Res, error)
	// Key, if set, makes commands with the same key run one after another, in
	// the order in which they were stored.
	Key func(Req) string
	// KeepKey keeps that order through [Call.StepAside]. It is for commands
	// that no capability code ever waits for.
	KeepKey bool
	// Recover is needed if Run keeps a journal. After a crash it gets the last
	// state that Run wrote. It is called before any new command is taken, so it
	// can claim what it needs; what it returns finishes or undoes the command.
	// A command that wrote no journal is simply run again.
	Recover func(call *Call, req Req, state json.RawMessage) (func(context.Context) (Res, error), error)
}

// command decodes a request for its handler.
type command func(events.Message) (job, error)

// job is a decoded command.
type job struct {
	request json.RawMessage
	key     string
	keepKey bool
	run     func(context.Context, *Call) (any, error)
	recover func(*Call, json.RawMessage) (func(context.Context) (any, error), error)
}

// Handle registers a command.
func Handle[Req, Res any](s *Service, c events.Command[Req, Res], h Handler[Req, Res]) {
	s.commands[c.Name] = func(m events.Message) (job, error) {
		req, err := decodeRequest[Req](m)
		if err != nil {
			return job{}, err
		}
		j := job{keepKey: h.KeepKey}
		if h.Key != nil {
			j.key = h.Key(req)
		}
		j.run = func(ctx context.Context, call *Call) (any, error) { return h.Run(ctx, call, req) }
		j.recover = func(call *Call, state json.RawMessage) (func(context.Context) (any, error), error) {
			finish, err := h.Recover(call, req, state)
			return func(ctx context.Context) (any, error) { return finish(ctx) }, err
		}
		j.request, err = json.Marshal(req)
		return j, err
	}
}

// decode makes even a request that cannot be read a job: one that fails, and so gets its receipt.
func (s *Service) decode(name string, m events.Message, err error) job {
	decode, known := s.commands[name]
	if err == nil && !known {
		err = events.Errorf(events.CodeUnknownCommand, "the %s service has no command %q", s.Name, name).
			WithRemedy("%s", suggest.OneOf(name, slices.Sorted(maps.Keys(s.commands))))
	}
	var j job
	if err == nil {
		j, err = decode(m)
	}
	if err != nil {
		return job{run: func(context.Context, *Call) (any, error) { return nil, err }}
	}
	return j
}

// accept queues a stored command. It runs in the order of the stream and never blocks.
func (s *Service) accept(ctx context.Context, msg jetstream.Msg, meta *jetstream.MsgMetadata) {
	m, err := events.Decode(msg.Data())
	if strings.TrimSpace(m.ID()) == "" {
		m.SetID(events.Key(meta.Timestamp.String()))
	}
	name := msg.Subject()[strings.LastIndexByte(msg.Subject(), '.')+1:]
	call := s.newCall(name, m)
	call.fromBefore = meta.Timestamp.Before(s.started)
	j := s.decode(name, m, err)
	if expires, unset := time.Parse(time.RFC3339, events.Extension(m, events.ExtExpires)); unset == nil && meta.Timestamp.After(expires) {
		j.run = func(context.Context, *Call) (any, error) {
			return nil, events.Errorf(events.CodeExpired, "the %s expired at %s, before it reached this host", name, expires.Local().Format(time.DateTime)).
				WithRemedy("nothing was done; `oats replay` runs it now")
		}
	}
	s.enqueue(ctx, call, j, func() {
		if err := msg.Ack(); err != nil {
			s.Log.Info("a finished command will be delivered again", zap.String("id", call.ID), zap.Error(err))
		}
	})
}

func (s *Service) enqueue(ctx context.Context, call *Call, j job, ack func()) {
	if s.byID.Taken(call.ID) {
		j.key = "" // A repeat only waits for the first one's receipt, and must hold up nobody.
	}
	waitID, doneID := s.byID.Take(call.ID)
	waitKey, doneKey := s.byKey.Take(j.key)
	s.Go(func() {
		defer doneID()
		defer doneKey()
		waitID()
		waitKey()
		call.digest = events.Digest(s.Name, call.name, j.request)
		receipt, repeat := s.earlierReceipt(ctx, call.ID)
		if !repeat {
			s.slots <- struct{}{}
			freeSlot := sync.OnceFunc(func() { <-s.slots })
			call.stepAside = func() {
				freeSlot()
				if !j.keepKey {
					doneKey()
				}
			}
			receipt = call.execute(ctx, j)
			freeSlot()
			receipt = s.store(ctx, call, receipt)
		}
		// A journal that stays would be recovered against whatever took over this command's claims.
		if !repeat || call.recovered {
			call.settle()
		}
		if receipt.Digest == call.digest {
			call.tell(events.TypeReceipt, receipt)
		} else {
			call.tell(events.TypeError, receipt.Reused())
		}
		ack()
	})
}

func (s *Service) earlierReceipt(ctx context.Context, id string) (receipt events.Receipt, found bool) {
	s.insist("look up a receipt", func() (err error) {
		receipt, err = s.Client.Receipt(ctx, id)
		if found = err == nil; errors.Is(err, events.CodeReceiptUnknown) {
			return nil
		}
		return err
	})
	return receipt, found
}

// store keeps the receipt, unless its id has one already, and returns the one that counts.
func (s *Service) store(ctx context.Context, call *Call, receipt events.Receipt) events.Receipt {
	call.boundary("before receipt")
	host := s.Client.Host()
	m, encodeErr := events.NewMessage("receipt-"+receipt.ID, s.source(), events.TypeReceipt, receipt)
	events.SetExtension(&m, events.ExtCause, receipt.ID)
	if receipt.Instance != "" {
		m.SetSubject(receipt.Instance)
	}
	s.insist("store a receipt", func() error {
		err := errors.Join(encodeErr, s.publish(ctx, host.Receipt(receipt.ID, receipt.Status), m,
			jetstream.WithExpectLastSequenceForSubject(0, host.Receipt(receipt.ID, ""))))
		if err == nil {
			return nil
		}
		if first, lookupErr := s.Client.Receipt(ctx, receipt.ID); lookupErr == nil {
			receipt = first
			return nil
		}
		return err
	})
	call.boundary("after receipt")
	code := zap.Skip()
	if receipt.Error != nil {
		code = zap.String("code", string(receipt.Error.Code))
		failure := events.CommandFailed{Ref: call.about, Receipt: receipt.ID, Command: receipt.Command, Status: receipt.Status, Error: receipt.Error}
		if err := call.Emit(ctx, failure); err != nil {
			s.Log.Warn("cannot announce a failure", zap.String("id", receipt.ID), zap.Error(err))
		}
	}
	s.Log.Info(receipt.Command, zap.String("id", receipt.ID), zap.String("status", string(receipt.Status)), code,
		zap.String("instance", receipt.Instance), zap.Duration("took", receipt.FinishedAt.Sub(receipt.StartedAt)))
	return receipt
}

// insist repeats what a command cannot be settled without.
func (s *Service) insist(what string, try func() error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		err := try()
		if err == nil {
			return
		}
		s.Log.Error("cannot "+what, zap.Error(err))
		time.Sleep(pause)
	}
}
