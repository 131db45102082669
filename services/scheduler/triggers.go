package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// consumerName is the durable consumer that all triggers share.
const consumerName = "scheduler-triggers"

func (sc *scheduler) endOfHistory(ctx context.Context) (end ledger.Position, err error) {
	stream, err := sc.Client.JetStream().Stream(ctx, events.EventStream)
	if err != nil {
		return end, err
	}
	return ledger.Position{Store: stream.CachedInfo().Created, Sequence: stream.CachedInfo().State.LastSeq}, nil
}

// listen passes each stored event to the triggers. It is acknowledged once their ledgers have it.
func (sc *scheduler) listen() {
	for sc.life.Err() == nil {
		err := sc.Client.Persist(sc.life, func(ctx context.Context) error {
			consumer, store, err := sc.resumeConsumer(ctx)
			if err != nil {
				return err
			}
			return client.Consume(ctx, consumer, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) (bool, error) {
				if err := sc.offer(ctx, msg.Data(), ledger.Position{Store: store, Sequence: meta.Sequence.Stream}); err != nil {
					return false, err
				}
				return true, msg.Ack()
			})
		})
		if sc.life.Err() == nil {
			sc.Log.Error("triggers cannot read events", zap.Error(err))
			sc.clock.Until(sc.life, sc.clock.Now().Add(time.Second))
		}
	}
}

// resumeConsumer makes the consumer anew where the last one left off, so that
// what a crash left unacknowledged comes at once. It passes over the events
// from before the oldest trigger.
func (sc *scheduler) resumeConsumer(ctx context.Context) (_ jetstream.Consumer, store time.Time, err error) {
	end, err := sc.endOfHistory(ctx)
	if err != nil {
		return nil, store, err
	}
	done := end.Sequence
	sc.mu.Lock()
	for _, s := range sc.scopes {
		for _, j := range s.jobs {
			if state := s.SetUp[j.Item()]; j.hears() || j.Trigger && state.When != "" {
				done = min(done, state.After.In(end.Store))
			}
		}
	}
	sc.mu.Unlock()
	js := sc.Client.JetStream()
	if last, err := js.Consumer(ctx, events.EventStream, consumerName); err == nil {
		done = max(done, last.CachedInfo().AckFloor.Stream)
		if err := js.DeleteConsumer(ctx, events.EventStream, consumerName); err != nil {
			return nil, store, err
		}
	}
	consumer, err := js.CreateConsumer(ctx, events.EventStream, jetstream.ConsumerConfig{
		Durable: consumerName, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: done + 1,
		AckPolicy: jetstream.AckAllPolicy, AckWait: math.MaxInt32 * time.Second,
	})
	return consumer, end.Store, err
}

// offer enters an event in the ledger of each trigger that it matches. A scope with a problem keeps its place instead.
func (sc *scheduler) offer(ctx context.Context, raw []byte, at ledger.Position) (failures error) {
	m, err := events.Decode(raw)
	if err != nil {
		return nil // What is no CloudEvent matches nothing.
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for _, s := range sc.scopes {
		switch sc.refresh(ctx, s); {
		case s.problem == nil:
			failures = errors.Join(failures, sc.saveEntered(s, sc.enter(s, m, raw, at)))
		case s.Behind == nil:
			s.Behind = &ledger.Position{Store: at.Store, Sequence: at.Sequence - 1}
			if err := sc.saveScope(s); err != nil {
				s.Behind, failures = nil, errors.Join(failures, err)
			}
		}
	}
	return failures
}

// enter gives an event to a scope's triggers, and reports whether its loops have changed.
func (sc *scheduler) enter(s *scope, m events.Message, raw []byte, at ledger.Position) (changed bool) {
	if len(s.triggers) == 0 {
		return false
	}
	laps, changed := s.loops.Observe(m, at, sc.lapsOf)
	for _, j := range s.triggers {
		if state := s.SetUp[j.Item()]; !j.hears() || at.Sequence <= state.After.In(at.Store) || !matches(*state.Match, s.Dir, m) || j.echoes(m) {
			continue
		}
		e := ledger.Event{ID: m.ID(), Raw: raw, At: at, Time: m.Time(), Depth: sc.depthOf(m), Laps: laps, Skip: j.whyOff()}
		if r := j.Take(*j.def, e, sc.clock.Now()); r != nil {
			sc.changed(j, r)
		}
		sc.changed(j)
		sc.poke()
	}
	return changed
}

// saveEntered stores what events have changed in a scope.
func (sc *scheduler) saveEntered(s *scope, loopsChanged bool) (err error) {
	for _, j := range s.triggers {
		if j.unsaved {
			err = errors.Join(err, sc.saveLedger(j))
		}
	}
	if err != nil || !loopsChanged {
		return err
	}
	return saveState(sc.statePath(events.Key(s.Dir), loopsFile), s.loops)
}

// catchUp gives a scope's triggers the events that came while it had a problem. They know any that come again.
func (sc *scheduler) catchUp(ctx context.Context, s *scope) error {
	end, err := sc.endOfHistory(ctx)
	if err == nil && slices.ContainsFunc(s.triggers, (*job).hears) {
		err = sc.Client.Events(ctx, client.Filter{After: s.Behind.In(end.Store)}, func(m events.Message) error {
			sequence, _ := strconv.ParseUint(events.Extension(m, events.ExtSequence), 10, 64) // The reader has just set it.
			m.SetExtension(events.ExtSequence, nil)
			raw, err := m.MarshalJSON()
			sc.enter(s, m, raw, ledger.Position{Store: end.Store, Sequence: sequence})
			return err
		})
	}
	if err = errors.Join(err, sc.saveEntered(s, true)); err != nil {
		return err
	}
	s.Behind = nil
	return sc.saveScope(s)
}

// lapsOf returns the laps of the trigger's run that gave the command with this id.
func (sc *scheduler) lapsOf(id string) (ledger.Laps, bool) {
	if ledger.DepthOf(id) == 0 {
		return 0, false
	}
	for _, r := range sc.records() {
		if strings.HasPrefix(id+"-", r.ID+"-") {
			return r.Laps, true
		}
	}
	return 0, true
}

// echoes reports whether an event is about this webhook's or notice's own run. Telling of that only makes another.
func (j *job) echoes(m events.Message) bool {
	return (j.def.Kind == events.JobWebhook || j.def.Kind == events.JobNotify) && strings.HasPrefix(events.Extension(m, events.ExtCause), j.Prefix+"-")
}

// depthOf counts the triggers in a row that led to an event: by the command
// that caused it, or by the instance that it is about.
func (sc *scheduler) depthOf(m events.Message) int {
	depth := ledger.DepthOf(events.Extension(m, events.ExtCause))
	about, _ := events.Data[events.Ref](m)
	for _, r := range sc.records() {
		// An instance's last events are stored a moment after it is gone.
		if r.Launched && r.Kind != events.JobWake && r.Home == about.Home && (r.EndedAt.IsZero() || m.Time().Before(r.EndedAt.Add(time.Second))) {
			depth = max(depth, r.Depth)
		}
	}
	return depth
}

func matches(match events.Match, scope string, m events.Message) bool {
	if !events.Binds(match.On, m.Type()) {
		return false
	}
	data := dataOf(m)
	for name, values := range match.Where {
		if !slices.Contains(strings.Split(values, ","), field(data, name)) {
			return false
		}
	}
	return (match.Soul == "" || field(data, "agent") == match.Soul) && (isSet(match.Anywhere) || files.Within(scope, field(data, "workspace")))
}

func dataOf(m events.Message) any {
	data, _ := events.Data[any](m) // Without data it has no fields.
	return data
}

// field returns the value at a path such as run.outcome, as text. It is empty if there is none.
func field(data any, path string) string {
	for key := range strings.SplitSeq(path, ".") {
		object, _ := data.(map[string]any)
		data = object[key]
	}
	if text, isText := data.(string); isText || data == nil {
		return text
	}
	raw, _ := json.Marshal(data) // It came from JSON.
	return string(raw)
}

// testTrigger looks through the history, and fires nothing.
func (sc *scheduler) testTrigger(ctx context.Context, _ *service.Call, ref events.JobRef) (test events.TriggerTest, err error) {
	const shown = 5
	var scope string
	ref.Trigger, test.Events = true, []events.Message{}
	if err := sc.withJob(ctx, ref, func(j *job) error {
		test.Trigger, scope = j.status(0), j.scope.Dir
		return j.invalid
	}); err != nil {
		return test, err
	}
	err = sc.Client.Events(ctx, client.Filter{Type: test.Trigger.On}, func(m events.Message) error {
		if matches(test.Trigger.Match, scope, m) {
			test.Matched, test.Events = test.Matched+1, append(test.Events[max(0, len(test.Events)+1-shown):], m)
		}
		return nil
	})
	return test, err
}
