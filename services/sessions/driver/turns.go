package driver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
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
)

// prompt is one that was sent.
type prompt struct{ id, text string }

// prompt begins a turn, or steers the one under way. The caller holds d.mu.
func (d *driver) prompt(text string) {
	if d.waiting = append(d.waiting, text); d.harness == nil && !d.starting {
		// A conversation that never reached the disk took the task with it.
		d.launch(d.Task && !d.saved)
	}
}

// flush sends the prompts that wait, once the harness takes any. The caller holds d.mu.
func (d *driver) flush() {
	for len(d.waiting) > 0 && d.ready && !d.compacting && !d.summarizing && d.turn.Takes() {
		p := prompt{events.NewID(), d.waiting[0]}
		d.waiting, d.sent, d.failure = d.waiting[1:], append(d.sent, p), ""
		d.stirs++
		d.turn.Prompted()
		d.harness.send(rpc.Command{ID: p.id, Type: "prompt", Message: p.text, StreamingBehavior: "steer"})
	}
}

func (d *driver) interrupt() { d.do(func() { d.abort("") }) }

// abort ends the turn, which fails if there is a reason. The caller holds d.mu.
func (d *driver) abort(reason string) {
	if d.ready {
		d.turn.Interrupt(reason)
		d.harness.send(rpc.Command{Type: "abort"})
	}
	d.withdraw()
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
			statuses := map[string]string{"completed": events.EntrySucceeded, "aborted": events.EntryInterrupted}
			s := f.Payload
			d.add(events.Entry{Kind: events.EntrySubagent, ID: s.ID, Name: s.Agent, Status: cmp.Or(statuses[s.Status], s.Status), Text: s.Description})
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

// follow takes the frames of runs and compactions. The caller holds d.mu.
func (d *driver) follow(p *process, f rpc.Frame) {
	switch f.Type {
	case "agent_start":
		if d.stirs, d.failure = d.stirs+1, ""; d.turn.Started() {
			p.send(rpc.Command{Type: "abort"})
		}
	case "message_end":
		d.said(f.Said())
	case "agent_end":
		if d.turn.Paused(); d.Runtime == events.RuntimeOMP && (f.IsTerminal == nil || *f.IsTerminal) {
			d.end(d.turn.Settled(false))
		}
	case "agent_settled":
		d.end(d.turn.Settled(f.Aborted))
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
	} else if text := m.Text(); m.Role == rpc.User {
		d.news.Signal.Prompt = &text
		d.sent = slices.DeleteFunc(d.sent, func(p prompt) bool { return strings.Contains(text, strings.TrimSpace(p.text)) })
	}
	for _, e := range m.Entries() {
		d.add(e)
	}
}

// answered takes the response to a prompt or an abort. omp may accept a prompt first, and refuse it later.
func (d *driver) answered(p *process, f rpc.Frame) {
	i := slices.IndexFunc(d.sent, func(p prompt) bool { return p.id == f.ID })
	switch refused := f.Type == "response" && !f.Success; {
	case f.Command == "abort":
		d.probe(p, lull)
		return
	case i < 0 && refused:
		d.notice(true, "%s refused %s: %s", d.Runtime, f.Command, f.Error)
		return
	case i < 0 || !refused && !f.Handled():
		return
	case !refused:
		d.turn.Handled()
		d.probe(p, 0)
	default:
		reason := d.Runtime + " refused the prompt: " + f.Error
		if last := d.turn.Refused(reason); last != nil {
			d.end(last)
		} else {
			d.notice(true, "%s", reason)
		}
	}
	d.news.Lose(d.sent[i].text)
	d.sent = slices.Delete(d.sent, i, i+1)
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
			} else {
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

func (d *driver) guarded(status string) {
	var report guardReport
	if json.Unmarshal([]byte(status), &report) == nil {
		d.guard = &report
	}
}

// clock measures a turn, less the time in which it waits for an answer.
type clock struct {
	timer *time.Timer
	since time.Time
	spent time.Duration
	turn  int
}

// run starts or stops it. At the limit it calls ring, with a test of whether that turn is still under way.
func (c *clock) run(running bool, limit time.Duration, ring func(current func() bool)) {
	if turn := c.turn; running && c.timer == nil {
		c.since, c.timer = time.Now(), time.AfterFunc(limit-c.spent, func() { ring(func() bool { return c.turn == turn }) })
	} else if !running && c.timer != nil {
		c.timer.Stop()
		c.timer, c.spent = nil, c.spent+time.Since(c.since)
	}
}

func (c *clock) reset() {
	c.run(false, 0, nil)
	*c = clock{turn: c.turn + 1}
}
