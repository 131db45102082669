package operations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// mostHops ends a chain of bound commands that answer each other's events.
const mostHops = 8

// bindings turns each event that a capability binds into a deliver command.
// Until one is approved it does not read the events at all.
type bindings struct {
	*service.Service
	life context.Context
	// since has the time from which each bound type counts.
	since     atomic.Pointer[map[string]time.Time]
	mu        sync.Mutex
	following bool
}

// header is what delivery reads of an event's data.
type header struct {
	events.Ref
	Hops    int    `json:"hops"`
	Command string `json:"command"`
	State   string `json:"state"`
	Status  string `json:"status"`
}

// boundAs returns what a key of `on` is matched against: an event's type and,
// for a session's state or a failed command, that state or status.
func boundAs(m events.Message) string {
	if m.Type() != events.TypeSessionState && m.Type() != events.TypeCommandFailed {
		return m.Type()
	}
	about, _ := events.Data[header](m) // What cannot be read is missing.
	return m.Type() + "." + cmp.Or(about.State, about.Status)
}

func (b *bindings) refresh(ctx context.Context, _ *service.Call, _ events.None) (events.None, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	since, err := client.Ask(ctx, b.Client, events.BoundTypes, events.None{})
	if err != nil {
		return events.None{}, err
	}
	if b.since.Store(&since); len(since) > 0 && !b.following {
		b.following = true
		first := slices.MinFunc(slices.Collect(maps.Values(since)), time.Time.Compare)
		go b.keepTrying("follow events", func() error { return b.Follow(b.life, first, b.dispatch) })
	}
	return events.None{}, nil
}

func (b *bindings) keepTrying(what string, try func() error) {
	for err := try(); err != nil && b.life.Err() == nil; err = try() {
		b.Log.Warn("cannot "+what, zap.Error(err))
		select {
		case <-b.life.Done():
		case <-time.After(time.Second):
		}
	}
}

func (b *bindings) wants(m events.Message) bool {
	name := boundAs(m)
	for key, since := range *b.since.Load() {
		if events.Binds(key, name) && !m.Time().Before(since) {
			return true
		}
	}
	return false
}

// dispatch can be repeated: each delivery has the same id every time.
func (b *bindings) dispatch(m events.Message, raw []byte) error {
	if !b.wants(m) {
		return nil
	}
	about, _ := events.Data[header](m) // What cannot be read is missing.
	// A failed delivery must not cause another.
	if about.Workspace == "" || m.Type() == events.TypeCommandFailed && about.Command == events.Deliver.Name {
		return nil
	} else if about.Hops >= mostHops {
		b.Log.Warn("bound commands keep answering each other; this event is not delivered", zap.String("id", m.ID()), zap.String("type", m.Type()))
		return nil
	}
	err := b.fanOut(b.life, m, raw, about.Ref)
	if _, refused := errors.AsType[*events.Error](err); refused && !errors.Is(err, events.CodeDaemon) {
		// One workspace's broken config must not hold up the others. A delivery
		// for no command looks again, and leaves a receipt that can be replayed.
		return b.send(b.life, m.ID(), events.Delivery{Subject: events.HookSubject{Ref: about.Ref}, Event: raw})
	}
	return err
}

func (b *bindings) fanOut(ctx context.Context, m events.Message, raw []byte, about events.Ref) error {
	deliveries, err := client.Ask(ctx, b.Client, events.FindBindings, events.BindingQuery{Ref: about, Type: boundAs(m)})
	for i := 0; i < len(deliveries) && err == nil; i++ {
		deliveries[i].Event = raw
		err = b.send(ctx, m.ID(), deliveries[i])
	}
	return err
}

func (b *bindings) send(ctx context.Context, eventID string, d events.Delivery) error {
	id := events.Key(strings.Join([]string{eventID, d.Hook.ID, d.On}, "\x00"))[:16]
	return b.Client.Send(ctx, events.Route(events.Deliver), d, client.WithID(id), client.CausedBy(eventID))
}

// deliver runs a bound command as a hook is run, with the event in a file.
func (o *operations) deliver(ctx context.Context, call *service.Call, d events.Delivery) (events.DeliveryResult, error) {
	result := events.DeliveryResult{Capability: d.Hook.ID}
	call.About(d.Subject.Ref)
	m, err := events.Decode(d.Event)
	if err != nil {
		return result, err
	} else if d.On == "" {
		return result, o.bindings.fanOut(ctx, m, d.Event, d.Subject.Ref)
	}
	env, err := o.environment(ctx, call, d.Subject.Ref, d.Path)
	if err != nil {
		return result, err
	}
	file, err := o.scratchFile(d.Event)
	if err != nil {
		return result, err
	}
	defer os.Remove(file)
	if err := call.Journal(events.None{}); err != nil {
		return result, err
	}
	call.StepAside()
	about, _ := events.Data[header](m)
	variables := map[string]string{"OATS_EVENT": m.Type(), "OATS_EVENT_ID": m.ID(), "OATS_EVENT_FILE": file, "OATS_EVENT_HOPS": strconv.Itoa(about.Hops + 1)}
	return result, call.Step(d.Hook.ID+" on "+m.Type(), func() error {
		outcome := o.runHook(ctx, events.HookRun{Event: d.On, Subject: d.Subject, Hook: d.Hook, Also: d.Pending, Env: call.ForSubprocess(env)}, variables)
		if outcome.Failure != nil {
			return outcome.Failure
		}
		result.Warnings = outcome.Warnings(d.Hook.ID)
		return nil
	})
}

func (o *operations) recoverDelivery(call *service.Call, d events.Delivery, _ json.RawMessage) (func(context.Context) (events.DeliveryResult, error), error) {
	call.About(d.Subject.Ref)
	return func(ctx context.Context) (events.DeliveryResult, error) {
		if d.Repeatable {
			return o.deliver(ctx, call, d)
		}
		return events.DeliveryResult{}, events.Errorf(events.CodeUnconfirmed, "the daemon was interrupted while %s handled %s", d.Hook.ID, d.On).
			WithRemedy("check what it did; `oats replay --force` runs it again")
	}, nil
}
