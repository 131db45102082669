package scheduler

import (
	"context"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"oats.example/oats/internal/jobfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// startLoop has the loop woken by a slot, by an edit to a job file and by the end of an agent, and by nothing else.
func (sc *scheduler) startLoop() {
	var err error
	if sc.watcher, err = fsnotify.NewWatcher(); err == nil {
		go sc.hearEdits(sc.watcher)
	}
	for _, end := range []string{events.TypeRetired, events.TypeSessionExited} {
		if _, failed := sc.Client.Conn().Subscribe(events.Live(sc.Client.Host().Events("", "", end)), func(*nats.Msg) { sc.poke() }); failed != nil {
			err = failed
		}
	}
	if err != nil {
		sc.Log.Warn("some changes will be noticed only at the next slot", zap.Error(err))
	}
	go func() {
		for sc.life.Err() == nil {
			sc.sleep(sc.pass())
		}
	}()
}

func (sc *scheduler) watch(dir string) {
	if sc.watcher != nil {
		_ = sc.watcher.Add(dir) // Without it, an edit is noticed at the next slot or call.
	}
}

func (sc *scheduler) hearEdits(watcher *fsnotify.Watcher) {
	for {
		select {
		case edit := <-watcher.Events:
			if filepath.Base(edit.Name) == jobfile.Name {
				sc.poke()
			}
		case err := <-watcher.Errors:
			sc.Log.Warn("an edit may have gone unnoticed", zap.Error(err))
			sc.poke()
		case <-sc.life.Done():
			_ = watcher.Close()
			return
		}
	}
}

// sleep returns at the given time, if there is one, or when poked.
func (sc *scheduler) sleep(until time.Time) {
	ctx, wake := context.WithCancel(sc.life)
	defer wake()
	if !until.IsZero() {
		go func() {
			sc.clock.Until(ctx, until)
			wake()
		}()
	}
	select {
	case <-ctx.Done():
	case <-sc.poked:
	}
}

// pass brings everything up to date, starts what may start, and returns when it is next needed.
func (sc *scheduler) pass() time.Time {
	defer func() { go sc.flush() }()
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for _, s := range sc.scopes {
		sc.refresh(sc.life, s)
	}
	sc.follow(sc.life)
	now := sc.clock.Now()
	for _, s := range sc.scopes {
		for _, j := range s.jobs {
			if j.on() && !j.Trigger && !j.alarm().After(now) {
				sc.advance(j, j.schedule(), now)
			}
		}
	}
	sc.giveTurns()
	return sc.nextNeeded(now)
}

// nextNeeded returns the earliest alarm, if there is any. It also notes whether any job is set up.
func (sc *scheduler) nextNeeded(now time.Time) (next time.Time) {
	awake := false
	need := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	for _, s := range sc.scopes {
		if s.problem != nil {
			need(now.Add(ledger.Grace)) // Not every problem ends with an edit.
		}
		for _, j := range s.jobs {
			if awake = awake || s.SetUp[j.Item()].When != ""; j.on() && !j.Trigger {
				need(j.alarm())
			}
		}
	}
	sc.awake.Store(awake)
	return next
}

// alarm returns when a schedule's next slot comes, or the one that waits stops being due.
func (j *job) alarm() time.Time {
	if waiting := j.With(events.RunDue); waiting != nil && !isSet(j.def.CatchUp) {
		return waiting.ScheduledFor.Add(ledger.Grace)
	}
	return j.nextSlot
}

func (sc *scheduler) advance(j *job, schedule ledger.Schedule, now time.Time) {
	sc.changed(j, j.Advance(schedule, now)...)
	j.nextSlot, sc.lastTick = j.Next(j.schedule()), &now
}
