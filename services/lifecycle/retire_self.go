package lifecycle

import (
	"context"
	"encoding/json"
	"time"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// selfDelay lets the agent see the answer before its session ends.
const selfDelay = time.Second

// retireSelf has an ordinary retire follow shortly. The caller is one of the
// processes that a retire ends, so it could never get that one's receipt.
func (l *lifecycle) retireSelf(ctx context.Context, call *service.Call, req events.RetireRequest) (events.DeferredRetire, error) {
	rec, err := l.find(ctx, req.Target)
	if err != nil {
		return events.DeferredRetire{}, err
	}
	call.About(rec.ref())
	if err := l.checkRetirable(ctx, rec, req); err != nil {
		return events.DeferredRetire{}, err
	}
	result := events.DeferredRetire{Retired: rec.name(), Agent: rec.Agent, Deferred: true, CompletesInSec: int(selfDelay / time.Second), Receipt: events.Key(call.ID)[:16]}
	if pending := rec.Pending; pending != nil && pending.Receipt != result.Receipt && time.Since(pending.RequestedAt) < 10*selfDelay {
		result.AlreadyScheduled, result.Receipt = true, pending.Receipt
		return result, nil
	}
	req.Target = rec.target()
	later := events.LaterRequest{At: time.Now().Add(selfDelay), ID: result.Receipt, Service: events.Retire.Service, Command: events.Retire.Name}
	if later.Request, err = json.Marshal(req); err == nil {
		err = l.Client.Send(ctx, events.Route(events.Later), later, client.CausedBy(call.ID))
	}
	if err != nil {
		return result, events.Errorf(events.CodeSelfRetireFailed, "cannot schedule the retire: %v", err).WithRemedy("have someone else run `oats retire %s`", rec.name())
	}
	return result, l.registry.update(rec.Home, func(rec *record) {
		rec.Pending = &events.RetirePending{Instance: rec.name(), RequestedAt: time.Now().UTC(), Receipt: result.Receipt}
	})
}
