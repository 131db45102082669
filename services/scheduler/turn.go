package scheduler

import (
	"cmp"
	"context"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// live counts the runs that hold one of the host's places.
func (sc *scheduler) live() (count int) {
	for _, r := range sc.records() {
		if r.Holds() {
			count++
		}
	}
	return count
}

// giveTurns starts the runs that are due while there are places, first those of the jobs that have waited longest for a turn.
func (sc *scheduler) giveTurns() {
	var waiting []*job
	for j, r := range sc.records() {
		switch {
		case r.Outcome != events.RunDue || j.scope.problem != nil:
		case !j.on():
			r.Close(events.RunSkipped, j.whyOff(), sc.clock.Now())
			sc.changed(j, r)
		case r == j.With(events.RunDue):
			waiting = append(waiting, j)
		}
	}
	slices.SortFunc(waiting, func(a, b *job) int { return cmp.Or(a.Fired.Compare(b.Fired), cmp.Compare(a.Prefix, b.Prefix)) })
	free := sc.settings.places() - sc.live()
	for _, j := range waiting {
		switch r := j.With(events.RunDue); {
		case j.With(events.RunFiring) != nil && j.def.Kind != events.JobWebhook:
			// A trigger's events take effect in order. Only a receiver that is down must not hold up the next.
		case free <= 0 && (ledger.NeedsPlace(j.def.Kind) || sc.wouldStart(j, r)):
			r.Reason = ledger.HostBusy
		case sc.begin(j, r) == nil:
			if sc.send(j, r); r.Holds() {
				free--
			}
			if j.With(events.RunDue) != nil {
				sc.poke()
			}
		}
	}
}

// wouldStart reports whether a trigger's wake has to start a session, for which it needs a place.
func (sc *scheduler) wouldStart(j *job, r *ledger.Record) bool {
	if !j.Trigger || j.def.Kind != events.JobWake {
		return false
	}
	event, _ := events.Decode(r.Payload) // It was decoded when it was taken.
	about, _ := events.Data[events.Ref](event)
	home := cmp.Or(j.def.Home, about.Home)
	return home != "" && sc.look(sc.life, &ledger.Record{Run: events.Run{Home: home}}) == events.RunStopped
}

// begin stores that a run is firing, which must come before any of its effects.
func (sc *scheduler) begin(j *job, r *ledger.Record) error {
	j.Fired = sc.clock.Now()
	r.Outcome, r.Reason, r.StartedAt, r.Kind, r.Action = events.RunFiring, "", j.Fired, j.def.Kind, &j.def.Action
	err := sc.saveLedger(j)
	if err != nil {
		sc.conclude(j, r, failed(err))
	}
	return err
}

// send gives the command that carries out a run.
func (sc *scheduler) send(j *job, r *ledger.Record) {
	id, landed := r.ID, make(chan struct{})
	req := events.FireRequest{Scope: j.scope.Dir, JobName: j.JobName, ScheduledFor: r.ScheduledFor, Event: r.Payload}
	sc.flights[id] = landed
	go func(cause string) {
		defer close(landed)
		_, err := client.Do(sc.life, sc.Client, events.Fire, req, client.WithID(id), client.CausedBy(cause))
		if sc.life.Err() != nil {
			return // The next daemon sends it again.
		}
		_ = sc.locked(func() error {
			// The handler has concluded it, unless it was never called.
			if delete(sc.flights, id); r.Outcome == events.RunFiring && err != nil {
				sc.conclude(j, r, failed(err))
			} else if r.Outcome == events.RunFiring {
				sc.conclude(j, r, result{outcome: events.RunSkipped, reason: "it has fired before"})
			}
			return nil
		})
	}(r.Event)
}

// beginNow begins a run that someone asked for, or says why not. Force overrides the switch and the host's limit.
func (sc *scheduler) beginNow(j *job, run events.Run, force bool) (*ledger.Record, error) {
	if err := j.unfit(); err != nil {
		return nil, err
	} else if j.def.Disabled() && !force {
		return nil, events.Errorf(events.CodeScheduleDisabled, "%s is disabled", j.ID).WithRemedy("run `oats %s enable %s`", j.Noun(), j.ID)
	} else if err := j.busy(); err != nil && !j.Trigger {
		return nil, err
	} else if ledger.NeedsPlace(j.def.Kind) && sc.live() >= sc.settings.places() && !force {
		return nil, events.Errorf(events.CodeSchedulerBusy, "%s: all %d places are taken", ledger.HostBusy, sc.settings.places()).
			WithRemedy("wait, or allow more with `oats schedule host limit N`")
	}
	if waiting := j.With(events.RunDue); waiting != nil && !j.Trigger {
		waiting.Close(events.RunSkipped, ledger.StillRunning, sc.clock.Now())
		sc.changed(j, waiting)
	}
	run.Manual = true
	r := j.Add(run)
	return r, sc.begin(j, r)
}

// busy says which run is in the way of another.
func (j *job) busy() *events.Error {
	switch r := j.Find((*ledger.Record).Blocks); {
	case r == nil:
		return nil
	case r.Outcome == events.RunUnknown:
		return events.Errorf(events.CodeScheduleUnresolved, "the outcome of the last run of %s is unknown: %s", j.ID, r.Error).
			WithRemedy("run `oats schedule reconcile %s`", j.ID)
	case r.Followed():
		return events.Errorf(events.CodeScheduleRunning, "%s is %s as %s", j.ID, ledger.StillRunning, r.Instance).WithRemedy("wait, or run `oats retire %s`", r.Instance)
	}
	return events.Errorf(events.CodeScheduleRunning, "%s is %s", j.ID, ledger.StillRunning).WithRemedy("wait for it")
}

// runNow runs a schedule outside its slots. It succeeds once the run has an outcome, whichever that is.
func (sc *scheduler) runNow(ctx context.Context, call *service.Call, req events.JobRequest) (res events.JobResult, err error) {
	if req.Trigger {
		return res, events.Errorf(events.CodeBadArgs, "only an event runs a trigger").WithRemedy("`oats trigger test %s` shows which would", req.ID)
	}
	call.StepAside()
	var j *job
	var r *ledger.Record
	var landed chan struct{}
	err = sc.withJob(ctx, req.JobRef, func(found *job) (err error) {
		j = found
		id := j.Prefix + "-manual-" + events.Key(call.ID)[:8]
		if r = j.ByID(id); r == nil {
			if r, err = sc.beginNow(j, events.Run{ID: id, ScheduledFor: sc.clock.Now()}, req.Force); err == nil {
				sc.send(j, r)
			}
		}
		landed = sc.flights[id]
		return err
	})
	if err != nil {
		return res, err
	} else if landed != nil {
		<-landed
	}
	err = sc.locked(func() error {
		res = j.describe()
		res.Run, res.Considered = new(reported(r)), []events.Considered{j.considered(r)}
		return nil
	})
	return res, err
}

// reported is a run as whoever started it hears of it: launched, even if it has been seen at work since.
func reported(r *ledger.Record) events.Run {
	run := r.Run
	if run.Outcome == events.RunActive {
		run.Outcome = events.RunLaunched
	}
	return run
}
