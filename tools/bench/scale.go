package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// everyday times each command in a small workspace.
func everyday(b *bench) []row {
	b.team(200, 10)
	return b.everyCommand("10 instances")
}

func manyInstances(b *bench) []row {
	b.team(200, 1000)
	rows := b.everyCommand("1000 instances")
	rows = append(rows, row{work: "daemon's peak memory, 1000 instances", unit: "MB", amount: b.daemonMemory("VmHWM"), limit: 150})
	return append(rows, b.restart("daemon's start, 1000 instances", 0))
}

func hugeRepository(b *bench) []row {
	b.team(30000, 2)
	b.rounds = min(b.rounds, 7)
	spawn := row{work: "git worktree add, 30000 files"}
	for i := range b.rounds {
		tree, took := b.bareWorktree(fmt.Sprint("bare", i))
		spawn.oats = append(spawn.oats, took)
		b.time("git", "worktree", "remove", tree)
	}
	return append(b.everyCommand("30000 files"), spawn)
}

// team makes a workspace with running instances.
func (b *bench) team(fileCount, instances int) {
	b.workspace(fileCount)
	for i := range instances {
		b.spawn(fmt.Sprint("s", i))
	}
	time.Sleep(3 * time.Second) // Sessions that have just begun are still busy.
}

// commands are the calls of one round, in which the instance NAME lives its life. Those without "oats" are not timed.
const commands = `oats version
oats spawn dev --purpose PURPOSE --task Wait.
oats status
oats status --json
oats status --all
oats session inspect NAME
oats instance idle NAME
oats wait NAME
oats send NAME Hello.
oats messages NAME
oats logs NAME
git -C TREE commit -qam Note
oats diff NAME
oats land NAME
oats session stop NAME
oats session start NAME
oats events --instance NAME
oats events
oats receipts
oats inspect
oats doctor
oats list
oats schedule list
oats recover list
oats daemon status
oats retire NAME --dry-run
oats retire NAME`

// everyCommand times the commands through the CLI, and the main ones through the Go client.
func (b *bench) everyCommand(size string) []row {
	lines := strings.Split(commands, "\n")
	took := map[string]series{}
	for i := range b.rounds {
		purpose := fmt.Sprint("r", i)
		tree := filepath.Join("agents/dev/instances", "dev-"+purpose, "work")
		fill := strings.NewReplacer("PURPOSE", purpose, "NAME", "dev-"+purpose, "TREE", tree)
		for _, line := range lines {
			words := strings.Fields(fill.Replace(line))
			if words[0] == "git" {
				b.err = errors.Join(b.err, b.Write(filepath.Join(b.repo, tree, "src/pkg0/file0.txt"), purpose))
			}
			took[line] = append(took[line], b.time(words[0], words[1:]...))
		}
		b.settle()
	}
	var rows []row
	for _, line := range lines {
		if work, ours := strings.CutPrefix(line, "oats "); ours {
			work, _, _ = strings.Cut(strings.Replace(work, " NAME", "", 1), " dev ")
			rows = append(rows, row{work: work + ", " + size, oats: took[line]})
		}
	}
	return append(rows, b.throughClient(size)...)
}

func (b *bench) throughClient(size string) (rows []row) {
	c := b.client()
	if c == nil {
		return nil
	}
	defer c.Close()
	ctx, place := context.Background(), events.Place{Dir: b.repo}
	target := events.Target{Place: place, Instance: "dev-go"}
	calls := []struct {
		name string
		run  func() (any, error)
	}{
		{"spawn", func() (any, error) {
			spawned, err := client.Do(ctx, c, events.Spawn, events.SpawnRequest{Place: place, Soul: "dev", Purpose: "go"})
			target.Instance = spawned.Instance
			return spawned, err
		}},
		{"status", func() (any, error) { return client.Ask(ctx, c, events.Roster, events.RosterRequest{Place: place}) }},
		{"overview", func() (any, error) { return client.Ask(ctx, c, events.Overview, events.None{}) }},
		{"session inspect", func() (any, error) {
			return client.Ask(ctx, c, events.InspectSession, events.SessionTarget{Target: target})
		}},
		{"retire", func() (any, error) { return client.Do(ctx, c, events.Retire, events.RetireRequest{Target: target}) }},
	}
	rows = make([]row, len(calls))
	for range b.rounds {
		for i, call := range calls {
			start := time.Now()
			_, err := call.run()
			rows[i].work, rows[i].oats, b.err = "Go client: "+call.name+", "+size, append(rows[i].oats, time.Since(start)), errors.Join(b.err, err)
		}
		b.settle()
	}
	return rows
}

// client is nil after an error.
func (b *bench) client() (c *client.Client) {
	if b.err == nil {
		c, b.err = client.Open(client.Options{StateDir: b.State, NoStart: true, Env: b.Env})
	}
	return c
}

// restart times a call that has to start the daemon.
func (b *bench) restart(work string, target time.Duration) row {
	r := row{work: work, target: target}
	for range 7 {
		b.time("oats", "daemon", "stop")
		r.oats = append(r.oats, b.time("oats", "recover", "list"))
	}
	return r
}
