package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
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

// checkHomes refuses a link on the way to a soul's homes. Git and the selection
// of a home go by the real path, and would not know the instance by the other.
func (s *spawn) checkHomes() error {
	homes := filepath.Join(s.plan.Soul.Dir, layout.Instances)
	if actual := files.Canonical(homes); actual != homes {
		return events.Errorf(events.CodeNoCanonicalRoot, "a link leads %s to %s, and an instance can have only one path", homes, actual).
			WithRemedy("replace the link with a directory; to keep a soul elsewhere, link only %s", filepath.Join(s.plan.Soul.Dir, layout.Soul))
	}
	return nil
}

// reserve takes the first free name, and journals it before anything is made under it.
func (s *spawn) reserve(context.Context) error {
	for rec := range s.candidates() {
		reserved, err := s.registry.reserve(s.call, rec, s.req.Branch != "")
		if err != nil {
			return err
		} else if reserved {
			s.Rec = rec
			s.Rec.SoulDir = s.plan.Soul.Source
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

// makeHome writes the home's files, and begins on its work tree and its terminal.
func (s *spawn) makeHome(ctx context.Context) error {
	if err := errors.Join(layout.Hide(s.Rec.agentDir()), os.MkdirAll(filepath.Dir(s.Rec.Home), 0o777)); err != nil {
		return err
	}
	if err := os.Mkdir(s.Rec.Home, 0o700); err != nil {
		s.NotOurs.Home, s.NotOurs.Branch = true, true
		return errors.Join(err, s.journal())
	}
	home, ref := s.Rec.Home, s.Rec.ref()
	if !s.req.NoLaunch {
		s.background.Go(func() error {
			_, err := client.Ask(ctx, s.Client, events.OpenSession, ref)
			return err
		})
	}
	if !s.Rec.ownsTree() {
		return errors.Join(os.Symlink(s.Rec.WorkDir, s.Rec.work()), furnish(home, s.plan))
	}
	return cmp.Or(s.addWorktree(ctx), furnish(home, s.plan))
}

// furnish writes the generated files. They need no sync: a home that a crash
// leaves half-written is undone, and all this can be generated again.
func furnish(home string, plan events.Plan) error {
	in := func(name string) string { return filepath.Join(home, name) }
	err := errors.Join(
		os.WriteFile(in(layout.Instructions), []byte(plan.Text), 0o666),
		os.Symlink(layout.Instructions, in(layout.ClaudeLink)),
		os.Symlink(cmp.Or(plan.Soul.Source, filepath.Join(plan.Soul.Dir, layout.Soul)), in(layout.Soul)),
		os.MkdirAll(in(layout.Skills), 0o777),
		os.Mkdir(in(filepath.Dir(skillAlias)), 0o777),
		os.Symlink("../"+layout.Skills, in(skillAlias)),
	)
	for i := 0; i < len(plan.Skills) && err == nil; i++ {
		err = files.Copy{}.Tree(plan.Skills[i].From, filepath.Join(in(layout.Skills), plan.Skills[i].Name))
	}
	return err
}

func (s *spawn) startCommit() string { return cmp.Or(s.StartAt, s.Rec.Base.Commit) }

func (s *spawn) addWorktree(ctx context.Context) error {
	branch := worktree.Branch{Name: s.Rec.Branch, Commit: s.startCommit(), Exists: s.NotOurs.Branch}
	err := s.repos.Add(ctx, s.git, s.from, s.Rec.work(), branch, func(tree git.Tree) {
		s.Rec.Tree = tree
		s.background.Go(func() error {
			if s.restoring != nil && s.restoring.HasTree() {
				return s.restoring.FillTree(ctx, s.git, tree, s.restoring.head, branch.Name, branch.Commit)
			}
			return worktree.Checkout(ctx, s.git, tree, branch.Commit)
		})
	})
	if errors.Is(err, worktree.ErrBranchTaken) {
		s.NotOurs.Branch = true
		return errors.Join(err, s.journal())
	} else if err != nil {
		return err
	}
	return s.Rec.Tree.KeepHeadLog()
}

func (s *spawn) runsForeignCode() bool {
	return s.start.Hook != "" || s.plan.Setup != nil || len(s.draft.hooks(events.HookSpawn)) > 0
}

func (s *spawn) finishCheckout(ctx context.Context) error {
	s.call.StepAside() // A large repository takes its time, and must not hold up the others.
	err := s.background.Wait()
	// `git worktree add` would run the user's own hook, and so do we.
	if err == nil && s.start.Hook != "" {
		commit := s.startCommit()
		s.runScript(ctx, "git's post-checkout hook", proc.Script(s.start.Hook, strings.Repeat("0", len(commit)), commit, "1"))
	}
	return err
}

func (s *spawn) runSetup(ctx context.Context) error {
	s.runScript(ctx, "the set-up script "+s.plan.Setup[0], proc.Script(s.plan.Setup[0], s.plan.Setup[1:]...))
	return nil
}

// runScript runs a program in the new worktree. Its failure is a warning.
func (s *spawn) runScript(ctx context.Context, what string, argv []string) {
	env := s.env.With(map[string]string{"PWD": s.Rec.work(), "OATS_INSTANCE": s.Rec.name(), "OATS_INSTANCE_HOME": s.Rec.Home, "OATS_REPO": s.Rec.Repo})
	err := s.registry.callOut(s.call, s.Rec.Home, func() error {
		_, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: s.Rec.work(), Env: env, Timeout: setupTimeout})
		return err
	})
	if err != nil {
		s.warn("%s failed: %v", what, err)
	}
}

// clearUnfinished inspects what can hold someone's work: a home that was
// complete, or a full checkout that stood there while the daemon was down.
func (s *spawn) clearUnfinished(ctx context.Context) error {
	if s.registry.has(s.Rec.Home) {
		return s.clear(ctx, s.Rec.subject())
	}
	if s.unwatched && s.Rec.ownsTree() && s.Rec.Tree.GitDir != "" && files.Exists(filepath.Join(s.Rec.Tree.GitDir, "index")) {
		if tip, err := worktree.Tip(ctx, s.git, s.Rec.Tree.Common, s.Rec.Branch); err != nil || tip != "" {
			tree := s.Rec.subject()
			tree.KeepHome = true
			if err := s.clear(ctx, tree); err != nil {
				return err
			}
		}
	}
	return s.discard(s.Rec.Home)
}

// removeHome undoes makeHome. A branch that has gained commits stays.
func (s *spawn) removeHome(ctx context.Context) error {
	if s.NotOurs.Home {
		return nil
	}
	_ = s.background.Wait() // Whatever it says, the spawn has failed already.
	_, err := s.mendLineage(ctx, s.Rec)
	if s.runsForeignCode() {
		err = errors.Join(err, s.call.EndSubprocesses())
	}
	if tree, found := worktree.Find(s.Rec.Tree.Common, s.Rec.work()); s.Rec.ownsTree() && found {
		s.Rec.Tree = tree
	}
	if err == nil {
		err = s.clearUnfinished(ctx)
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
	if err := s.repos.DeleteBranch(ctx, s.git, s.Rec.Tree.Common, s.Rec.Branch, s.startCommit()); err != nil {
		s.warn("the branch %s was kept: %v", s.Rec.Branch, err)
	}
	return nil
}
