package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/internal/socket"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func harnessScenarios() []scenario {
	return []scenario{{"signal", signalLatency}, {"rest", daemonAtRest}}
}

// hooked stands in for Claude Code: it takes its opening prompt, and is then idle.
const hooked = `#!/bin/sh
echo "$OATS_SIGNAL_SOCKET" >socket
for event in UserPromptSubmit Stop; do echo "{\"hook_event_name\": \"$event\"}" | oats instance hook; done
read -r _
while printf .; do sleep 0.1; done
`

func (b *bench) idleAgents(count int) {
	if b.workspace(20); b.err == nil {
		b.err = b.Write("bin/claude", hooked)
	}
	for i := range count {
		b.time("oats", "spawn", "dev", "--runtime", "claude", "--purpose", fmt.Sprint("a", i))
		b.time("oats", "wait", fmt.Sprint("dev-a", i), "--timeout", "1m")
	}
}

// signalLatency times a signal until a live subscriber has its event: from the
// start of a hook's process, and from a line on the bridge's connection.
func signalLatency(b *bench) []row {
	b.idleAgents(1)
	path, err := os.ReadFile(filepath.Join(b.repo, "agents/dev/instances/dev-a0/socket"))
	link, dialErr := socket.Dial(strings.TrimSpace(string(path)))
	c, openErr := client.Open(client.Options{StateDir: b.State, NoStart: true})
	if b.err = errors.Join(b.err, err, dialErr, openErr); b.err != nil {
		return nil
	}
	defer c.Close()
	defer link.Close()
	heard := make(chan *nats.Msg, 8)
	_, err = c.Conn().ChanSubscribe(events.Live(c.Host().Events("", "", events.TypeSessionState)), heard)
	b.err = errors.Join(err, c.Conn().Flush(), json.NewEncoder(link).Encode(map[string]bool{"bridge": true}))
	until := func(signal func() error) time.Duration {
		start := time.Now()
		if b.err = errors.Join(b.err, signal()); b.err == nil {
			select {
			case <-heard:
			case <-time.After(time.Minute):
				b.err = errors.New("no event followed a signal")
			}
		}
		return time.Since(start)
	}
	hook := row{work: "a hook starts, until its state event", target: 20 * time.Millisecond}
	bridge := row{work: "the bridge signals, until its state event", target: 20 * time.Millisecond}
	for range b.rounds {
		cmd := b.Command(b.repo, "oats", "instance", "hook")
		cmd.Env, cmd.Stdin = append(slices.Clone(cmd.Env), events.SignalSocket+"="+strings.TrimSpace(string(path))), strings.NewReader(`{"hook_event_name": "PreToolUse"}`)
		hook.oats, b.err = append(hook.oats, until(cmd.Start)), errors.Join(b.err, cmd.Wait())
		bridge.oats = append(bridge.oats, until(func() error { return json.NewEncoder(link).Encode(map[string]string{"state": "idle"}) }))
	}
	// The stand-in's terminal keeps changing, as that of an agent at work does.
	b.time("oats", "session", "input", "dev-a0", "--text", "spin")
	status := row{work: "Claude Code writes its status file, until its state event", target: 20 * time.Millisecond}
	for i := range 2 * b.rounds {
		time.Sleep(time.Duration(20+i%11) * time.Millisecond)
		text := fmt.Sprintf(`{"status": %q, "statusUpdatedAt": %d}`, []string{"waiting", "idle"}[i%2], time.Now().UnixMilli())
		status.oats = append(status.oats, until(func() error { return b.Write(filepath.Join(b.Home, ".claude/sessions/1.json"), text) }))
	}
	return []row{hook, bridge, status}
}

// daemonAtRest reads the daemon's processor time from /proc. 0.5% of a core is 5 ms in each second.
func daemonAtRest(b *bench) []row {
	const seconds = 20
	b.idleAgents(100)
	status, err := client.DaemonStatus(b.State)
	if b.err = errors.Join(b.err, err); b.err != nil {
		return nil
	}
	time.Sleep(5 * time.Second)
	before, children := b.usage(*status.PID)
	time.Sleep(seconds * time.Second)
	after, childrenAfter := b.usage(*status.PID)
	if b.err == nil && children != childrenAfter {
		b.err = errors.New("the daemon started a process while every agent was idle")
	}
	return []row{{work: "daemon's processor time a second, 100 idle agents, no forks", oats: series{(after - before) / seconds}, target: 5 * time.Millisecond}}
}

// usage also returns a text that changes with each child: those that live, and the page faults of those that ended.
func (b *bench) usage(pid int) (used time.Duration, children string) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		b.err = errors.Join(b.err, err)
		return 0, ""
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for _, field := range fields[11:13] {
		ticks, _ := strconv.Atoi(field) // The kernel writes numbers.
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var living []string
	for _, list := range lists {
		text, _ := os.ReadFile(list) // A thread may have ended.
		living = append(living, strings.Fields(string(text))...)
	}
	slices.Sort(living)
	return used, fields[8] + fmt.Sprint(living)
}
