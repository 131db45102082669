package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/bus"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// fakeClock moves only when it is set.
type fakeClock struct{ now atomic.Pointer[time.Time] }

func (c *fakeClock) Now() time.Time { return *c.now.Load() }

func (c *fakeClock) Until(ctx context.Context, t time.Time) {
	for ctx.Err() == nil && c.Now().Before(t) {
		time.Sleep(time.Millisecond)
	}
}

// rig is the scheduler on a real bus and a fake clock. Stand-ins answer for
// the other services: they approve every job, and spawn nothing but a name.
type rig struct {
	*testing.T
	clock fakeClock
	dir   statedir.Dir
	scope string
	sc    *scheduler
	stop  func()

	mu      sync.Mutex
	spawned []string
	alive   map[string]bool
}

func newRig(t *testing.T, now string, jobs map[string]string) *rig {
	t.Parallel()
	r := &rig{T: t, dir: statedir.Dir(t.TempDir()), scope: files.Canonical(t.TempDir()), alive: map[string]bool{}}
	r.set(now)
	r.must(os.WriteFile(r.dir.Reserve(), nil, 0o600))
	for id, timing := range jobs {
		job := events.Job{Timing: events.Timing{TZ: "America/New_York"}, Action: events.Action{Kind: events.JobSpawn, Agent: "dev", Task: "Work."}}
		r.must(json.Unmarshal([]byte("{"+timing+"}"), &job))
		r.must(jobfile.Set(r.scope, events.JobName{ID: id}, &job))
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	_, err := client.Do(t.Context(), r.sc.Client, events.SyncJobs, events.JobSync{Scope: r.scope})
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) set(now string) {
	at, err := time.Parse(time.DateTime, now)
	r.must(err)
	r.clock.now.Store(&at)
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	b, err := bus.Start(ctx, r.dir, zap.NewNop())
	r.must(err)
	c, err := client.Open(client.Options{StateDir: string(r.dir), InProcess: b})
	r.must(err)
	others, own := service.New(events.Lifecycle, c, r.dir, zap.NewNop(), ""), service.New(events.Scheduler, c, r.dir, zap.NewNop(), "")
	r.standIn(others)
	r.must(others.Listen(ctx))
	r.sc = register(ctx, own, &r.clock)
	r.must(r.sc.start())
	r.must(own.Listen(ctx))
	var running sync.WaitGroup
	running.Go(func() { _ = others.Run(ctx) })
	running.Go(func() { _ = own.Run(ctx) })
	r.stop = func() {
		r.until(func() bool { return !own.Busy() && !others.Busy() })
		cancel()
		running.Wait()
		r.sc.flush()
		c.Close()
		r.must(b.Close())
	}
}

func (r *rig) standIn(s *service.Service) {
	service.Answer(s, events.JobApprovals, func(context.Context, *service.Call, string) (map[string]string, error) {
		entries, err := jobfile.Read(r.scope)
		digests := map[string]string{}
		for _, e := range entries {
			digests[e.Item()] = e.TrustItem(r.scope).Digest
		}
		return digests, err
	})
	service.Handle(s, events.Spawn, service.Handler[events.SpawnRequest, events.SpawnResult]{
		Run: func(_ context.Context, _ *service.Call, req events.SpawnRequest) (events.SpawnResult, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.spawned, r.alive[req.Purpose] = append(r.spawned, req.Purpose), true
			return events.SpawnResult{Instance: req.Purpose, Home: req.Purpose}, nil
		},
	})
	service.Answer(s, events.FindSession, func(_ context.Context, _ *service.Call, t events.Target) (events.SessionRef, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.alive[t.Home] {
			return events.SessionRef{}, events.Errorf(events.CodeUnknownInstance, "it is gone")
		}
		return events.SessionRef{}, nil
	})
	service.Answer(s, events.ListSessions, func(context.Context, *service.Call, []events.SessionRef) ([]events.Session, error) {
		return []events.Session{{Running: true}}, nil
	})
}

func (r *rig) until(holds func() bool) {
	r.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			r.Fatal("gave up waiting")
		}
	}
}

// at moves the clock to a time in UTC, and waits until the loop has dealt with all that is due.
func (r *rig) at(now string) {
	r.Helper()
	r.set(now)
	r.until(func() bool {
		r.sc.mu.Lock()
		defer r.sc.mu.Unlock()
		for _, j := range r.sc.scopes[r.scope].jobs {
			if !j.alarm().After(r.clock.Now()) {
				return false
			}
		}
		return r.sc.scopes[r.scope].loaded && len(r.sc.flights) == 0
	})
}

func (r *rig) retireAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.alive)
}

func (r *rig) wantSpawned(want string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(slices.Sorted(slices.Values(r.spawned)), " "); got != want {
		r.Fatalf("spawned %s", got)
	}
}

func (r *rig) wantHistory(id, want string) {
	r.Helper()
	r.sc.mu.Lock()
	defer r.sc.mu.Unlock()
	var got []string
	for _, run := range r.sc.scopes[r.scope].jobs[events.JobName{ID: id}].Records {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", run.ScheduledFor.Format("15:04"), reported(run).Outcome, run.Reason)))
	}
	if strings.Join(got, ", ") != want {
		r.Fatalf("the history of %s is %s", id, strings.Join(got, ", "))
	}
}

func TestOneRunEachDayAcrossTheChangesOfTheClock(t *testing.T) {
	for _, c := range []struct{ name, cron, from, want string }{
		{"spring", "30 2 * * *", "2027-03-13 00:00:00", "a-202703130730 a-202703140700 a-202703150630"},
		{"autumn", "30 1 * * *", "2027-11-06 00:00:00", "a-202711060530 a-202711070530 a-202711080630"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.from, map[string]string{"a": `"cron": "` + c.cron + `"`})
			for range 3 * 48 {
				r.at(r.clock.Now().Add(30 * time.Minute).Format(time.DateTime))
				r.retireAll()
			}
			r.wantSpawned(c.want)
		})
	}
}

func TestARestartOnAMinuteBoundaryLeavesOneRecordForEachSlot(t *testing.T) {
	r := newRig(t, "2027-01-01 00:00:30", map[string]string{"a": `"cron": "* * * * *"`})
	for _, minute := range []string{"2027-01-01 00:01:00", "2027-01-01 00:02:00"} {
		r.retireAll()
		for range 2 {
			r.stop()
			r.set(minute)
			r.start()
			r.at(minute)
		}
	}
	r.wantHistory("a", "00:01 ended, 00:02 launched")
	r.wantSpawned("a-202701010001 a-202701010002")
}

func TestSleepingThroughThreeSlotsCatchesUpOnceAndOnlyIfAsked(t *testing.T) {
	r := newRig(t, "2027-01-01 00:30:00", map[string]string{"a": `"cron": "0 * * * *"`, "b": `"cron": "0 * * * *", "catchUp": true`})
	r.at("2027-01-01 03:30:00")
	r.wantHistory("a", "01:00 missed, 02:00 missed, 03:00 missed")
	r.wantHistory("b", "01:00 missed, 02:00 missed, 03:00 launched")
	r.at("2027-01-01 04:00:00")
	r.wantHistory("b", "01:00 missed, 02:00 missed, 03:00 launched, 04:00 skipped still running")
	r.wantSpawned("a-202701010400 b-202701010300")
	if !r.sc.KeepAwake() {
		t.Error("the daemon may exit although there are jobs")
	}
}

func TestPlacesGoToThoseWhoHaveWaitedLongest(t *testing.T) {
	jobs := map[string]string{}
	for _, id := range strings.Fields("a b c d e f") {
		jobs[id] = `"cron": "0 * * * *"`
	}
	r := newRig(t, "2027-01-01 00:30:00", jobs)
	r.at("2027-01-01 01:00:00")
	r.at("2027-01-01 01:01:00")
	r.wantHistory("f", "01:00 skipped host busy")
	r.retireAll()
	r.at("2027-01-01 02:00:00")
	r.wantHistory("f", "01:00 skipped host busy, 02:00 launched")
	r.wantHistory("d", "01:00 ended, 02:00 due host busy")
	// A place that comes free within the minute is still used.
	r.retireAll()
	r.sc.poke()
	r.until(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.spawned) == 4+6
	})
}

func TestAFlagDoesNotHideWhatAJobCannotRun(t *testing.T) {
	if checkArgv(strings.Fields("oats --request-id x trust --all")) == nil || checkArgv(strings.Fields("oats --json --dir x status")) != nil {
		t.Error("the command was not found")
	}
}
