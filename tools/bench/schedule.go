package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// schedule times how long after its slot a job's `fired` event is made. Each round takes a minute.
func schedule(b *bench) []row {
	const jobs, quiet, target = 1000, 20 * time.Second, 50 * time.Millisecond
	b.workspace(20)
	idle := row{work: "daemon's CPU in 20 s between slots", against: "no jobs", baseline: b.cpuDuring(quiet), target: 10 * time.Millisecond}
	rows := []row{{work: "1 of 1000 jobs fires after its slot", target: target}, {work: "first of 1000 that are all due", target: target}}
	for i, due := range []int{1, jobs} {
		b.defineJobs(jobs, due)
		for range min(b.rounds, 3) {
			slot := time.Now().Add(2 * time.Second).Truncate(time.Minute).Add(time.Minute)
			time.Sleep(time.Until(slot) + 2*time.Second)
			rows[i].oats = append(rows[i].oats, b.firstFired(slot).Sub(slot))
			if due == 1 {
				idle.oats = append(idle.oats, b.cpuDuring(quiet)...)
			}
		}
	}
	if len(idle.baseline) == 0 {
		return rows
	}
	return append(rows, idle)
}

// defineJobs has some of the jobs due every minute, and the rest once in four years.
func (b *bench) defineJobs(count, due int) {
	all := map[string]events.Job{}
	for i := range count {
		job := events.Job{
			Timing: events.Timing{Cron: fmt.Sprintf("%d %d 29 2 *", i%60, i%24), TZ: "America/New_York"},
			Action: events.Action{Kind: events.JobCommand, Argv: []string{"oats", "version"}},
		}
		if i < due {
			job.Cron = "* * * * *"
		}
		all[fmt.Sprint("job-", i)] = job
	}
	text, err := json.Marshal(map[string]any{"version": 1, "jobs": all})
	b.err = errors.Join(b.err, err, b.Write(filepath.Join(b.repo, "oats-schedules.json"), string(text)))
	b.time("oats", "trust", "--all")
}

func (b *bench) firstFired(slot time.Time) time.Time {
	out, err := b.Run(b.repo, "oats", "events", "--json", "--type", "schedule.fired", "--since", "30s")
	for line := range strings.Lines(out) {
		m, _ := events.Decode([]byte(line))
		if fired, _ := events.Data[events.RunChanged](m); fired.Run.ScheduledFor.Equal(slot) {
			return m.Time()
		}
	}
	b.err = errors.Join(b.err, err, errors.New("no job fired"))
	return slot
}

// cpuDuring returns the daemon's CPU time while we wait, or nothing where there is no /proc to say.
func (b *bench) cpuDuring(wait time.Duration) series {
	status, err := client.DaemonStatus(b.State)
	if b.err = errors.Join(b.err, err); b.err != nil || !status.Running {
		return nil
	}
	before := cpuTime(*status.PID)
	if before == 0 {
		return nil
	}
	time.Sleep(wait)
	return series{cpuTime(*status.PID) - before}
}

// cpuTime returns what a process's threads have used, or 0 where there is no /proc to say.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &ran) // A thread that has ended counts for nothing.
		total += ran
	}
	return total
}
