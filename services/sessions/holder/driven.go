package holder

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
)

// TimelineFile is where a structured session's driver writes its timeline.
const TimelineFile = "timeline.jsonl"

// CommandLimit is how long a driver may take over a [Directive].
const CommandLimit = 11 * time.Minute

// News is a line from a driver: the state of its session, and what has just happened.
type News struct {
	Signal harness.Signal `json:"signal"`
	Driven
	// Lost has the start of each prompt that will not be taken in any more.
	Lost    []string `json:"lost,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
	// Failure says why the driver is about to exit.
	Failure *events.Error `json:"failure,omitempty"`
}

// Lose adds a prompt to those that are lost.
func (n *News) Lose(prompt string) { n.Lost = append(n.Lost, fmt.Sprintf("%.40s", prompt)) }

// Driven is the state of a structured session.
type Driven struct {
	Structured events.Structured `json:"structured,omitzero"`
	// Timeline is the size of the timeline that goes with it.
	Timeline int64 `json:"timeline,omitempty"`
	// Ready is set once a harness has started, and has been found to keep the policy.
	Ready bool `json:"ready,omitempty"`
	// Background is set while only subagents are at work. omp has no command that ends them.
	Background bool `json:"background,omitempty"`
}

// Directive is a command for a driver. A repeat with the same ID gets the first outcome.
type Directive struct {
	ID      string                 `json:"id"`
	Answer  *events.AnswerRequest  `json:"answer,omitempty"`
	Compact *events.CompactRequest `json:"compact,omitempty"`
	Model   *events.ModelRequest   `json:"model,omitempty"`
}

// Outcome is what came of a [Directive].
type Outcome struct {
	ID        string              `json:"id"`
	Error     *events.Error       `json:"error,omitempty"`
	Answer    events.AnswerResult `json:"answer,omitzero"`
	Compacted events.Compacted    `json:"compacted,omitzero"`
	Model     events.ModelResult  `json:"model,omitzero"`
}

// directed is a directive that was passed on. Its outcome is final once done is closed.
type directed struct {
	Outcome
	done chan struct{}
}

// Drive connects a driver to its holder, and returns its configuration.
func Drive(dir Dir) (c *Conn, config json.RawMessage, err error) {
	if c, err = dial(dir); err == nil {
		err = c.send(request{Drive: true})
	}
	if err == nil {
		err = c.receive(&config)
	}
	return c, config, err
}

// Tell sends a holder news.
func (c *Conn) Tell(n News) error { return c.send(n) }

// NextOrder waits for an order. An error means that the holder has hung up.
func (c *Conn) NextOrder() (o Order, err error) {
	err = c.receive(&o)
	return o, err
}

// Direct has the driver of a structured session carry out a command.
func Direct(dir Dir, execution string, d Directive) (Outcome, error) {
	reply, err := call(dir, request{Execution: execution, Direct: &d}, CommandLimit)
	if err == nil && reply.Outcome.Error != nil {
		err = reply.Outcome.Error
	}
	return reply.Outcome, err
}

// serveDriver hears the driver until it hangs up. Only the first to ask gets the configuration, which holds secrets.
func (h *holder) serveDriver(c *Conn) {
	h.mu.Lock()
	config := h.drive
	if h.drive = nil; config == nil || c.send(config) != nil {
		h.mu.Unlock()
		return
	}
	h.agent.link = c
	h.mu.Unlock()
	for n := (News{}); c.receive(&n) == nil; n = (News{}) {
		h.hearDriver(n)
	}
	h.update(func(*Report) { h.agent.link = nil })
}

// hearDriver makes one report of the news, so that the state never runs ahead of the timeline.
func (h *holder) hearDriver(n News) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hearSignal(n.Signal, func(r *Report) {
		r.Driven = n.Driven
		for _, s := range h.pastes {
			if slices.ContainsFunc(n.Lost, func(prompt string) bool { return strings.HasPrefix(prompt, tag(s.id)) }) {
				r.Lost = remember(r.Lost, s.id)
			}
		}
		if n.Failure != nil {
			r.Refusal, r.Session.Error = n.Failure, n.Failure.Message
		}
	})
	for _, d := range h.directed {
		if n.Outcome != nil && d.ID == n.Outcome.ID {
			d.Outcome = *n.Outcome
			close(d.done)
		}
	}
}

// direct applies the rule of typed input to an answer: it needs control, or that nobody has it.
func (h *holder) direct(d Directive) (Outcome, *events.Error) {
	const kept = 16
	var first *directed
	refusal := h.once(d.ID, func() func() *events.Error {
		switch {
		case !h.report.Session.Running:
			return refuse(errStopped())
		case h.agent.link == nil:
			return refuse(events.Errorf(events.CodeAgentBusy, "the session is starting").WithRemedy("try again"))
		case d.Answer == nil || h.control.by == nil || len(h.report.Structured.Pending) == 0:
		case !d.Answer.Take:
			return refuse(h.control.conflict().WithRemedy("answer there, or add --take to make that viewer an observer"))
		default:
			h.control = control{}
			h.controlChanged()
		}
		h.directed = append(h.directed[max(0, len(h.directed)+1-kept):], &directed{Outcome{ID: d.ID}, make(chan struct{})})
		return h.order(Order{Command: &d})
	})
	h.mu.Lock()
	if i := slices.IndexFunc(h.directed, func(other *directed) bool { return other.ID == d.ID }); i >= 0 {
		first = h.directed[i]
	}
	if h.mu.Unlock(); refusal != nil {
		return Outcome{}, refusal
	} else if first != nil {
		select {
		case <-first.done:
			return first.Outcome, nil
		case <-h.exited:
		}
	}
	return Outcome{}, events.Errorf(events.CodeUnconfirmed, "the session did not say how that ended").WithRemedy("look with `oats timeline`")
}
