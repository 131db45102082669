package scheduler

import (
	"context"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// status describes a job, with that many of its coming slots.
func (j *job) status(coming int) events.JobStatus {
	status := events.JobStatus{Job: events.Job{ID: j.ID}, Running: j.busy() != nil}
	if j.def != nil {
		status.Job, status.Approved, status.Problem = *j.def, j.item.Approved, events.Classify(j.unfit(), events.CodeScheduleInvalid)
	}
	// A slot that was skipped for it does not hide the run that is under way.
	if r := j.Find((*ledger.Record).Blocks); r != nil && !j.Trigger {
		if status.LastRun = new(r.Run); !r.Followed() {
			status.Attempt = status.LastRun
		}
	} else if n := len(j.Records); n > 0 {
		status.LastRun = new(j.Records[n-1].Run)
	}
	if j.on() && !j.Trigger {
		status.NextRun = new(j.nextSlot)
		for slot := j.nextSlot; len(status.NextRuns) < coming; slot = j.slots.Next(slot) {
			status.NextRuns = append(status.NextRuns, slot)
		}
	}
	return status
}

func (j *job) describe() events.JobResult {
	status := j.status(3)
	if j.Trigger {
		return events.JobResult{Trigger: &status}
	}
	return events.JobResult{Schedule: &status}
}

func (sc *scheduler) show(ctx context.Context, _ *service.Call, ref events.JobRef) (res events.JobResult, err error) {
	err = sc.withJob(ctx, ref, func(j *job) error {
		res = j.describe()
		return nil
	})
	return res, err
}

func (sc *scheduler) list(ctx context.Context, call *service.Call, ref events.JobRef) (list events.JobList, err error) {
	err = sc.inScope(ctx, ref.Place, func(s *scope, _ string) error {
		if all := collect(s.defined(ref.Trigger), func(j *job) events.JobStatus { return j.status(0) }); ref.Trigger {
			list.Triggers = all
		} else {
			list.Schedules = all
		}
		return nil
	})
	list.Scheduler = sc.status(ctx, call, ref.Place)
	return list, err
}

func (sc *scheduler) history(ctx context.Context, _ *service.Call, ref events.JobRef) (events.RunHistory, error) {
	history := events.RunHistory{ID: ref.ID}
	err := sc.withJob(ctx, ref, func(j *job) error {
		history.Runs = collect(j.Records, func(r *ledger.Record) events.Run { return r.Run })
		return nil
	})
	slices.Reverse(history.Runs)
	return history, err
}
