package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/sandbox"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

const fleetSize = 20

// fleet is a hub in the bench's own sandbox, and a sandbox for each host.
type fleet struct {
	*bench
	*sandbox.Hub
	hosts []*bench
}

func embeddedHub(b *bench) []row {
	hub, err := b.RunHub()
	return measureFleet(b, hub, err, "embedded hub", 2*time.Second)
}

// clusterHub must be run from the top of the repository.
func clusterHub(b *bench) []row {
	program := filepath.Join(b.Dir, "nats-server")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil { //nolint:noctx // The user ends it.
		b.err = fmt.Errorf("%w\n%s", err, out)
		return nil
	}
	hub, err := b.RunCluster(program, "deploy/hub")
	return measureFleet(b, hub, err, "cluster", 0)
}

func measureFleet(b *bench, hub *sandbox.Hub, err error, kind string, target time.Duration) (rows []row) {
	if b.err = err; err != nil {
		return nil
	}
	f := &fleet{bench: b, Hub: hub}
	defer func() {
		for _, h := range f.hosts {
			b.err = errors.Join(b.err, h.err, h.Close())
		}
	}()
	// The first host has the hub make the streams that all share.
	f.admit()
	memory, idle := f.atRest()
	for f.ok() && len(f.hosts) < fleetSize {
		f.admit()
	}
	moreMemory, moreIdle := f.atRest()
	if !f.ok() {
		return nil
	}
	rows = []row{
		{work: kind + ": a node's memory with one host", unit: "MB", amount: memory},
		{work: "  more for each further host", unit: "MB", amount: (moreMemory - memory) / (fleetSize - 1)},
		{work: "  its processor time a second, for each idle host", unit: "µs", amount: float64((moreIdle - idle).Microseconds()) / (fleetSize - 1)},
	}
	rows = append(rows, f.calls()...)
	all := row{work: fmt.Sprintf("  %d hosts catch up, from the restart of the whole hub", fleetSize), target: target}
	led := row{work: "  the same, from when the nodes have chosen their last leader", target: 2 * time.Second}
	for round := 0; round < min(b.rounds, 5) && f.ok(); round++ {
		all.oats = append(all.oats, f.outage(round))
		led.oats = append(led.oats, max(time.Since(f.lastElection()), 0))
	}
	if rows = append(rows, all); len(f.Nodes) > 1 {
		return append(rows, led)
	}
	return append(rows, f.startWithoutHub())
}

// startWithoutHub compares a host with the hub's own machine, which has joined nothing.
func (f *fleet) startWithoutHub() row {
	f.admit()
	if f.err = errors.Join(f.err, f.Nodes[0].Kill()); !f.ok() {
		return row{}
	}
	r := f.hosts[fleetSize].restart("  a host's daemon starts while the hub is away", 0)
	r.against, r.baseline = "one without a hub", f.restart("", 0).oats
	return r
}

// lastElection reads the nodes' logs, whose lines begin with a process id and the time.
func (f *fleet) lastElection() (last time.Time) {
	for _, node := range f.Nodes {
		for line := range strings.Lines(node.Log()) {
			if words := strings.Fields(line); strings.Contains(line, "new stream leader") {
				if at, err := time.ParseInLocation("2006/01/02 15:04:05.999999", words[1]+" "+words[2], time.Local); err == nil && at.After(last) {
					last = at
				}
			}
		}
	}
	return last
}

func (f *fleet) ok() bool {
	for _, h := range f.hosts {
		f.err, h.err = errors.Join(f.err, h.err), nil
	}
	return f.err == nil
}

func hostName(i int) string { return fmt.Sprint("h", i%fleetSize) }

func (f *fleet) admit() {
	name := fmt.Sprint("h", len(f.hosts))
	program, err := os.Readlink(filepath.Join(f.Bin, "oats"))
	box, boxErr := sandbox.New(filepath.Join(f.Dir, name), program)
	if f.err = errors.Join(f.err, err, boxErr); f.err != nil {
		return
	}
	h := &bench{Sandbox: box, setup: f.setup}
	f.hosts = append(f.hosts, h)
	h.workspace(1)
	invitation, err := f.Invite(name)
	if f.err = err; err == nil {
		f.err = h.Join(invitation, "--accept-commands", "--workspace", h.repo)
	}
}

// atRest is the mean of the nodes, over one round of the hosts' heartbeats.
func (f *fleet) atRest() (megabytes float64, eachSecond time.Duration) {
	const seconds = 30
	used := func() (sum time.Duration) {
		for _, node := range f.Nodes {
			sum += cpuTime(node.PID())
		}
		return sum
	}
	time.Sleep(2 * time.Second)
	before := used()
	time.Sleep(seconds * time.Second)
	eachSecond = (used() - before) / time.Duration(seconds*len(f.Nodes))
	for _, node := range f.Nodes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.PID()))
		_, rest, _ := strings.Cut(string(status), "VmRSS:")
		var kilobytes float64
		_, unread := fmt.Sscan(rest, &kilobytes)
		megabytes, f.err = megabytes+kilobytes/1024/float64(len(f.Nodes)), errors.Join(f.err, err, unread)
	}
	return megabytes, eachSecond
}

func (f *fleet) calls() []row {
	near, far := f.hosts[0], f.hosts[1]
	far.spawn("one")
	status := row{work: "  status --host", against: "a local status", target: 30 * time.Millisecond}
	all := row{work: fmt.Sprintf("  status --all, %d hosts", fleetSize)}
	for range f.rounds {
		status.oats = append(status.oats, near.time("oats", "status", "--host", hostName(1), "--dir", far.repo, "--json"))
		status.baseline = append(status.baseline, far.time("oats", "status", "--json"))
		all.oats = append(all.oats, near.time("oats", "status", "--all", "--json"))
	}
	const count = 100
	stored := f.eventBytes()
	f.await(count, func() {
		for i := range count {
			far.time("oats", "create", fmt.Sprint("kept", i))
		}
	})
	return []row{status, all, {work: "  a node's disk for each event", unit: "bytes", amount: float64(f.eventBytes()-stored) / count / float64(len(f.Nodes))}}
}

func (f *fleet) eventBytes() (sum int64) {
	f.err = errors.Join(f.err, filepath.WalkDir(f.Dir, func(path string, entry fs.DirEntry, err error) error {
		if strings.Contains(path, "/FLEET_EVENTS/msgs/") && err == nil {
			if info, err := entry.Info(); err == nil {
				sum += info.Size()
			}
		}
		return nil // The hosts' files come and go.
	}))
	return sum
}

// await runs cause, and returns when the first host has read that the others made count souls since.
func (f *fleet) await(count int, cause func()) {
	c := f.hosts[0].client()
	if !f.ok() {
		return
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	done, filter := make(chan error), client.Filter{Since: time.Now(), Type: events.TypeSoulCreated, Follow: true}
	go func() {
		done <- c.FleetEvents(ctx, filter, func(m events.Message) error {
			if m.Time().After(filter.Since) {
				count--
			}
			if count == 0 {
				cancel()
			}
			return nil
		})
	}()
	if cause(); !f.ok() {
		cancel()
	}
	if err := <-done; count != 0 {
		f.err = errors.Join(f.err, fmt.Errorf("%d events did not come: %w", count, err))
	}
}

// outage has each host make ten events and queue a command for the next while the hub is down.
// It is over when the first host has read the events of all the others, and of the commands that they ran.
func (f *fleet) outage(round int) time.Duration {
	const each = 10
	var start time.Time
	f.await((fleetSize-1)*(each+1), func() {
		for _, node := range f.Nodes {
			f.err = errors.Join(f.err, node.Kill())
		}
		for i, h := range f.hosts {
			for n := range each {
				h.time("oats", "create", fmt.Sprint("own", round, "-", n))
			}
			h.time("oats", "create", fmt.Sprint("asked", round), "--host", hostName(i+1), "--queue")
		}
		start = time.Now()
		for _, node := range f.Nodes {
			f.err = errors.Join(f.err, node.Start())
		}
	})
	return time.Since(start)
}
