package driver

import (
	"cmp"
	"strings"
	"time"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
	"oats.example/oats/services/sessions/rpc"
)

// compactionLimit is how long a model gets for a summary.
const compactionLimit = holder.CommandLimit - time.Minute

func (d *driver) carryOut(c holder.Directive) {
	outcome := holder.Outcome{ID: c.ID}
	var err error
	switch {
	case c.Answer != nil:
		d.do(func() { outcome.Answer, err = d.answer(*c.Answer) })
	case c.Compact != nil:
		outcome.Compacted, err = d.compact(c.Compact.Instructions)
	case c.Model != nil:
		outcome.Model, err = d.setModel(*c.Model)
	}
	if err != nil {
		outcome.Error = d.safe(err)
	}
	d.do(func() { d.news.Outcome = &outcome })
}

// available returns the harness, if it takes commands. The caller holds d.mu.
func (d *driver) available() (*process, error) {
	if !d.ready {
		return nil, events.Errorf(events.CodeAgentBusy, "%s is starting", d.Runtime).WithRemedy("try again after `oats wait --for idle,error`")
	} else if d.summarizing {
		return nil, events.Errorf(events.CodeAgentBusy, "the conversation is being compacted").WithRemedy("try again after `oats wait --for idle`")
	}
	return d.harness, nil
}

// compact refuses a busy agent, since either harness would abort its turn.
func (d *driver) compact(instructions string) (result events.Compacted, err error) {
	var p *process
	d.do(func() {
		if p, err = d.available(); err == nil && (d.turn.Open() || d.compacting || len(d.dialogs) > 0) {
			err = events.Errorf(events.CodeAgentBusy, "the agent is in the middle of a turn").WithRemedy("`oats wait --for idle` or `oats interrupt` first")
		}
		d.summarizing = d.summarizing || err == nil
	})
	if err != nil {
		return result, err
	}
	var summary rpc.Summary
	err = p.call(rpc.Command{Type: "compact", CustomInstructions: instructions}, compactionLimit, &summary)
	d.do(func() {
		if d.summarizing = false; err != nil {
			d.add(events.Entry{Kind: events.EntryCompaction, Status: events.EntryFailed, Text: err.Error()})
			err = events.Classify(err, events.CodeHarnessFailed).WithRemedy("the conversation is as it was")
			return
		}
		d.compacted(summary.Summary)
		result = events.Compacted{Conversation: d.conversation.ID, Summary: d.mask.Text(summary.Summary)}
	})
	return result, err
}

// setModel believes only the state that it reads back. A harness takes a level that a model lacks, and uses another.
func (d *driver) setModel(req events.ModelRequest) (events.ModelResult, error) {
	d.mu.Lock()
	p, err := d.available()
	d.mu.Unlock()
	if err != nil {
		return events.ModelResult{}, err
	}
	before, err := p.state()
	model := before.Model
	if err == nil && req.Model != "" {
		model, err = findModel(p, req.Model)
	}
	if err != nil {
		return events.ModelResult{}, err
	}
	state, err := change(p, before.Model, model, req.Thinking)
	if level := cmp.Or(state.ThinkingLevel, "off"); err == nil && (state.Model != model || level != cmp.Or(req.Thinking, level)) {
		err = events.Errorf(events.CodeHarnessFailed, "%s was asked for %s, and chose %s:%s; that was undone", d.Runtime, strings.TrimSuffix(model.String()+":"+req.Thinking, ":"), state.Model, level).
			WithRemedy("choose a level that the model has")
		var failed error
		if state, failed = change(p, state.Model, before.Model, before.ThinkingLevel); failed != nil {
			return events.ModelResult{}, failed
		}
	}
	var result events.ModelResult
	d.do(func() {
		if state.SessionID != "" && d.harness == p {
			d.learn(state)
		}
		if result = (events.ModelResult{Model: d.status.Model, Thinking: d.status.Thinking}); err == nil {
			d.chosen = result.Preference()
			d.notice(false, "the model is now %s, with thinking %s", result.Model, result.Thinking)
		}
	})
	return result, err
}

func change(p *process, from, to rpc.Model, level string) (state rpc.State, err error) {
	if from != to {
		err = p.call(rpc.Command{Type: "set_model", Provider: to.Provider, ModelID: to.ID}, patience, nil)
	}
	if err == nil && level != "" {
		err = p.call(rpc.Command{Type: "set_thinking_level", Level: level}, patience, nil)
	}
	state, unread := p.state()
	return state, cmp.Or(err, unread)
}

// findModel takes provider/id, or an id that only one provider has.
func findModel(p *process, name string) (rpc.Model, error) {
	var list struct{ Models []rpc.Model }
	if err := p.call(rpc.Command{Type: "get_available_models"}, patience, &list); err != nil {
		return rpc.Model{}, err
	}
	var all, matches []string
	var match rpc.Model
	for _, model := range list.Models {
		if all = append(all, model.String()); model.String() == name {
			return model, nil
		} else if model.ID == name {
			match, matches = model, append(matches, model.String())
		}
	}
	if len(matches) > 1 {
		return match, events.Errorf(events.CodeBadArgs, "several providers have %q", name).WithRemedy("use one of %s", strings.Join(matches, ", "))
	} else if len(matches) == 0 {
		remedy := "`oats harness list` shows its models"
		if nearest := suggest.Nearest(name, all); nearest != "" {
			remedy = "did you mean " + nearest + "?"
		}
		return match, events.Errorf(events.CodeBadArgs, "the harness has no model %q", name).WithRemedy("%s", remedy)
	}
	return match, nil
}
