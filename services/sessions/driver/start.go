package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/rpc"
)

// guardPolicy is what the guard extension enforces, and guardReport what it found. See guard.ts.
type (
	guardPolicy struct {
		Permission string   `json:"permission"`
		Disallowed []string `json:"disallowed"`
		Host       []string `json:"host"`
	}
	guardReport struct {
		Known, Active, Exempt []string
	}
)

// launch starts a harness in the background. The caller holds d.mu.
func (d *driver) launch() {
	d.starting, d.guard = true, nil
	argv, err := d.arguments()
	go func() {
		var p *process
		if err == nil {
			p, err = d.start(argv)
		}
		if err == nil {
			if err = d.greet(p); err != nil {
				p.fail(err)
			}
			<-p.gone
			if cause := context.Cause(p); !errors.Is(cause, err) {
				err = fmt.Errorf("%s failed: %w", d.Runtime, cause)
			}
		}
		d.do(func() { d.lost(err) })
	}()
}

// arguments leads a harness to where its predecessor was. Of a repeated flag, the last counts.
func (d *driver) arguments() ([]string, error) {
	argv := slices.Clone(d.Argv)
	if d.chosen != "" {
		argv = append(argv, "--model", d.chosen)
	}
	if !d.started || !d.saved {
		return argv, nil
	} else if err := d.conversation.Check(); err != nil {
		return nil, events.Errorf(events.CodeHistoryLost, "cannot resume the conversation: %v; `oats session start --fresh` begins a new one", err)
	}
	return append(argv, "--session", d.conversation.Transcript), nil
}

func (d *driver) start(argv []string) (*process, error) {
	if err := d.tools.connect(); err != nil {
		return nil, err
	}
	policy, _ := json.Marshal(guardPolicy{d.Options.Permission, d.Options.DisallowedTools, d.tools.names()}) // Strings always encode.
	d.mu.Lock()
	defer d.mu.Unlock()
	p, err := startProcess(argv, append(os.Environ(), "OATS_POLICY="+string(policy)), d.hear)
	if err == nil {
		d.harness, d.status.HarnessPID = p, p.pid
	}
	return p, err
}

// greet makes a harness ready. No prompt is sent before that.
func (d *driver) greet(p *process) error {
	var commands []rpc.Command
	if d.Runtime == events.RuntimeOMP {
		commands = []rpc.Command{{Type: "negotiate_protocol", ProtocolVersion: 2}, {Type: "set_subagent_subscription", Level: "progress"}}
		if tools := d.tools.offer(d.Options.DisallowedTools); len(tools) > 0 {
			commands = append(commands, rpc.Command{Type: "set_host_tools", Tools: tools})
		}
	}
	for _, c := range commands {
		if err := p.call(c, patience, nil); err != nil {
			return err
		}
	}
	state, err := p.state()
	d.do(func() {
		if err == nil {
			err = d.admit(state)
		}
		if err == nil {
			if d.learn(state); d.started {
				d.notice(false, "%s was started again", d.Runtime)
			}
			d.starting, d.ready, d.started = false, true, true
		}
	})
	return err
}

// admit refuses a harness that is not as it was asked to be. The caller holds d.mu.
func (d *driver) admit(state rpc.State) error {
	refuse := func(remedy, format string, args ...any) error {
		return events.Errorf(events.CodePolicyRefused, format, args...).WithRemedy("%s", remedy)
	}
	if d.saved && state.SessionID != d.conversation.ID {
		return events.Errorf(events.CodeHistoryLost, "%s opened the conversation %s, and not %s", d.Runtime, state.SessionID, d.conversation.ID).
			WithRemedy("begin a new one with `oats session start --fresh`")
	} else if d.guard == nil && (d.Options.DisallowedTools != nil || d.Options.Permission != "" && d.Options.Permission != events.PermissionFull) {
		return refuse("use a version that `oats harness list` calls available", "%s did not load the extension that enforces permissions and disallowed tools", d.Runtime)
	} else if d.guard == nil {
		return nil
	}
	known := slices.Concat(d.guard.Known, d.tools.names(), harness.For(d.Runtime).OptionalTools)
	slices.Sort(known)
	for _, name := range d.Options.DisallowedTools {
		if !slices.Contains(known, name) {
			return refuse(suggest.OneOf(name, slices.Compact(known)), "%s has no tool %q to disallow", d.Runtime, name)
		} else if slices.Contains(d.guard.Active, name) {
			return refuse("switch it off in the harness's own settings", "%s keeps the disallowed tool %s", d.Runtime, name)
		}
	}
	if len(d.guard.Exempt) > 0 {
		return refuse("remove that, or choose another permission mode",
			"the permission mode %s cannot be honoured, since the flags or settings of omp allow more: %s", d.Options.Permission, strings.Join(d.guard.Exempt, ", "))
	}
	d.status.Tools = d.guard.Active
	for _, tool := range d.tools.offer(d.Options.DisallowedTools) {
		d.status.Tools = append(d.status.Tools, tool.Name)
	}
	return nil
}

// learn takes the harness's word on its conversation and its model. The caller holds d.mu.
func (d *driver) learn(state rpc.State) {
	now := harness.Conversation{ID: state.SessionID, Transcript: state.SessionFile}
	d.conversation, d.saved = now, d.saved && now == d.conversation || files.IsFile(now.Transcript)
	d.status.Model, d.status.Thinking = state.Model.String(), state.ThinkingLevel
	if state.ThinkingLevel == "" {
		d.status.Thinking = "off"
	}
}

// lost fails all that depended on a harness which is gone, and starts another. The caller holds d.mu.
func (d *driver) lost(err error) {
	if d.starting || time.Since(d.revived) < patience {
		d.fatal <- err
		return
	}
	d.harness, d.status.HarnessPID = nil, 0
	d.ready, d.compacting, d.subagents = false, false, nil
	d.saved = d.saved || files.IsFile(d.conversation.Transcript)
	d.withdraw()
	d.tools.cancelAll()
	d.lose(slices.Concat(d.sent, d.waiting)...)
	// A conversation that never reached the disk has taken the task with it.
	d.untasked = d.untasked || d.Task && !d.saved
	d.sent, d.waiting, d.failure = nil, nil, d.safe(err).Message
	if last := d.turn.Broken(d.failure); last != nil {
		d.end(last)
	} else {
		d.notice(true, "%s", d.failure)
	}
	d.revived = time.Now()
	d.launch()
}

func (d *driver) guarded(status string) {
	var report guardReport
	if json.Unmarshal([]byte(status), &report) == nil {
		d.guard = &report
	}
}
