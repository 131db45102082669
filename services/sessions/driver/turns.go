package driver

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/rpc"
)

const (
	// lull is how long a harness gets to begin a run before it is asked whether it will.
	lull = 500 * time.Millisecond
	// abortGrace is how long it gets to end a turn that has timed out.
	abortGrace = 10 * time.Second
	// runLimit is how long it gets to begin the run for a prompt. Its extensions come first.
	runLimit = 2 * patience
)

func (d *driver) interrupt() { d.do(func() { d.abort("") }) }

// abort ends the turn, which fails if there is a reason. The caller holds d.mu.
func (d *driver) abort(reason string) {
	if d.ready {
		d.turn.Interrupt(reason)
		d.sendAbort(d.harness)
	} else if len(d.waiting) > 0 {
		d.notice(false, "interrupted while %s was starting, so it did not get the message", d.Runtime)
		d.lose(d.waiting...)
		d.waiting = nil
	}
	d.withdraw()
}

// sendAbort asks afterwards whether the harness rests, since it says nothing of a turn that had no run. The caller holds d.mu.
func (d *driver) sendAbort(p *process) {
	response, limit := p.post(rpc.Command{Type: "abort"}), patience
	if d.summarizing { // omp answers in order.
		limit = compactionLimit
	}
	go func() {
		_ = p.await("abort", response, limit, nil) // Silence has failed the harness, and after a refusal the turn goes on.
		d.do(func() { d.probe(p, lull) })
	}()
}

func (d *driver) neverRan(current func() bool) {
	d.do(func() {
		if current() && d.ready {
			d.harness.fail(fmt.Errorf("it did nothing with the prompt for %s", runLimit))
		}
	})
}

func (d *driver) timeOut(current func() bool) {
	d.do(func() {
		if !current() || !d.ready {
			return
		}
		p := d.harness
		d.abort(fmt.Sprintf("the turn took longer than the timeout of %s", d.Options.Timeout))
		time.AfterFunc(abortGrace, func() {
			d.do(func() {
				if current() {
					p.fail(errors.New("it did not end its turn"))
				}
			})
		})
	})
}

// hear takes a frame that no call waits for.
func (d *driver) hear(p *process, f rpc.Frame) {
	if f.Type == "message_update" || f.Type == "tool_execution_update" {
		return // The whole message follows.
	}
	d.do(func() {
		switch f.Type {
		case "response", "prompt_result":
			d.answered(p, f)
		case "extension_ui_request":
			d.asked(p, f)
		case "host_tool_call":
			d.tools.run(f, p.send)
		case "host_tool_cancel":
			d.tools.cancel(f.TargetID)
		case "subagent_lifecycle":
			d.subagent(f)
		case "auto_retry_start":
			d.notice(true, "%s; retry %d of %d", f.ErrorMessage, f.Attempt, f.MaxAttempts)
		case "extension_error":
			d.notice(true, "an extension failed: %s", f.Error)
		case "notice", "command_output":
			d.notice(f.Level == "error", "%s%s", f.Words(), f.Text)
		default:
			d.follow(p, f)
		}
	})
}

// subagent notes that one has begun or ended. The caller holds d.mu.
func (d *driver) subagent(f rpc.Frame) {
	s, statuses := f.Payload, map[string]string{"completed": events.EntrySucceeded, "aborted": events.EntryInterrupted}
	d.add(events.Entry{Kind: events.EntrySubagent, ID: s.ID, Name: s.Agent, Status: cmp.Or(statuses[s.Status], s.Status), Text: s.Description})
	if d.subagents = slices.DeleteFunc(d.subagents, func(id string) bool { return id == s.ID }); s.Status == events.EntryStarted {
		d.subagents = append(d.subagents, s.ID)
	}
}

// follow takes the frames of runs and compactions. The caller holds d.mu.
func (d *driver) follow(p *process, f rpc.Frame) {
	switch f.Type {
	case "agent_start":
		if d.stirs, d.failure = d.stirs+1, ""; d.turn.Started() {
			d.sendAbort(p)
		}
	case "message_end":
		d.said(f.Said())
	case "agent_end":
		if d.turn.Paused(); d.Runtime == events.RuntimeOMP && (f.IsTerminal == nil || *f.IsTerminal) {
			d.end(d.turn.Settled(false))
		}
	case "agent_settled":
		d.end(d.turn.Settled(f.Aborted))
		d.requeue(p)
	case "compaction_start", "auto_compaction_start":
		d.stirs, d.compacting = d.stirs+1, true
	case "compaction_end", "auto_compaction_end":
		if d.compacting = false; f.Reason == "manual" && d.summarizing {
			return // The response says the same.
		} else if f.Result != nil {
			d.compacted(f.Result.Summary)
		} else if f.ErrorMessage != "" && !f.Skipped {
			d.add(events.Entry{Kind: events.EntryCompaction, Status: events.EntryFailed, Text: f.ErrorMessage})
		}
		fallthrough
	case "auto_retry_end":
		// omp may have promised a run that it then does without.
		if d.Runtime == events.RuntimeOMP {
			d.probe(p, lull)
		}
	}
}

func (d *driver) said(m rpc.Message) {
	if m.Role == rpc.Assistant {
		d.turn.Replied(m)
		d.calls = nil
	} else if text := m.Text(); m.Role == rpc.User {
		d.news.Signal.Prompt = &text
		d.taken(text)
	}
	for _, e := range m.Entries() {
		d.add(e)
	}
}

// end records the end of a turn, if there is one. The caller holds d.mu.
func (d *driver) end(last *events.Entry) {
	if last == nil {
		return
	}
	d.withdraw()
	d.add(*last)
	if d.clock.reset(); last.Status == events.EntryFailed {
		d.failure = timeline.Cut(d.mask.Text(last.Text), 1000)
	}
	if d.ready {
		d.probe(d.harness, 0)
	}
}

// probe reads the harness's state after a pause, and ends a turn that it has given up. The caller holds d.mu.
func (d *driver) probe(p *process, pause time.Duration) {
	stirs := d.stirs
	time.AfterFunc(pause, func() {
		// omp answers in order, so this may have to wait for a compaction.
		var state rpc.State
		if p.call(rpc.Command{Type: "get_state"}, compactionLimit, &state) != nil {
			return
		}
		d.do(func() {
			if d.harness != p {
				return
			}
			if d.learn(state); d.stirs != stirs || !d.turn.Stalled() {
				return
			} else if state.IsStreaming || state.IsCompacting {
				d.probe(p, lull)
			} else if len(d.subagents) == 0 || d.turn.Interrupted() { // A subagent's result begins the next run.
				d.end(d.turn.Rested())
			}
		})
		debug.FreeOSMemory() // Most sessions are idle most of the time.
	})
}

func (d *driver) compacted(summary string) {
	d.add(events.Entry{Kind: events.EntryCompaction, Status: events.EntrySucceeded, Text: summary})
	d.news.Signal.Summary = new(d.mask.Text(summary))
}
