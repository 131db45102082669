package scheduler

import (
	"context"
	"maps"
	"slices"
	"time"

	"oats.example/oats/internal/service"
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
		flights = slices.DeleteFunc(collect(jobs, func(j *job) chan struct{} { return sc.flights[made[j].ID] }), func(c chan struct{}) bool { return c == nil })
		return nil
	})
	for _, landed := range flights {
		<-landed
	}
	_ = sc.locked(func() error {
		res.Considered = append(res.Considered, collect(due, func(j *job) events.Considered { return j.considered(made[j]) })...)
		res.Scheduler.Live = sc.live()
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
	look := func(scopes ...*scope) error {
		res.TickedAt = sc.clock.Now()
		res.Minute, res.Considered = res.TickedAt.Truncate(time.Minute), []events.Considered{}
		var due []*job
		for _, s := range scopes {
			for _, j := range s.defined(false) {
				seen := events.Considered{Workspace: s.Dir, ID: j.ID, Minute: res.Minute, Action: events.RunSkipped}
				switch {
				case j.invalid != nil:
					seen.Action, seen.Error = events.RunInvalid, j.invalid.Error()
				case j.def.Disabled() || !j.slots.Next(res.Minute.Add(-time.Second)).Equal(res.Minute):
					continue
				case !j.on():
					seen.Reason = "not approved"
				case !j.Cursor.Before(res.Minute):
					seen.Reason = "this minute has been dealt with"
				default:
					due = append(due, j)
					continue
				}
				res.Considered = append(res.Considered, seen)
			}
		}
		res.Considered = append(res.Considered, take(due, res.TickedAt)...)
		return nil
	}
	if !req.Host {
		err = sc.inScope(ctx, req.Place, func(s *scope, _ string) error { return look(s) })
	} else {
		err = sc.locked(func() error {
			var sound []*scope
			for _, dir := range slices.Sorted(maps.Keys(sc.scopes)) {
				if s, err := sc.open(ctx, dir); err == nil {
					sound = append(sound, s)
				}
			}
			sc.follow(ctx)
			return look(sound...)
		})
	}
	res.Scheduler = sc.status(ctx, call, req.Place)
	return res, err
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
