package sessions

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/driver"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/holder"
)

// registerStructured adds the requests about structured sessions, and about imports.
func (ss *sessions) registerStructured() {
	service.Answer(ss.Service, events.ReadTimeline, ss.timeline)
	service.Answer(ss.Service, events.FindImport, ss.findImport)
	service.Answer(ss.Service, events.ImportConversation, ss.importConversation)
	service.Handle(ss.Service, events.AnswerQuestion, directing(ss, checkAnswer, func(_ context.Context, s selected, o holder.Outcome) (events.AnswerResult, error) {
		o.Answer.Ref = s.Ref
		return o.Answer, nil
	}))
	service.Handle(ss.Service, events.Compact, directing(ss, checkCompact, func(_ context.Context, s selected, o holder.Outcome) (events.Compacted, error) {
		o.Compacted.Ref = s.Ref
		return o.Compacted, nil
	}))
	service.Handle(ss.Service, events.SetModel, directing(ss, checkModel, func(ctx context.Context, s selected, o holder.Outcome) (events.ModelResult, error) {
		o.Model.Ref = s.Ref
		_, err := client.Ask(ctx, ss.Client, events.RecordModel, o.Model)
		return o.Model, err
	}))
}

// directing makes the handler of a command that a driver carries out. It journals the execution
// that it chose, whose holder knows the command's id: after a crash that is simply asked again.
func directing[Req, Res any](ss *sessions, check func(Req) (events.SessionTarget, holder.Directive, error),
	finish func(context.Context, selected, holder.Outcome) (Res, error)) service.Handler[Req, Res] {
	direct := func(ctx context.Context, call *service.Call, s selected, d holder.Directive) (Res, error) {
		call.StepAside() // A model may take minutes.
		d.ID = call.ID
		outcome, err := holder.Direct(ss.dirOf(s.Home), s.execution(), d)
		if errors.Is(err, holder.ErrNoReply) {
			return *new(Res), errUnsettled(s)
		} else if err != nil {
			return *new(Res), err
		}
		return finish(ctx, s, outcome)
	}
	return service.Handler[Req, Res]{
		Run: func(ctx context.Context, call *service.Call, req Req) (Res, error) {
			target, d, err := check(req)
			if err != nil {
				return *new(Res), err
			}
			s, err := ss.chooseRunning(ctx, target)
			if call.About(s.Ref); err == nil && s.Session.Mode != events.ModeRPC {
				err = errNotStructured(s)
			} else if err == nil {
				ss.dropVanished(s.Home)
				err = call.Journal(s)
			}
			if err != nil {
				return *new(Res), err
			}
			return direct(ctx, call, s, d)
		},
		Recover: func(call *service.Call, req Req, state json.RawMessage) (func(context.Context) (Res, error), error) {
			var s selected
			_, d, err := check(req)
			err = errors.Join(err, json.Unmarshal(state, &s))
			call.About(s.Ref)
			return func(ctx context.Context) (Res, error) {
				if _, err := holder.Inspect(ss.dirOf(s.Home), s.execution()); err != nil {
					return *new(Res), errUnsettled(s)
				}
				return direct(ctx, call, s, d)
			}, err
		},
	}
}

func errUnsettled(s selected) error {
	return events.Errorf(events.CodeUnconfirmed, "it is not known whether that reached %s", s.Instance).WithRemedy("look with `oats timeline`")
}

func errNotStructured(s selected) error {
	return events.Errorf(events.CodeNotStructured, "%s has a terminal session", s.Instance).
		WithRemedy("use `oats attach` or `oats logs`; `oats spawn --mode rpc` makes a structured one")
}

func badArgs(remedy, format string, args ...any) error {
	return events.Errorf(events.CodeBadArgs, format, args...).WithRemedy("%s", remedy)
}

func checkAnswer(req events.AnswerRequest) (_ events.SessionTarget, _ holder.Directive, err error) {
	decisions := []string{events.DecisionApprove, events.DecisionDeny, events.DecisionAnswer}
	switch {
	case !slices.Contains(decisions, req.Decision):
		err = badArgs(suggest.OneOf(req.Decision, decisions), "there is no decision %q", req.Decision)
	case req.Text != "" && req.Decision != events.DecisionAnswer:
		err = badArgs("leave it out, and send it as a message", "a text goes only with an answer")
	case len(req.Text) > events.MaxInput:
		err = badArgs("shorten it", "the answer is larger than the limit of 256 KiB")
	}
	return req.SessionTarget, holder.Directive{Answer: &req}, err
}

func checkCompact(req events.CompactRequest) (_ events.SessionTarget, _ holder.Directive, err error) {
	if len(req.Instructions) > events.MaxInput {
		err = badArgs("shorten them", "the instructions are larger than the limit of 256 KiB")
	}
	return req.SessionTarget, holder.Directive{Compact: &req}, err
}

func checkModel(req events.ModelRequest) (_ events.SessionTarget, _ holder.Directive, err error) {
	for _, level := range events.ThinkingLevels() {
		if model, found := strings.CutSuffix(req.Model, ":"+level); found && req.Thinking == "" {
			req.Model, req.Thinking = model, level
		}
	}
	if req.Model+req.Thinking == "" {
		err = badArgs("give a model, a thinking level or both", "there is nothing to change")
	} else if req.Thinking != "" && !slices.Contains(events.ThinkingLevels(), req.Thinking) {
		err = badArgs(suggest.OneOf(req.Thinking, events.ThinkingLevels()), "there is no thinking level %q", req.Thinking)
	}
	return req.SessionTarget, holder.Directive{Model: &req}, err
}

// checkPolicy refuses what is known not to be honoured before anything runs. The driver checks the rest.
func checkPolicy(spec events.LaunchSpec, adapter harness.Adapter) error {
	refuse := func(remedy, format string, args ...any) error {
		return events.Errorf(events.CodePolicyRefused, format, args...).WithRemedy("%s", remedy)
	}
	o := spec.Options
	switch structured := o.Mode == events.ModeRPC; {
	case structured && adapter.Structured == nil:
		return refuse("choose pi or omp with --runtime, or use --mode terminal", "%s has no structured sessions", spec.Runtime.Name)
	case !structured && o.Permission != "":
		return refuse("spawn pi or omp with --mode rpc, or choose with --yolo or --no-yolo", "the permission mode %s cannot be honoured in a terminal session", o.Permission)
	case !structured && len(o.DisallowedTools) > 0:
		return refuse("spawn pi or omp with --mode rpc", "disallowed-tools cannot be honoured in a terminal session")
	}
	for _, tool := range o.DisallowedTools {
		if !regexp.MustCompile(`^[\w.-]+$`).MatchString(tool) {
			return refuse("name whole tools, with no pattern or arguments", "%q under disallowed-tools cannot be honoured exactly", tool)
		}
	}
	// Of a repeated flag the last counts, and a hook's come last.
	overriding := regexp.MustCompile(`^--(mode|approval-mode|yolo|auto-approve|plan-yolo|config)(=|$)`)
	if i := slices.IndexFunc(spec.HookArgs, overriding.MatchString); i >= 0 && (o.Permission != "" || len(o.DisallowedTools) > 0) {
		return refuse("switch that capability off for this soul", "a spawn hook adds %s, which could undo the session's policy", spec.HookArgs[i])
	}
	return nil
}

// drive puts a driver between the holder and the harness.
func (ss *sessions) drive(spec events.LaunchSpec, held *holder.Launch) {
	config := driver.Config{
		Runtime: spec.Runtime.Name, Argv: held.Argv, Resume: held.History.Conversation, Task: held.Opening, Options: spec.Options,
		Configured: configured(spec, held.Env),
	}
	if spec.Runtime.Name == events.RuntimeOMP {
		config.Options.MCPServers = append([]events.MCPServer{{Name: "oats", Command: []string{ss.Program, "mcp"}}}, spec.Options.MCPServers...)
	}
	held.Drive, _ = json.Marshal(config) // Plain values always encode.
	held.Argv = []string{ss.Program, driver.Command, string(ss.dirOf(spec.Home))}
}

// awaitReady gives a structured session the time to start, so that a launch fails if its driver gives up.
func (s *session) awaitReady(ctx context.Context) (events.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		report, next := s.watch()
		state := report.Session
		if report.Refusal != nil && !state.Running {
			return state, report.Refusal
		} else if state.Mode != events.ModeRPC || report.Ready || !state.Running || state.State == events.StateNeedsInput {
			return state, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return state, nil
		}
	}
}
