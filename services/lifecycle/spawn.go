package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

// spawn is one spawn command. Its exported fields are its journal.
type spawn struct {
	job
	req  events.SpawnRequest
	plan events.Plan
	// draft is the record before it has a name, and model the one that the harness will get.
	draft record
	model string
	// from and start say where a worktree begins.
	from  git.Tree
	start worktree.Start
	// briefs, hookArgs and hookEnv come from the spawn hooks.
	briefs, hookArgs []string
	hookEnv          map[string]string
	// background is the work that "make home" leaves running.
	background errgroup.Group
	// unwatched is set after a crash, when anyone may have been at its files.
	unwatched bool
	// restoring is set when the files come from a recovery.
	restoring *restoring
	// wakeJob and wakeFailure say what came of a wake that was asked for.
	wakeJob     *events.JobStatus
	wakeFailure *events.Error

	// Anchor is the home of the instance whose parent this one becomes.
	Anchor string `json:"anchor,omitempty"`
	// StartAt is where its branch begins, if not at its base.
	StartAt string `json:"startAt,omitempty"`
	// NotOurs is set if someone else made the home or the branch first, so that no undo touches it.
	NotOurs struct{ Home, Branch bool } `json:"notOurs"`
}

// undoable lists the steps up to the launch. If one fails, or the daemon dies
// before the launch, they are undone in reverse.
func (s *spawn) undoable() []step {
	// The checkout runs in the background, for as long as nothing needs its files.
	early := s.runsForeignCode() || s.restoring != nil
	return []step{
		{name: "reserve name", do: s.reserve, undo: s.forget},
		{name: "make home", do: s.makeHome, undo: s.removeHome},
		{name: "check out files", do: s.finishCheckout, skip: !early},
		{name: "run set-up script", do: s.runSetup, skip: s.plan.Setup == nil},
		{name: "run spawn hooks", do: s.runSpawnHooks, undo: s.runRetireHooks, skip: len(s.plan.CapabilityRuntime) == 0},
		{name: "import conversation", do: s.importConversation, skip: s.req.Import == ""},
		{name: "write briefing", do: s.writeBriefing},
		{name: "restore home", do: s.restoreHome, skip: s.restoring == nil},
		{name: "check out files", do: s.finishCheckout, skip: early},
		{name: "store record", do: s.storeRecord},
		{name: "launch", do: s.launch, undo: s.unlaunch, skip: s.req.NoLaunch},
	}
}

// finishing lists the steps after the launch. An agent may be at work by now,
// so nothing is undone any more.
func (s *spawn) finishing() []step {
	return []step{
		{name: "link lineage", do: s.adoptAnchor, skip: s.Anchor == ""},
		{name: "save wake job", do: s.saveWake, skip: s.req.Wake == nil},
		{name: "announce", do: s.announce},
	}
}

func (l *lifecycle) newSpawn(call *service.Call, req events.SpawnRequest) *spawn {
	req.Task = strings.TrimSpace(req.Task)
	s := &spawn{job: job{lifecycle: l, call: call}, req: req}
	s.journalled = s
	return s
}

func (l *lifecycle) spawn(ctx context.Context, call *service.Call, req events.SpawnRequest) (events.SpawnResult, error) {
	if result, done, err := l.spawnedAlready(call); done {
		return result, err
	}
	s := l.newSpawn(call, req)
	s.pullEnv(ctx)
	if err := s.checkWake(ctx); err != nil {
		return events.SpawnResult{}, err
	}
	if err := call.Step("check", func() error { return s.check(ctx, true) }); err != nil {
		return events.SpawnResult{}, spawnError(err)
	}
	return s.carryOut(ctx)
}

// spawnedAlready answers a repeat from the instance, which still remembers its
// command when the bus store, and with it the receipt, is lost.
func (l *lifecycle) spawnedAlready(call *service.Call) (result events.SpawnResult, done bool, err error) {
	made := l.registry.where(func(rec record) bool { return rec.SpawnID == call.ID })
	if len(made) == 0 {
		return result, false, nil
	} else if made[0].SpawnDigest != call.Digest() || made[0].Quarantine != nil {
		return result, true, events.Receipt{ID: call.ID, Command: "spawn"}.Reused()
	}
	return (&spawn{job: job{Rec: made[0]}}).result(), true, nil
}

func (s *spawn) carryOut(ctx context.Context) (events.SpawnResult, error) {
	if begun, err := s.run(ctx, s.undoable()); err != nil {
		return events.SpawnResult{}, s.rollBack(ctx, begun, spawnError(err))
	}
	return s.finish(ctx), nil
}

// recoverSpawn adopts a spawn that launched, and undoes one that did not.
func (l *lifecycle) recoverSpawn(call *service.Call, req events.SpawnRequest, state json.RawMessage) (func(context.Context) (events.SpawnResult, error), error) {
	s := l.newSpawn(call, req)
	if err := s.resume(spawning, state); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (events.SpawnResult, error) {
		if rec := l.registry.stored(s.Rec.Home); rec != nil && rec.Quarantine == nil {
			s.Rec.Baseline, s.Rec.Tree = rec.Baseline, rec.Tree
			if launched, err := s.hasLaunched(ctx); err != nil {
				return events.SpawnResult{}, err
			} else if launched || req.NoLaunch {
				s.Rec = *rec
				return s.finish(ctx), nil
			}
		}
		s.pullEnv(ctx)
		s.unwatched = true
		interrupted := events.Errorf(events.CodeInterrupted, "the daemon was interrupted before %s was launched", s.Rec.name()).
			WithRemedy("run it again with `%s`", shell.Join("oats", "replay", call.ID))
		return events.SpawnResult{}, s.rollBack(ctx, s.undoable(), interrupted)
	}, nil
}

// hasLaunched asks the one who knows. If that cannot say, nothing may be undone.
func (s *spawn) hasLaunched(ctx context.Context) (bool, error) {
	session, err := s.sessionState(ctx)
	if err != nil || session.ID == "" && session.State == events.StateUnknown {
		return false, events.Errorf(events.CodeUnconfirmed, "it is not known whether %s was launched", s.Rec.name()).
			WithRemedy("look with `oats status`, and retire it if it is not at work")
	}
	return session.ID == s.call.ID, nil
}

func (s *spawn) finish(ctx context.Context) events.SpawnResult {
	for _, last := range s.finishing() {
		if _, err := s.run(ctx, []step{last}); err != nil {
			s.warn("could not %s: %v", last.name, err)
		}
	}
	return s.result()
}

// rollBack undoes steps in reverse. It stops at one that cannot be undone and
// quarantines the instance, so that `oats retire` can take it from there.
func (s *spawn) rollBack(ctx context.Context, begun []step, cause *events.Error) error {
	if s.Rec.Home == "" || cause.Code == events.CodeUnconfirmed {
		return cause
	}
	if cause.Remedy == "" {
		cause.Remedy = fmt.Sprintf("mend the cause, then run `%s`", shell.Join("oats", "replay", s.call.ID))
	}
	// Git does not always say why it could not write.
	if free, known := files.Free(s.Rec.agentDir()); known && free < 1<<20 {
		cause.Message += "; there is no space left on the disk of " + s.Rec.agentDir()
	}
	for _, undone := range slices.Backward(begun) {
		if undone.undo == nil {
			continue
		}
		if failures := s.call.Step("undo: "+undone.name, func() error { return undone.undo(ctx) }); failures != nil {
			incomplete, err := s.quarantine("spawn rollback", failures)
			cause.Message += fmt.Sprintf("; undoing it is incomplete: %s", strings.Join(causes(errors.Join(failures, err)), "; "))
			return cause.WithRemedy("mend the cause, then finish with `oats retire %s`", s.Rec.name()).
				WithDetails(events.RetireResult{Retired: s.Rec.name(), Agent: s.Rec.Agent, RollbackIncomplete: incomplete, RetainedHome: s.Rec.Home})
		}
	}
	cause.Message += "; the spawn was undone"
	for _, saved := range s.Saved {
		cause.Message += ", and what had changed is in " + saved.Path
	}
	if len(s.Warnings) > 0 {
		return cause.WithDetails(map[string][]string{"warnings": s.Warnings})
	}
	return cause
}

// spawnError keeps the codes that callers of spawn know, and files the rest under E_SPAWN_FAILED.
func spawnError(err error) *events.Error {
	e := events.Classify(err, events.CodeSpawnFailed)
	if !slices.Contains([]events.Code{
		events.CodeSpawnFailed, events.CodeBadArgs, events.CodeNoDeployment, events.CodeNoCanonicalRoot, events.CodeUnknownAgent,
		events.CodeAmbiguousSoul, events.CodeParentNotFound, events.CodeRelativeNotFound, events.CodeRelativeAmbiguous,
		events.CodeUnconfirmed, events.CodeNewerFormat, events.CodeDaemon,
	}, e.Code) {
		e.WithDetails(map[string]events.Code{"cause": e.Code}).Code = events.CodeSpawnFailed
	}
	return e
}

func (s *spawn) result() events.SpawnResult {
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	rec := s.Rec
	return events.SpawnResult{
		Instance: rec.name(), Agent: rec.Agent, Home: rec.Home, Work: rec.Work, Branch: orNull(rec.Branch), Launched: rec.Launched,
		Warnings: append([]string{}, s.Warnings...), Repo: rec.Repo, Runtime: rec.Runtime, Model: orNull(rec.Model),
		Parent: orNull(rec.ParentInstance), Sibling: orNull(rec.SiblingInstance), Relation: orNull(rec.Relation),
		Tmux: rec.Tmux, SessionTarget: rec.SessionTarget,
		SpawnOrigin: rec.SpawnOrigin, Backend: rec.Backend, Attach: shell.Join("oats", "session", "attach", "--home", rec.Home), Yolo: rec.Yolo, Policy: rec.Policy,
		WakeSchedule: s.wakeJob, WakeScheduleError: s.wakeFailure,
	}
}
