package scheduler

import (
	"context"
	"time"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// tick looks at the current minute as the loop does, but also for the schedules
// that were set up during it. It waits for the runs that it starts.
func (sc *scheduler) tick(ctx context.Context, call *service.Call, req events.TickRequest) (events.TickResult, error) {
	call.StepAside()
	made := map[*job]*ledger.Record{}
	var due []*job
	var flights []chan struct{}
	res, err := sc.consider(ctx, call, req, func(jobs []*job, now time.Time) []events.Considered {
		for _, j := range jobs {
			sc.advance(j, j.thisMinute(now), now)
			made[j] = j.Records[len(j.Records)-1]
		}
		due = jobs
		sc.giveTurns()
		for _, r := range made {
			if landed := sc.flights[r.ID]; landed != nil {
				flights = append(flights, landed)
			}
		}
		return nil
	})
	for _, landed := range flights {
		<-landed
	}
	_ = sc.locked(func() error {
		res.Considered = append(res.Considered, collect(due, func(j *job) events.Considered { return j.considered(made[j]) })...)
		res.Scheduler.Live, res.Scheduler.LastTick = sc.live(), sc.lastTick
		return nil
	})
	return res, err
}

func (sc *scheduler) previewTick(ctx context.Context, call *service.Call, req events.TickRequest) (events.TickResult, error) {
	return sc.consider(ctx, call, req, func(jobs []*job, now time.Time) []events.Considered {
		return collect(jobs, func(j *job) events.Considered {
			scratch := j.Ledger
			scratch.Records = collect(j.Records, func(r *ledger.Record) *ledger.Record { return new(*r) })
			scratch.Advance(j.thisMinute(now), now)
			return j.considered(scratch.Records[len(scratch.Records)-1])
		})
	})
}

// consider hands to take, under the lock, the schedules that are due this minute and have no record of it.
func (sc *scheduler) consider(
	ctx context.Context, call *service.Call, req events.TickRequest, take func([]*job, time.Time) []events.Considered,
) (res events.TickResult, err error) {
	res.Scheduler = sc.status(ctx, call, req.Place)
	dirs := res.Scheduler.Workspaces
	if !req.Host {
		here, err := client.Ask(ctx, sc.Client, events.FindJobScope, req.Place)
		if err != nil {
			return res, err
		}
		dirs = []string{here.Scope}
	}
	err = sc.locked(func() error {
		var jobs []*job
		for _, dir := range dirs {
			if s, err := sc.open(ctx, dir); err == nil {
				jobs = append(jobs, s.defined(false)...)
			} else if !req.Host {
				return err
			}
		}
		sc.follow(ctx)
		res.TickedAt = sc.clock.Now()
		res.Minute = res.TickedAt.Truncate(time.Minute)
		due, others := sortOut(jobs, res.Minute)
		res.Considered = append(others, take(due, res.TickedAt)...)
		return nil
	})
	return res, err
}

// sortOut returns the schedules that should run in a minute, and says why others that might will not.
func sortOut(jobs []*job, minute time.Time) (due []*job, others []events.Considered) {
	others = []events.Considered{}
	for _, j := range jobs {
		seen := events.Considered{Workspace: j.scope.Dir, ID: j.ID, Minute: minute, Action: events.RunSkipped}
		switch {
		case j.invalid != nil:
			seen.Action, seen.Error = events.RunInvalid, j.invalid.Error()
		case j.def.Disabled() || !j.slots.Next(minute.Add(-time.Second)).Equal(minute):
			continue
		case !j.on():
			seen.Reason = ledger.NotApproved
		case !j.Cursor.Before(minute):
			seen.Reason = "this minute has been dealt with"
		default:
			due = append(due, j)
			continue
		}
		others = append(others, seen)
	}
	return due, others
}

func (j *job) thisMinute(now time.Time) ledger.Schedule {
	schedule := j.schedule()
	if before := now.Truncate(time.Minute).Add(-time.Second); schedule.Since.After(before) {
		schedule.Since = before
	}
	return schedule
}

func (j *job) considered(r *ledger.Record) events.Considered {
	return events.Considered{
		Workspace: j.scope.Dir, ID: j.ID, Minute: r.ScheduledFor.Truncate(time.Minute),
		Action: reported(r).Outcome, Reason: r.Reason, Error: r.Error, Instance: r.Instance,
	}
}

func collect[A, B any](items []A, of func(A) B) []B {
	out := make([]B, len(items))
	for i, item := range items {
		out[i] = of(item)
	}
	return out
}
