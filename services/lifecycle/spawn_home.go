package lifecycle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

const (
	// skillAlias is where Claude Code looks for skills.
	skillAlias   = ".claude/skills"
	setupTimeout = 300 * time.Second
)

// reserve takes the first free name, and journals it before anything is made under it.
func (s *spawn) reserve(context.Context) error {
	for rec := range s.candidates() {
		reserved, err := s.registry.reserve(s.call, rec, s.req.Branch != "")
		if err != nil {
			return err
		} else if reserved {
			s.Rec = rec
			break
		}
	}
	s.call.About(s.Rec.ref())
	return s.journal()
}

func (s *spawn) forget(ctx context.Context) error {
	if s.NotOurs.Home {
		return nil
	}
	return s.release(ctx)
}

// makeHome makes the work tree, the home's files and the terminal side by side.
func (s *spawn) makeHome(ctx context.Context) error {
	if err := errors.Join(layout.Hide(s.Rec.agentDir()), os.MkdirAll(filepath.Dir(s.Rec.Home), 0o777)); err != nil {
		return err
	}
	if err := os.Mkdir(s.Rec.Home, 0o700); err != nil {
		s.NotOurs.Home, s.NotOurs.Branch = true, true
		return errors.Join(err, s.journal())
	}
	var side errgroup.Group
	home, ref := s.Rec.Home, s.Rec.ref()
	side.Go(func() error { return furnish(home, s.plan) })
	if !s.req.NoLaunch {
		side.Go(func() error {
			_, err := client.Ask(ctx, s.Client, events.OpenSession, ref)
			return err
		})
	}
	return errors.Join(s.makeWork(ctx), side.Wait())
}

// furnish writes the generated files. They need no sync: a home that a crash
// leaves half-written is undone, and all this can be generated again.
func furnish(home string, plan events.Plan) error {
	in := func(name string) string { return filepath.Join(home, name) }
	err := errors.Join(
		os.WriteFile(in(layout.Instructions), []byte(plan.Text), 0o666),
		os.Symlink(layout.Instructions, in(layout.ClaudeLink)),
		os.Symlink(filepath.Join(plan.Soul.Dir, layout.Soul), in(layout.Soul)),
		os.MkdirAll(in(layout.Skills), 0o777),
		os.Mkdir(in(filepath.Dir(skillAlias)), 0o777),
		os.Symlink("../"+layout.Skills, in(skillAlias)),
	)
	for i := 0; i < len(plan.Skills) && err == nil; i++ {
		err = files.Copy{}.Tree(plan.Skills[i].From, filepath.Join(in(layout.Skills), plan.Skills[i].Name))
	}
	return err
}

func (s *spawn) makeWork(ctx context.Context) error {
	rec := &s.Rec
	if !rec.ownsTree() {
		return os.Symlink(rec.WorkDir, rec.work())
	}
	tree, err := s.repos.Add(ctx, s.git, s.from, rec.work(), rec.Branch, rec.Base.Commit)
	if s.NotOurs.Branch = errors.Is(err, worktree.ErrBranchTaken); s.NotOurs.Branch {
		return errors.Join(err, s.journal())
	} else if err != nil {
		return err
	}
	rec.Tree = tree
	if err := errors.Join(worktree.Checkout(ctx, s.git, tree), tree.KeepHeadLog()); err != nil {
		return err
	}
	// `git worktree add` would run the user's own hook, and so do we.
	if _, executable := s.env.LookPath(s.start.Hook); executable {
		s.runScript(ctx, "git's post-checkout hook", proc.Script(s.start.Hook, strings.Repeat("0", len(rec.Base.Commit)), rec.Base.Commit, "1"))
	}
	return nil
}

func (s *spawn) runSetup(ctx context.Context) error {
	s.runScript(ctx, "the set-up script "+s.plan.Setup[0], proc.Script(s.plan.Setup[0], s.plan.Setup[1:]...))
	return nil
}

// runScript runs a program in the new worktree. Its failure is a warning.
func (s *spawn) runScript(ctx context.Context, what string, argv []string) {
	s.ranForeignCode = true
	env := s.env.With(map[string]string{"PWD": s.Rec.work(), "OATS_INSTANCE": s.Rec.name(), "OATS_INSTANCE_HOME": s.Rec.Home, "OATS_REPO": s.Rec.Repo})
	err := s.registry.callOut(s.call, s.Rec.Home, func() error {
		_, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: s.Rec.work(), Env: env, Timeout: setupTimeout})
		return err
	})
	if err != nil {
		s.warn("%s failed: %v", what, err)
	}
}

// removeHome undoes makeHome. Only a home that was complete can hold anyone's
// work, so only that is inspected. A branch that has gained commits stays.
func (s *spawn) removeHome(ctx context.Context) error {
	if s.NotOurs.Home {
		return nil
	}
	_, err := s.mendLineage(ctx, s.Rec)
	if s.ranForeignCode {
		err = errors.Join(err, s.call.EndSubprocesses())
	}
	if tree, found := worktree.Find(s.Rec.Tree.Common, s.Rec.work()); s.Rec.ownsTree() && found {
		s.Rec.Tree = tree
	}
	if err == nil && s.Rec.Baseline != nil {
		err = s.clear(ctx, s.Rec.subject())
	} else if err == nil {
		err = s.discard(s.Rec.Home)
	}
	if err != nil || !s.Rec.ownsTree() {
		return err
	}
	if err := s.repos.Unregister(s.Rec.Tree); err != nil || s.NotOurs.Branch {
		return err
	}
	if err := s.repos.Sweep(s.Rec.Tree.Common, s.Rec.Branch); err != nil {
		return err
	}
	if err := s.repos.DeleteBranch(ctx, s.git, s.Rec.Tree.Common, s.Rec.Branch, s.Rec.Base.Commit); err != nil {
		s.warn("the branch %s was kept: %v", s.Rec.Branch, err)
	}
	return nil
}
