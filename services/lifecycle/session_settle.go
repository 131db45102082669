package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/pkg/events"
)

// settleLimit is how long a restart waits for the commands before it.
const settleLimit = 5 * time.Second

// settle waits for the commands about the instance that have no receipt yet,
// and lists how far they got. It ends none of them.
func (s *start) settle(ctx context.Context) error {
	s.call.StepAside()
	pending, err := s.pending(ctx)
	if err != nil {
		return err
	}
	limit, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	for _, command := range pending {
		if command.Status = s.awaitReceipt(ctx, limit.Done(), command.ID); command.Status == "" {
			s.Result.InFlight = append(s.Result.InFlight, command)
		} else {
			s.Result.Settled = append(s.Result.Settled, command)
		}
	}
	return nil
}

// awaitReceipt returns "" if there is none in time.
func (s *start) awaitReceipt(ctx context.Context, limit <-chan struct{}, id string) events.Status {
	stored := make(chan *nats.Msg, 1)
	if sub, err := s.Client.Conn().ChanSubscribe(events.Live(s.Client.Host().Receipt(id, "")), stored); err == nil {
		defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	}
	receipt, err := s.Client.Receipt(ctx, id)
	if err != nil {
		select {
		case <-stored:
		case <-limit:
		}
		receipt, _ = s.Client.Receipt(ctx, id)
	}
	return receipt.Status
}

// pending reads the queue of commands, which holds each until its receipt is
// stored. Those of lifecycle are left out: claims put them in order.
func (s *start) pending(ctx context.Context) (found []events.PendingCommand, err error) {
	queue, err := s.Client.JetStream().Stream(ctx, events.CommandStream)
	if err != nil {
		return nil, err
	}
	host := s.Client.Host()
	for next := uint64(1); ; {
		stored, err := queue.GetMsg(ctx, next, jetstream.WithGetMsgSubject(host.Command("*", "*")))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		next = stored.Sequence + 1
		m, err := events.Decode(stored.Data)
		if err == nil && !strings.HasPrefix(stored.Subject, host.Command(events.Lifecycle, "")) && s.concerns(ctx, m) {
			found = append(found, events.PendingCommand{ID: m.ID(), Command: stored.Subject[strings.LastIndexByte(stored.Subject, '.')+1:]})
		}
	}
}

// concerns reports whether a command selects this instance, in any of the ways that requests do.
func (s *start) concerns(ctx context.Context, m events.Message) bool {
	// A field of another type is not one of these, and leaves the others readable.
	var req struct {
		events.SessionTarget
		Subject events.Ref `json:"subject"`
	}
	_ = json.Unmarshal(m.Data(), &req)
	if req.Reference != "" {
		now, _ := s.sessionState(ctx)
		return req.Reference == s.Client.Host().Reference(s.Rec.ref(), now.ID)
	} else if req.Subject.Home != "" || req.Home == "" && req.Instance != s.Rec.name() {
		return req.Subject.Home == s.Rec.Home
	}
	rec, err := s.find(ctx, req.Target)
	return err == nil && rec.Home == s.Rec.Home
}
