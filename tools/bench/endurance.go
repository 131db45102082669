package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// daemonPID is 0 after an error.
func (b *bench) daemonPID() int {
	status, err := client.DaemonStatus(b.State)
	if err == nil && !status.Running {
		err = errors.New("the daemon is not running")
	}
	if b.err = errors.Join(b.err, err); b.err != nil {
		return 0
	}
	return *status.PID
}

// daemonMemory reads a field of the daemon's status in /proc, in MB.
func (b *bench) daemonMemory(field string) float64 {
	pid := b.daemonPID()
	if b.err != nil {
		return 0
	}
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), field+":")
	kilobytes, parseErr := strconv.ParseFloat(append(strings.Fields(rest), "")[0], 64)
	b.err = errors.Join(err, parseErr)
	return kilobytes * 1024 / 1e6
}

// fullHistory fills both streams to their limits with copies of real messages, under the names of 20,000 instances.
func fullHistory(b *bench) []row {
	b.team(200, 10)
	c := b.client()
	if c == nil {
		return nil
	}
	ctx, host := context.Background(), c.Host()
	event, err := c.Last(ctx, events.EventStream, host.Events("", "", events.TypeSpawned))
	receipt, receiptErr := c.Last(ctx, events.ReceiptStream, host.Receipt("", events.Succeeded))
	b.err = errors.Join(err, receiptErr)
	kinds := []string{events.TypeSpawned, events.TypeSessionState, events.TypeSessionState, events.TypeCommitted, events.TypeRetired}
	count := 256 << 20 / (len(event) + 100)
	for i := 0; i < count && b.err == nil; i++ {
		_, b.err = c.JetStream().PublishAsync(host.Events(b.repo, fmt.Sprint("old-", i*20_000/count), kinds[i%len(kinds)]), event, jetstream.WithStallWait(time.Minute))
	}
	for i := 0; i < 50_000 && b.err == nil; i++ {
		_, b.err = c.JetStream().PublishAsync(host.Receipt(events.NewID(), events.Succeeded), receipt, jetstream.WithStallWait(time.Minute))
	}
	<-c.JetStream().PublishAsyncComplete()
	c.Close()
	// A start reads the events of the last two minutes, to know their ids. A real history takes weeks to fill.
	aged := time.After(2 * time.Minute)
	rows := []row{b.restart("daemon's start, history full and just written", 0)}
	b.rounds = min(b.rounds, 3) // Printing the whole history takes seconds.
	rows = append(rows, b.everyCommand("history full")...)
	rows = append(rows, row{work: "daemon's peak memory, history full", unit: "MB", amount: b.daemonMemory("VmHWM"), limit: 150})
	<-aged
	return append(rows, b.restart("daemon's start, history full", 300*time.Millisecond), b.restartAfterKill("daemon's start after a kill, history full"))
}

// restartAfterKill times a start at which the store's index is behind its messages.
func (b *bench) restartAfterKill(work string) row {
	r := row{work: work}
	for i := range 7 {
		b.spawn(fmt.Sprint("k", i))
		if pid := b.daemonPID(); b.err == nil {
			b.err = syscall.Kill(pid, syscall.SIGKILL)
		}
		r.oats = append(r.oats, b.time("oats", "recover", "list"))
	}
	return r
}

// leaks compares what the daemon holds after 500 spawns and retires with what it holds after 5,000.
func leaks(b *bench) []row {
	b.workspace(20)
	c := b.client()
	if c == nil {
		return nil
	}
	defer c.Close()
	done := 0
	after := func(count int) (events.Load, int) {
		for ; done < count && b.err == nil; done++ {
			b.spawn(fmt.Sprint("l", done))
			b.time("oats", "retire", fmt.Sprint("dev-l", done), "--delete-branch")
		}
		b.settle()
		time.Sleep(15 * time.Second) // The bus lets go of its idle files and their caches.
		// The heap is measured by a garbage collection, which these bring about.
		for i := 0; i < 5000 && b.err == nil; i++ {
			_, b.err = client.Ask(context.Background(), c, events.Roster, events.RosterRequest{Place: events.Place{Dir: b.repo}})
		}
		return b.load(c), b.processes()
	}
	early, processesEarly := after(500)
	late, processesLate := after(5000)
	const more = " more after 5000 spawns and retires than after 500"
	return []row{
		// The streams index each subject of the history, until they reach their limits.
		{work: "heap" + more, unit: "MB", amount: (float64(late.HeapBytes) - float64(early.HeapBytes)) / 1e6, limit: 15},
		{work: "goroutines" + more, unit: "goroutines", amount: float64(late.Goroutines - early.Goroutines), limit: 5},
		{work: "descriptors" + more, unit: "descriptors", amount: float64(late.Descriptors - early.Descriptors), limit: 5},
		{work: "processes" + more, unit: "processes", amount: float64(processesLate - processesEarly), limit: 1},
		{work: "daemon's peak memory in that run", unit: "MB", amount: b.daemonMemory("VmHWM"), limit: 150},
	}
}

func (b *bench) load(c *client.Client) events.Load {
	status, err := client.Ask(context.Background(), c, events.DescribeDaemon, events.None{})
	if b.err = errors.Join(b.err, err); err != nil {
		return events.Load{}
	}
	return *status.Load
}

// processes counts those that run in the sandbox, and the daemon's children that have ended unseen.
func (b *bench) processes() (count int) {
	daemon := b.daemonPID()
	entries, err := os.ReadDir("/proc")
	if b.err = errors.Join(b.err, err); b.err != nil {
		return 0
	}
	for _, entry := range entries {
		env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ") // Not every entry is a process.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if strings.Contains(string(env), "="+b.State+"\x00") || strings.Contains(string(stat), fmt.Sprintf(") Z %d ", daemon)) {
			count++
		}
	}
	return count
}
