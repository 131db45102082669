package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// The commands on a session that claim its instance.
const (
	starting = "session start"
	stopping = "session stop"
)

// start is one start or restart of a session. Its exported fields are its journal.
type start struct {
	job
	req     events.SessionStartRequest
	restart bool
	spec    events.LaunchSpec
	Result  events.SessionStarted `json:"result"`
	// Earlier is the recorded conversation. Hooked is set once the resume hooks have begun, and Nudge is what they said.
	Earlier string `json:"earlier,omitempty"`
	Hooked  bool   `json:"hooked,omitempty"`
	Nudge   string `json:"nudge,omitempty"`
}

// steps lists a start. All that can refuse it comes before a restart stops
// anything. After a crash it is run again: the launch happens once for its id.
func (s *start) steps() []step {
	return []step{
		{name: "prepare", do: s.prepare},
		{name: "stop session", do: s.stopPredecessor, skip: !s.restart},
		{name: "resume hooks", do: s.runResumeHooks, skip: len(s.Rec.hooks(events.HookResume)) == 0},
		{name: "launch", do: s.launch},
	}
}

func (l *lifecycle) startHandler(restart bool) service.Handler[events.SessionStartRequest, events.SessionStarted] {
	begin := func(call *service.Call, req events.SessionStartRequest) *start {
		s := &start{job: job{lifecycle: l, call: call}, req: req, restart: restart}
		s.journalled = s
		return s
	}
	return service.Handler[events.SessionStartRequest, events.SessionStarted]{
		Run: func(ctx context.Context, call *service.Call, req events.SessionStartRequest) (events.SessionStarted, error) {
			s := begin(call, req)
			if err := call.Step("check", func() error { return s.check(ctx) }); err != nil {
				return events.SessionStarted{}, err
			}
			return s.carryOut(ctx)
		},
		Recover: func(call *service.Call, req events.SessionStartRequest, state json.RawMessage) (func(context.Context) (events.SessionStarted, error), error) {
			s := begin(call, req)
			return s.carryOut, s.resume(starting, state)
		},
	}
}

// resume takes up a journal, and the claim that went with it.
func (j *job) resume(command string, state json.RawMessage) error {
	if err := json.Unmarshal(state, j.journalled); err != nil {
		return err
	}
	j.registry.reclaim(j.call, command, j.Rec)
	j.call.About(j.Rec.ref())
	return nil
}

// carryOut takes the predecessor's environment, if need be, while that still runs.
func (s *start) carryOut(ctx context.Context) (events.SessionStarted, error) {
	s.pullEnv(ctx)
	if _, err := s.run(ctx, s.steps()); err != nil {
		return events.SessionStarted{}, events.Classify(err, events.CodeStartFailed)
	}
	s.Result.Warnings = s.Warnings
	return s.Result, nil
}

// claim waits for the commands before it, and reads the record that they left.
func (j *job) claim(command string) error {
	home := j.Rec.Home
	if j.registry.busy(home) == retiring {
		return events.Errorf(events.CodeInstanceRetiring, "%s is being retired", j.Rec.name()).WithRemedy("spawn another")
	} else if err := j.registry.acquire(j.call, command, j.Rec); err != nil {
		return err
	}
	if stored := j.registry.stored(home); stored != nil {
		j.Rec = *stored
	} else if !j.Rec.Foreign {
		return events.Errorf(events.CodeUnknownInstance, "%s has been retired", j.Rec.name()).WithRemedy("spawn another")
	}
	return nil
}

func (s *start) check(ctx context.Context) (err error) {
	if s.Rec, err = s.find(ctx, s.req.Target); err != nil {
		return err
	}
	s.call.About(s.Rec.ref())
	seen, err := s.sessionState(ctx)
	if err := cmp.Or(err, checkModel(s.req.Model)); err != nil {
		return err
	}
	// It holds no claim meanwhile, since what it waits for may call back into oats.
	if s.restart {
		if err := s.call.Step("settle commands in flight", func() error { return s.settle(ctx) }); err != nil {
			return err
		}
	}
	if err := s.claim(starting); err != nil {
		return err
	}
	now, err := s.sessionState(ctx)
	if err := cmp.Or(err, s.refusal(seen, now)); err != nil {
		return err
	}
	if s.Rec.Launched {
		s.Rec.RestartCount++
	}
	return s.journal()
}

func (s *start) refusal(seen, now events.Session) error {
	switch rec, name := s.Rec, s.Rec.name(); {
	case rec.Retired || rec.Pending != nil || rec.Quarantine != nil:
		return events.Errorf(events.CodeInstanceRetiring, "%s is retired, or on its way there", name).WithRemedy("spawn another")
	case rec.Unidentified != "" || !files.IsDir(rec.Home):
		return events.Errorf(events.CodeLaunchUnsupported, "%s cannot be launched: %s", name, cmp.Or(rec.Unidentified, "its home is gone")).WithRemedy("retire it, and spawn another")
	case now.Running && !s.restart:
		return events.Errorf(events.CodeSessionRunning, "%s is running already", name).
			WithRemedy("`%s` shows it, and `oats session restart` replaces it", shell.Join("oats", "attach", name))
	case now.Running && now.ID != seen.ID:
		return events.Errorf(events.CodeStartBusy, "another command has just launched %s", name).WithRemedy("restart it again if that is what you want")
	case !now.Running && now.State == events.StateUnknown:
		return events.Errorf(events.CodeSessionUnavailable, "it is not known whether %s runs: %s", name, now.Error).WithRemedy("make sure with `oats session stop`")
	}
	return checkModel(s.Rec.Model)
}

// prepare asks the resolver again, so that only what is approved now is run or passed on.
func (s *start) prepare(ctx context.Context) error {
	rec := &s.Rec
	req := events.SpawnRequest{Place: events.Place{Dir: layout.Workspace(rec.Root), Root: rec.Root}, Soul: rec.Agent, Repo: rec.Repo, Work: rec.Work, Runtime: rec.Runtime}
	req.Policy = rec.policy()
	plan, err := client.Ask(ctx, s.Client, events.PlanSpawn, req, client.WithEnv(s.callerEnv))
	if err != nil {
		return err
	}
	yolo := rec.Yolo != nil && *rec.Yolo
	revoked := slices.ContainsFunc(plan.Unapproved, func(item events.TrustItem) bool { return strings.HasPrefix(item.ID, "yolo") })
	// Anyone may have written the instance.json of a home that we have no record of.
	if approved := plan.Yolo != nil && *plan.Yolo; yolo && !approved && (revoked || rec.Foreign) {
		yolo = false
		s.warn("it starts without yolo, which is not approved; `oats trust` lists what is not")
	}
	if rec.Foreign {
		s.warn("OATS for Node made it, so it starts a new conversation, without what spawn hooks added to its launch")
	}
	s.keepPolicy(&plan.Options.Policy)
	plan.Runtime.Consent = s.consent(ctx, rec.Root, rec.Runtime)
	s.spec = events.LaunchSpec{
		Ref: rec.ref(), ID: s.call.ID, Root: rec.Root, Runtime: plan.Runtime, Model: cmp.Or(s.req.Model, rec.Model), Yolo: yolo,
		Backend: rec.Backend, HerdrSocket: rec.herdrSocket(), Env: s.callerEnv, InheritEnv: plan.InheritEnv, Again: true,
		NoYolo: rec.Yolo != nil && !yolo, Fresh: s.req.Fresh, Options: plan.Options,
	}
	launch, err := client.Ask(ctx, s.Client, events.PrepareLaunch, s.spec)
	if !s.Hooked {
		s.Earlier, s.Result.Resumed = launch.Earlier, launch.Resumes
	}
	rec.Command, rec.Model, s.spec.Model = shell.Join(launch.Argv...), launch.ChosenModel, launch.ChosenModel
	return err
}

func (s *start) stopPredecessor(ctx context.Context) error {
	if now, err := s.sessionState(ctx); err != nil || now.ID == s.call.ID {
		return err
	}
	_, err := s.stopSession(ctx, false)
	return err
}

func (s *start) launch(ctx context.Context) error {
	s.spec.Nudge = s.Nudge
	session, err := client.Ask(ctx, s.Client, events.StartSession, s.spec)
	if err != nil {
		return err
	}
	s.Rec.Launched = true
	setPane(&s.Rec.Instance, session.Pane)
	if err := s.recordLaunch(); err != nil {
		s.warn("could not record the launch: %v", err)
	}
	if s.Result.SessionInfo = s.sessionInfo(session); s.Rec.Model != "" {
		s.Result.Model = &s.Rec.Model
	}
	return nil
}

func (j *job) sessionInfo(session events.Session) events.SessionInfo {
	info := events.SessionInfo{Ref: j.Rec.ref(), Backend: cmp.Or(j.Rec.Backend, events.BackendPTY), Present: session.Running, Session: session}
	if session.Running {
		info.Reference = j.Client.Host().Reference(info.Ref, session.ID)
	}
	return info
}

// stop ends a session and keeps all else. It journals, so that after a crash it comes before any later start.
func (l *lifecycle) stop(ctx context.Context, call *service.Call, t events.Target) (info events.SessionInfo, err error) {
	j := &job{lifecycle: l, call: call}
	if j.Rec, err = l.find(ctx, t); err != nil {
		return info, err
	}
	call.About(j.Rec.ref())
	if err := j.claim(stopping); err != nil {
		return info, err
	}
	_ = call.Journal(j) // A full disk must not keep anyone from stopping an agent.
	return j.stopAndDescribe(ctx)
}

func (l *lifecycle) recoverStop(call *service.Call, _ events.Target, state json.RawMessage) (func(context.Context) (events.SessionInfo, error), error) {
	j := &job{lifecycle: l, call: call}
	j.journalled = j
	return j.stopAndDescribe, j.resume(stopping, state)
}

func (j *job) stopAndDescribe(ctx context.Context) (events.SessionInfo, error) {
	var session events.Session
	err := j.call.Step("stop session", func() (err error) {
		if _, err = j.stopSession(ctx, false); err == nil {
			session, err = j.sessionState(ctx)
		}
		return err
	})
	return j.sessionInfo(session), err
}
