package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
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
	if result, done, err := l.spawnedAlready(call); done {
		return result, err
	}
	saved, err := l.findRecovery(req.ID)
	if err != nil {
		return events.SpawnResult{}, err
	}
	defer l.recoveries.Lock(saved.Path)()
	s := l.newSpawn(call, events.SpawnRequest{
		Place: events.Place{Dir: layout.Workspace(saved.Root), Root: saved.Root}, Soul: saved.Agent, Task: saved.Task(),
		Purpose: strings.TrimPrefix(saved.Instance, slug.Of(saved.Agent)+"-"), Repo: saved.Repo, Work: saved.Work,
		Runtime: saved.Runtime, Model: saved.Model, NoLaunch: req.NoLaunch, Policy: saved.Policy,
	})
	// What a soul or a config once allowed needs their word, and its approval, again.
	if s.req.Mode = cmp.Or(saved.Mode, events.ModeTerminal); saved.Permission == events.PermissionFull {
		s.req.Permission = ""
	}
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
	}
	for _, dir := range []string{s.req.Dir, cmp.Or(saved.Repo, s.req.Dir)} {
		if !files.IsDir(dir) {
			return events.Errorf(events.CodeNoDeployment, "%s is gone", dir).WithRemedy("put it back, or copy what you need by hand")
		}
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
	trees, err := s.git.On(common, "").Worktrees(ctx)
	// fits reports whether a branch is at a commit and checked out nowhere.
	fits := func(branch, commit string) (tip string, fits bool) {
		tip, tipErr := worktree.Tip(ctx, s.git, common, branch)
		err = errors.Join(err, tipErr)
		return tip, tip != "" && tip == cmp.Or(commit, tip) && !slices.ContainsFunc(trees, func(t git.Worktree) bool { return t.Branch == branch })
	}
	var tip string
	if tip, s.NotOurs.Branch = fits(saved.Branch, saved.head.Tip); s.NotOurs.Branch {
		s.start.Branches = slices.DeleteFunc(s.start.Branches, func(b string) bool { return b == saved.Branch })
	}
	s.StartAt = cmp.Or(saved.head.Tip, tip, saved.head.Commit, s.start.Base.Commit)
	if saved.Branch != "" && s.start.Blocker(saved.Branch) == "" {
		s.req.Branch = saved.Branch
	} else if saved.Branch != "" {
		s.warn("the branch %s has moved or is in use, so the instance has a new one", saved.Branch)
	}
	// Another branch that the agent had switched to never becomes the instance's own.
	if on := saved.head.On; on != "" && on != saved.Branch {
		if _, free := fits(on, saved.head.Commit); !free {
			s.warn("the tree was on %s, which has moved, is gone or is in use, so its HEAD is detached", on)
			saved.head.On = ""
		}
	}
	s.draft.Base = cmp.Or(saved.Base, s.draft.Base)
	return err
}

// restoreHome comes after the baseline, so that all that is restored is unsaved work again.
func (s *spawn) restoreHome(context.Context) error {
	if s.restoring.HasTree() {
		s.Rec.Baseline.Generated, s.Rec.Baseline.HeadStamp = "", ""
	}
	if s.restoring.HasLooseWork() {
		s.warn("git knew nothing of the saved work tree, so its files are in %s", filepath.Join(s.Rec.Home, recovery.LooseWork))
	}
	return s.restoring.FillHome(s.Rec.Home)
}
