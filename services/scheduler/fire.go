package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"go.uber.org/zap"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// firing is one run while it is carried out, outside the lock.
//
// After a crash it is carried out again. That repeats nothing, since the ids of
// the commands that it gives derive from its own. A webhook or a notice may go
// out twice. A program cannot be repeated, so it is journalled and ends as unknown.
type firing struct {
	*scheduler
	call   *service.Call
	req    events.FireRequest
	job    *job
	record *ledger.Record
	// run and action are copies that need no lock. Action is nil if the run is over.
	run    events.Run
	action *events.Action
	// about is the subject of a trigger's event.
	about events.Ref
	path  string
	env   environ.Env
}

// result is how a run came out.
type result struct {
	outcome events.Outcome
	// ref is what it launched, or the instance that it was about.
	ref      events.Ref
	launched bool
	reason   string
	err      error
}

func failed(err error) result { return result{outcome: events.RunFailed, err: err} }

func (sc *scheduler) fire(ctx context.Context, call *service.Call, req events.FireRequest) (events.Run, error) {
	return sc.fireWith(ctx, call, req, func(f *firing) result {
		if err := call.Emit(ctx, f.job.fact(f.run)); err != nil {
			sc.Log.Warn("cannot announce a run", zap.Error(err))
		}
		if err := f.prepare(ctx); err != nil {
			return failed(err)
		}
		return map[string]func(context.Context) result{
			events.JobSpawn: f.spawn, events.JobCommand: f.command, events.JobOperation: f.operation,
			events.JobWake: f.wake, events.JobWebhook: f.webhook, events.JobNotify: f.notify,
		}[f.action.Kind](ctx)
	})
}

func (sc *scheduler) recoverFire(call *service.Call, req events.FireRequest, _ json.RawMessage) (func(context.Context) (events.Run, error), error) {
	return func(ctx context.Context) (events.Run, error) {
		return sc.fireWith(ctx, call, req, func(*firing) result {
			return result{outcome: events.RunUnknown, err: events.Errorf(events.CodeInterrupted, "the daemon was interrupted while the command ran")}
		})
	}, nil
}

func (sc *scheduler) fireWith(ctx context.Context, call *service.Call, req events.FireRequest, act func(*firing) result) (events.Run, error) {
	call.StepAside()
	f := &firing{scheduler: sc, call: call, req: req}
	if err := f.claim(ctx); err != nil {
		return events.Run{}, err
	} else if f.action == nil {
		return f.answer(nil)
	}
	res := act(f)
	_ = sc.locked(func() error {
		sc.conclude(f.job, f.record, res)
		f.run = f.record.Run
		return nil
	})
	call.About(f.job.fact(f.run).Ref)
	return f.answer(res.err)
}

// claim finds the run's record. A replay has none, and has to get its turn as a run by hand does.
func (f *firing) claim(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, err := f.open(ctx, f.req.Scope)
	if s == nil {
		return err
	}
	if f.job = s.jobs[f.req.JobName]; f.job != nil {
		f.record = f.job.ByID(f.call.ID)
	}
	event, eventErr := events.Decode(f.req.Event)
	if f.req.Trigger && eventErr != nil {
		return eventErr
	}
	if f.record == nil {
		if err == nil {
			f.job, err = s.find(f.req.JobName)
		}
		if err == nil {
			f.follow(ctx)
			f.record, err = f.beginNow(f.job, events.Run{ID: f.call.ID, ScheduledFor: f.req.ScheduledFor, Event: event.ID(), Depth: ledger.DepthOf(f.call.ID)}, false)
		}
		if err != nil {
			return err
		}
	}
	f.about, _ = events.Data[events.Ref](event) // A schedule's run is about nothing.
	f.run, f.action, f.path = f.record.Run, f.record.Action, s.Paths[s.SetUp[f.job.Item()].Path]
	return nil
}

// prepare settles the environment: that of unattended work, and what the session behind a trigger's event has.
func (f *firing) prepare(ctx context.Context) (err error) {
	if f.env, err = environ.Unattended(f.Dir.Env(), f.path); err != nil {
		return err
	}
	if f.about.Home != "" && f.action.Kind != events.JobWebhook && f.action.Kind != events.JobNotify {
		session, _ := client.Ask(ctx, f.Client, events.SessionEnv, f.about) // One that has ended may have none.
		own := f.env.Names()
		f.env = append(environ.Env(session).Anonymous().Keep(func(name string) bool { return !slices.Contains(own, name) }), f.env...)
	}
	if f.req.Trigger {
		f.env = f.env.With(map[string]string{events.CauseVariable: f.run.ID})
	}
	return nil
}

// give gives a command on the run's behalf, and says what its failure, if any, makes of the run.
func give[Req, Res any](ctx context.Context, f *firing, command events.Command[Req, Res], req Req) (res Res, failure *result) {
	receipt, err := f.Client.Submit(ctx, events.Route(command), req, client.WithID(f.run.ID+"-"+command.Name), client.CausedBy(f.run.ID), client.WithEnv(f.env))
	switch {
	case err != nil:
		return res, &result{outcome: events.RunUnknown, err: err}
	case receipt.Error != nil:
		// Only a spawn's receipt is about what it launched.
		if failure = new(refused(receipt.Error, receipt.Status == events.Unconfirmed)); failure.outcome == events.RunUnknown && command.Name == events.Spawn.Name {
			failure.ref.Instance = receipt.Instance
		}
		return res, failure
	}
	if err := json.Unmarshal(receipt.Result, &res); err != nil {
		return res, &result{outcome: events.RunUnknown, err: err}
	}
	return res, nil
}

// conclude records how a run came out.
func (sc *scheduler) conclude(j *job, r *ledger.Record, res result) {
	r.Close(res.outcome, res.reason, sc.clock.Now())
	r.Instance, r.Home, r.Launched = res.ref.Instance, res.ref.Home, res.launched
	if e := events.Classify(res.err, events.CodeScheduleFailed); e != nil {
		r.Error, r.ErrorCode = e.Message, e.Code
	}
	// A trigger's other events are not held up by one that is unknown.
	if res.launched || res.outcome == events.RunUnknown && !j.Trigger {
		r.Reopen()
	}
	sc.changed(j, r)
}

// answer makes a run the result of its command, so that one which failed can be replayed.
func (f *firing) answer(cause error) (events.Run, error) {
	if f.run.Error == "" {
		return f.run, nil
	}
	e := cmp.Or(events.Classify(cause, events.CodeScheduleFailed), &events.Error{Code: f.run.ErrorCode, Message: f.run.Error})
	e.Message, e.Remedy = f.job.Noun()+" "+f.job.ID+": "+e.Message, cmp.Or(e.Remedy, "mend the cause, then run `oats replay "+f.run.ID+"`")
	if f.run.Outcome != events.RunUnknown {
		return f.run, e.WithDetails(f.run)
	}
	if e.Code, e.Remedy = events.CodeUnconfirmed, "check what it did"; !f.job.Trigger {
		e.Remedy += ", then run `oats schedule reconcile " + f.job.ID + "`"
	}
	return f.run, e.WithDetails(f.run)
}
