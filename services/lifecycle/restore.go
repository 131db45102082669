package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/slug"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/recovery"
	"oats.example/oats/services/lifecycle/worktree"
)

// restoring is what makes a spawn a restore.
type restoring struct {
	recovery.Recovery
	head recovery.Head
}

// restore is a spawn of the same soul, under the same name and on the same
// branch where those are free, whose tree and home are filled from a recovery.
func (l *lifecycle) restore(ctx context.Context, call *service.Call, req events.RestoreRequest) (events.SpawnResult, error) {
	saved, err := l.findRecovery(req.ID)
	if err != nil {
		return events.SpawnResult{}, err
	}
	defer l.recoveries.Lock(saved.Path)()
	s := l.newSpawn(call, events.SpawnRequest{
		Place: events.Place{Dir: layout.Workspace(saved.Root), Root: saved.Root}, Soul: saved.Agent, Task: saved.Task(),
		Purpose: strings.TrimPrefix(saved.Instance, slug.Of(saved.Agent)+"-"), Repo: saved.Repo, Work: saved.Work,
		Runtime: saved.Runtime, Model: saved.Model, NoLaunch: req.NoLaunch,
	})
	s.restoring = &restoring{Recovery: saved}
	s.briefs = []string{"You take over from an earlier instance, whose files are back in place. See how far it got before you go on."}
	s.pullEnv(ctx)
	if err := call.Step("check", func() error { return s.checkRestore(ctx) }); err != nil {
		e := spawnError(err)
		e.Message = "cannot restore " + saved.ID() + ": " + e.Message
		return events.SpawnResult{}, e.WithRemedy("%s; the files are in %s", cmp.Or(e.Remedy, "mend the cause"), saved.Path)
	}
	return s.carryOut(ctx)
}

func (l *lifecycle) recoverRestore(call *service.Call, req events.RestoreRequest, state json.RawMessage) (func(context.Context) (events.SpawnResult, error), error) {
	return l.recoverSpawn(call, events.SpawnRequest{NoLaunch: req.NoLaunch}, state)
}

func (s *spawn) checkRestore(ctx context.Context) error {
	saved := s.restoring
	if saved.Err != nil {
		return saved.Err
	} else if !files.IsDir(s.req.Dir) {
		return events.Errorf(events.CodeNoDeployment, "its workspace %s is gone", s.req.Dir).WithRemedy("put it back")
	}
	if saved.Work == events.WorkAttached {
		s.req.WorkDir = saved.WorkDir
	}
	if team, _ := s.team(ctx, s.req.Place); len(team.named(saved.Parent)) == 1 {
		s.req.Parent = saved.Parent
	}
	if err := s.check(ctx, false); err != nil || !s.draft.ownsTree() {
		return err
	}
	if saved.HasTree() {
		s.plan.Setup, s.start.Hook = nil, "" // What they make is among the saved files.
	}
	return s.chooseBranch(ctx)
}

// chooseBranch goes back to the old branch if it is gone, or still fits the
// saved files and is checked out nowhere. Otherwise the instance gets a new one.
func (s *spawn) chooseBranch(ctx context.Context) (err error) {
	saved, common := s.restoring, s.from.Common
	if saved.head, err = saved.Reunite(ctx, s.git, common); err != nil {
		return err
	}
	branch := saved.head.Branch
	tip, tipErr := worktree.Tip(ctx, s.git, common, branch)
	trees, listErr := s.git.On(common, "").Worktrees(ctx)
	held := slices.ContainsFunc(trees, func(t git.Worktree) bool { return t.Branch == branch })
	s.StartAt = cmp.Or(saved.head.Tip, tip, saved.head.Detached, s.start.Base.Commit)
	if s.NotOurs.Branch = branch != "" && tip == s.StartAt && !held; s.NotOurs.Branch {
		s.start.Branches = slices.DeleteFunc(s.start.Branches, func(b string) bool { return b == branch })
	}
	if branch != "" && s.start.Blocker(branch) == "" {
		s.req.Branch = branch
	} else if branch != "" {
		s.warn("the branch %s has moved or is in use, so the instance is on a new one", branch)
	}
	s.draft.Base = cmp.Or(saved.Base, s.draft.Base)
	return errors.Join(tipErr, listErr)
}

// restoreHome comes after the baseline, so that all that is restored is unsaved work again.
func (s *spawn) restoreHome(context.Context) error {
	if s.restoring.HasTree() {
		s.Rec.Baseline.Generated, s.Rec.Baseline.HeadStamp = "", ""
	}
	return s.restoring.FillHome(s.Rec.Home)
}
