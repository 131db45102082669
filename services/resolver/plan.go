package resolver

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

// plan decides everything about a spawn that the workspace's files decide.
func (r *resolver) plan(ctx context.Context, call *service.Call, req events.SpawnRequest) (events.Plan, error) {
	s, err := r.locate(ctx, req.Place)
	if err != nil {
		return events.Plan{}, err
	}
	draft, create, err := s.soulFor(ctx, req)
	if err != nil {
		return events.Plan{}, err
	}
	if err := checkInside(draft.Soul); err != nil {
		return events.Plan{}, err
	}
	p := events.Plan{Root: draft.Root, Soul: draft.Soul.Soul, Create: create}
	if tree, ok := git.Find(s.dir); ok && req.AdHoc && req.Repo == "" {
		// `oats run` works on what the user is looking at, whichever root keeps its soul.
		p.From = tree.Top
		p.Repo, err = root.Primary(ctx, tree.Top)
	} else {
		p.Repo, err = s.repoFor(ctx, draft.Soul, req.Repo)
		p.From = p.Repo
	}
	if err != nil {
		return p, err
	}
	sc, err := r.openScope(p.Repo, s.dir)
	if err != nil {
		return p, err
	}
	if err = sc.fill(&p, draft, req); err == nil {
		err = sc.checkRequirements(ctx, &p, lazyEnv(ctx, call))
	}
	if err == nil {
		err = r.armBundled(ctx, call, sc, p.Capabilities)
	}
	p.Unapproved, p.Warnings = sc.unapproved(), sc.warnings
	return p, err
}

// checkInside refuses a link that would put homes, and so their removal, outside the workspace.
func checkInside(s soul.Soul) error {
	homes := filepath.Join(s.Dir, layout.Instances)
	if actual := files.Canonical(homes); !files.Within(layout.Workspace(s.Root), actual) {
		return events.Errorf(events.CodeNoCanonicalRoot, "a link leads %s out of the workspace, to %s", homes, actual).
			WithRemedy("replace the link with a directory")
	}
	return nil
}

// fill applies the precedence of flag, then soul, then config.
func (s *scope) fill(p *events.Plan, draft soul.Draft, req events.SpawnRequest) (err error) {
	p.Work = cmp.Or(req.Work, draft.Keys["work"], events.WorkCheckout)
	p.Model, p.Team = cmp.Or(req.Model, draft.Keys["model"]), s.chain.Team()
	if p.Backend = cmp.Or(req.Backend, draft.Keys["backend"], events.BackendPTY); !slices.Contains(events.Backends(), p.Backend) {
		s.warnings = append(s.warnings, fmt.Sprintf("the soul's backend %q is not available, so the session uses %s", p.Backend, events.BackendPTY))
		p.Backend = events.BackendPTY
	}
	if p.Runtime, err = s.runtime(cmp.Or(req.Runtime, draft.Keys["runtime"], events.RuntimePi)); err != nil {
		return err
	}
	if p.Yolo = req.Yolo; p.Yolo == nil {
		p.Yolo = s.soulYolo(draft.Soul)
	}
	p.InheritEnv = s.inheritEnv()
	if err := s.launchOptions(p, draft.Soul, req); err != nil {
		return err
	}
	switch p.Work {
	case events.WorkWorktree:
		p.Setup, p.Disposable, err = s.worktreeMode()
	case events.WorkWorkspace:
		p.Scope, err = s.workspaceScope()
	}
	if err != nil {
		return err
	}
	s.warnings = slices.Concat(s.warnings, explain(draft.Typos), explain(s.idleConfig(draft.Soul)))
	if stray := s.strayType(draft.Soul); stray != nil {
		s.warnings = append(s.warnings, stray.Explain())
	}
	all, err := s.activate(draft.Name, draft.Keys["type"])
	if err != nil {
		return err
	}
	for _, a := range all {
		if a.trust.Trusted {
			p.InheritEnv = append(p.InheritEnv, a.found.InheritEnv...)
			p.Disposable = append(p.Disposable, a.found.Retirement.Disposable.Work...)
		}
	}
	p.Composed, err = s.compose(draft, p.Work, all)
	return err
}

func (s *scope) soulYolo(of soul.Soul) *bool {
	if of.Yolo == nil {
		return s.yolo()
	}
	return new(*of.Yolo && s.allows(trust.Yolo(layout.Workspace(of.Root), of.Name)))
}

func (s *scope) workspaceScope() (string, error) {
	if team := s.chain.Team(); team != nil {
		return team.Scope, nil
	}
	if level := s.chain.Nearest(func(l *config.Level) bool { return l.Kind() != "laptop" }); level != nil {
		return level.Dir, nil
	}
	return "", events.Errorf(events.CodeConfigBroken, "workspace mode needs an oats-config.yaml at or above %s", s.context).
		WithRemedy("run `oats init` in the folder that holds the team's repositories")
}
