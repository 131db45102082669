// Package scheduler owns what happens unattended: the schedules and triggers of
// oats-schedules.json, the record of their runs, and the daemon's user service.
//
// A slot (clock.go) or an event (triggers.go) becomes a record that is due. When
// it has its turn (turn.go) the record is stored, and the command fire, whose
// id is the run's, carries it out (fire.go). What it launched is followed until
// that is gone (follow.go).
//
// It handles the commands job-save, job-remove, job-run, job-reconcile,
// job-sync, tick, host, fire and later, and the queries jobs, job, job-history,
// preview-tick, trigger-test and host-status. It publishes oats.schedule.* and
// oats.trigger.*.
package scheduler

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/alarm"
)

type clock interface {
	Now() time.Time
	// Until returns once it is that time, or the context has ended.
	Until(context.Context, time.Time)
}

type scheduler struct {
	*service.Service
	clock clock
	// life ends with the service.
	life context.Context
	// poked has the loop look at everything again.
	poked chan struct{}
	awake atomic.Bool
	// Nothing runs in the background before there is a scope, or a trigger.
	looping, listening sync.Once
	// flushing keeps the facts in order.
	flushing sync.Mutex

	// mu guards what follows, and every scope, job and ledger.
	mu       sync.Mutex
	settings settings
	scopes   map[string]*scope
	watcher  *fsnotify.Watcher
	lastTick *time.Time
	// flights has a channel for each run that is firing. It is closed when that is over.
	flights map[string]chan struct{}
	// unsaved and untold wait for [scheduler.flush].
	unsaved []*job
	untold  []events.RunChanged
}

// Register puts the scheduler's handlers on s, and takes up the jobs that are there.
func Register(ctx context.Context, s *service.Service) error {
	return register(ctx, s, alarm.Clock{}).start()
}

func register(ctx context.Context, s *service.Service, c clock) *scheduler {
	sc := &scheduler{Service: s, clock: c, life: ctx, poked: make(chan struct{}, 1), scopes: map[string]*scope{}, flights: map[string]chan struct{}{}}
	s.KeepAwake = sc.awake.Load
	registerLater(s)
	service.Handle(s, events.SaveJob, service.Handler[events.SaveJobRequest, events.JobResult]{Run: sc.save, Recover: sc.recoverSave})
	service.Handle(s, events.RemoveJob, service.Handler[events.JobRequest, events.JobRemoved]{Run: sc.remove, Recover: sc.recoverRemove})
	service.Handle(s, events.RunJob, service.Handler[events.JobRequest, events.JobResult]{Run: sc.runNow})
	service.Handle(s, events.ReconcileJob, service.Handler[events.JobRequest, events.JobResult]{Run: sc.reconcile})
	service.Handle(s, events.SyncJobs, service.Handler[events.JobSync, events.None]{Run: sc.sync})
	service.Handle(s, events.Tick, service.Handler[events.TickRequest, events.TickResult]{Run: sc.tick})
	service.Handle(s, events.Fire, service.Handler[events.FireRequest, events.Run]{Run: sc.fire, Recover: sc.recoverFire})
	service.Handle(s, events.SetUpHost, service.Handler[events.HostRequest, events.HostResult]{
		Run: sc.setUpHost, Key: func(events.HostRequest) string { return "host" },
	})
	service.Answer(s, events.ListJobs, sc.list)
	service.Answer(s, events.ShowJob, sc.show)
	service.Answer(s, events.JobHistory, sc.history)
	service.Answer(s, events.PreviewTick, sc.previewTick)
	service.Answer(s, events.TestTrigger, sc.testTrigger)
	service.Answer(s, events.HostStatus, sc.hostStatus)
	service.Answer(s, events.WebhookSecret, sc.secret)
	service.Answer(s, events.CheckWake, checkWake)
	service.Answer(s, events.RemoveWakes, sc.removeWakes)
	return sc
}

// locked runs change under the lock. Then it stores and announces what has
// changed, and has the loop look at it.
func (sc *scheduler) locked(change func() error) error {
	defer sc.poke()
	defer sc.flush()
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return change()
}

func (sc *scheduler) poke() {
	select {
	case sc.poked <- struct{}{}:
	default:
	}
}
