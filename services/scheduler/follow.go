package scheduler

import (
	"context"
	"errors"
	"fmt"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// follow looks at what the runs have launched. It asks those who know, and does not rely on having heard every event.
func (sc *scheduler) follow(ctx context.Context) {
	for j, r := range sc.records() {
		if !r.Followed() {
			continue
		}
		switch seen := sc.look(ctx, r); {
		case seen == r.Outcome || r.Outcome == events.RunStarted && seen == events.RunActive:
		case r.Outcome == events.RunStarted:
			r.Close(events.RunStarted, "", sc.clock.Now())
			sc.changed(j)
		case seen == events.RunEnded:
			r.Close(seen, r.Reason, sc.clock.Now())
			sc.changed(j, r)
		default:
			r.Outcome = seen
			sc.changed(j, r)
		}
	}
}

// look returns the outcome that a run's instance stands for now. If that cannot be told, nothing changes.
func (sc *scheduler) look(ctx context.Context, r *ledger.Record) events.Outcome {
	found, err := client.Ask(ctx, sc.Client, events.FindSession, events.Target{Home: r.Home})
	if errors.Is(err, events.CodeUnknownInstance) {
		return events.RunEnded
	} else if err != nil {
		return r.Outcome
	}
	switch sessions, err := client.Ask(ctx, sc.Client, events.ListSessions, []events.SessionRef{found}); {
	case err != nil:
	case sessions[0].Running:
		return events.RunActive
	case !files.Exists(r.Home):
		return events.RunEnded // Its retire has been announced before it has let go of the name.
	case sessions[0].State != events.StateUnknown:
		return events.RunStopped
	}
	return r.Outcome
}

// reconcile settles a run whose outcome is unknown, by what is there now.
func (sc *scheduler) reconcile(ctx context.Context, _ *service.Call, req events.JobRequest) (res events.JobResult, err error) {
	err = sc.withJob(ctx, req.JobRef, func(j *job) error {
		verdict, remedy := "nothing to reconcile", ""
		if r := j.Find(func(r *ledger.Record) bool { return r.Outcome == events.RunUnknown && r.Blocks() }); r != nil {
			verdict, remedy = sc.settle(ctx, j, r, req.Force)
		}
		res = j.describe()
		res.Reconciled, res.Remedy = verdict, remedy
		return nil
	})
	return res, err
}

func (sc *scheduler) settle(ctx context.Context, j *job, r *ledger.Record, force bool) (verdict, remedy string) {
	ref, err := events.Ref{}, error(events.Errorf(events.CodeUnknownInstance, "the run named no instance"))
	if r.Instance != "" {
		ref, err = sc.locate(ctx, j.scope.Dir, events.Ref{Instance: r.Instance, Home: r.Home})
	}
	switch {
	case err == nil:
		r.Outcome, r.Reason, r.Launched, r.Instance, r.Home = events.RunLaunched, "adopted", true, ref.Instance, ref.Home
		r.Error, r.ErrorCode = "", ""
		sc.changed(j, r)
		return "adopted", ""
	// A spawn that left no home has had no effect. Of a command, that cannot be said.
	case force || r.Kind == events.JobSpawn && errors.Is(err, events.CodeUnknownInstance):
		r.Close(events.RunUnknown, "cleared", sc.clock.Now())
		sc.changed(j)
		return "cleared", ""
	}
	return "unknown", fmt.Sprintf("%v; check what it did, then run `oats schedule reconcile %s --clear`", err, j.ID)
}
