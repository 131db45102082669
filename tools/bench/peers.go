package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/sandbox"
)

// contender is a program that does the same work, in a sandbox and a repository of its own.
type contender struct {
	*bench
	name string
	// The calls are lines of words, in which NAME stands for the name of an instance. So it does in tree.
	prepare, spawn, retire, status, tree string
	took                                 map[string]series
}

// contenders returns ours, git, and the peers that were named.
func (b *bench) contenders(fileCount int) (all []*contender) {
	const home = "agents/dev/instances/dev-NAME/work"
	for _, c := range []*contender{
		{name: "oats", prepare: "create dev --work worktree", tree: home},
		{name: "git", spawn: "worktree add -q -b NAME ../NAME", retire: "worktree remove --force ../NAME", tree: "../NAME"},
		{name: "OATS for Node", prepare: "create dev --work worktree --repo .", tree: home},
		{name: "agent-deck", spawn: "launch . -c pi -t NAME -w NAME -b --no-wait --json", retire: "remove NAME", status: "list --json", tree: ".worktrees/feature-NAME"},
	} {
		program := map[string]string{"oats": b.program, "git": "git", "OATS for Node": b.node, "agent-deck": b.deck}[c.name]
		if program == "" {
			continue
		} else if c.tree == home {
			c.spawn, c.retire, c.status = "spawn dev --purpose NAME --task Wait. --json", "retire dev-NAME --json", "status --json"
		}
		dir := filepath.Join(b.Dir, fmt.Sprint(fileCount, "-", len(all)))
		box, err := sandbox.New(dir, program)
		if b.err = errors.Join(b.err, err); b.err != nil {
			return all
		}
		// The peers get the machine's programs after those of the sandbox, and no reason to use the network.
		box.Env = box.Env.With(map[string]string{"PATH": box.Env.Get("PATH") + ":" + os.Getenv("PATH"), "AGENTDECK_SKIP_UPDATE_CHECK": "1"})
		c.bench, c.took = &bench{Sandbox: box, setup: b.setup}, map[string]series{}
		c.repo, c.err = c.Repo("repo", fileCount)
		c.err = errors.Join(c.err, c.Write("bin/pi", waiter), os.Mkdir(filepath.Join(c.repo, "agents"), 0o777))
		c.call("", c.prepare, "")
		// One instance stays, so that agent-deck's tmux server is as warm as our daemon.
		c.call("", c.spawn, "standing")
		all = append(all, c)
	}
	return all
}

// call times a line, and files the time under work.
func (c *contender) call(work, line, name string) {
	if line == "" {
		return
	}
	program := map[bool]string{true: "git", false: "oats"}[c.name == "git"]
	c.took[work] = append(c.took[work], c.time(program, strings.Fields(strings.ReplaceAll(line, "NAME", name))...))
	c.settle()
}

// againstPeers times the everyday calls turn about, and compares each with the faster peer.
func againstPeers(b *bench) []row {
	const slowRounds = 5
	small, large := b.contenders(200), b.contenders(3000)
	for i := range b.rounds {
		name := fmt.Sprint("r", i)
		for _, c := range small {
			c.call("spawn", c.spawn, name)
			c.call("retire", c.retire, name)
		}
		for _, c := range large {
			c.call("spawn", c.spawn, name)
			if i < slowRounds && c.err == nil {
				c.err = c.Write(filepath.Join(c.repo, strings.ReplaceAll(c.tree, "NAME", name), "note.md"), "Something learned.\n")
				c.call("note", c.retire, name)
			} else {
				c.call("", c.retire, name)
			}
		}
	}
	for i := range 99 {
		for _, c := range small {
			c.call("", c.spawn, fmt.Sprint("s", i))
		}
	}
	time.Sleep(3 * time.Second) // Sessions that have just begun are still busy.
	for range b.rounds {
		for _, c := range small {
			c.call("status", c.status, "")
		}
	}
	for _, c := range append(small[:len(small):len(small)], large...) {
		b.err = errors.Join(b.err, c.err, c.Close())
	}
	if b.err != nil {
		return nil
	}
	var rows []row
	rows = append(rows, compare("spawn in a worktree, 200 files", small, "spawn", 3)...)
	rows = append(rows, compare("spawn, 3000 files", large, "spawn", 2)...)
	rows = append(rows, compare("clean retire, 200 files", small, "retire", 3)...)
	rows = append(rows, compare("retire with a note, 3000 files", large, "note", 5)...)
	return append(rows, compare("status as JSON, 100 running", small, "status", 5)...)
}

// compare gives a row against each other contender. The goal is for the fastest peer.
func compare(work string, all []*contender, key string, goal float64) (rows []row) {
	fastest := -1
	for _, c := range all[1:] {
		if times := c.took[key]; len(times) > 0 {
			if c.name != "git" && (fastest < 0 || times.median() < rows[fastest].baseline.median()) {
				fastest = len(rows)
			}
			rows = append(rows, row{work: work, oats: all[0].took[key], against: c.name, baseline: times})
		}
	}
	if fastest >= 0 {
		rows[fastest].goal = goal
	} else if rows == nil {
		rows = []row{{work: work, oats: all[0].took[key]}}
	}
	return rows
}
