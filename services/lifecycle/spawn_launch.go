package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/unsaved"
)

// runSpawnHooks runs them all, even after a required one has failed. From here
// on every retire hook is owed, whether or not its spawn hook ran.
func (s *spawn) runSpawnHooks(ctx context.Context) (required error) {
	s.Rec.Owed = s.Rec.retireHookIDs()
	if err := s.journal(); err != nil {
		return err
	}
	for _, hook := range s.Rec.hooks(events.HookSpawn) {
		var fatal error
		err := s.call.Step("spawn hook "+hook.ID, func() (err error) {
			err, fatal = s.runSpawnHook(ctx, hook)
			return cmp.Or(fatal, err)
		})
		switch {
		case fatal != nil:
			return fatal
		case err != nil && slices.Contains(hook.RequiredHooks, events.HookSpawn):
			required = cmp.Or[error](required, events.Errorf(events.CodeHookFailed, "%v", err).
				WithRemedy("%s, then run `%s`", events.Classify(err, "").Remedy, shell.Join("oats", "replay", s.call.ID)))
		case err != nil:
			s.warn("%s", events.Classify(err, "").Explain())
		}
	}
	return required
}

// runSpawnHook returns the hook's own failure, and one that must stop the spawn at once.
func (s *spawn) runSpawnHook(ctx context.Context, hook events.BoundHook) (failure, fatal error) {
	outcome, err := s.runHook(ctx, events.HookSpawn, hook, s.req.Task)
	if err != nil {
		return nil, fmt.Errorf("the spawn hook of %s was cut off: %s", hook.ID, err.Error())
	}
	if outcome.Warning != "" {
		s.warn("%s: %s", hook.ID, outcome.Warning)
	}
	if outcome.Meta != nil {
		s.Rec.CapabilityMeta = with(s.Rec.CapabilityMeta, hook.ID, outcome.Meta)
		fatal = s.journal()
	}
	if outcome.Breach {
		return nil, outcome.Failure
	} else if outcome.Failure != nil {
		return outcome.Failure, fatal
	}
	for name, value := range outcome.Env {
		if _, taken := s.hookEnv[name]; taken {
			return nil, events.Errorf(events.CodeHookFailed, "%s sets %s, which another capability has set", hook.ID, name).WithRemedy("switch one of them off")
		}
		s.hookEnv = with(s.hookEnv, name, value)
	}
	if s.hookArgs = append(s.hookArgs, outcome.Args...); outcome.Brief != "" {
		s.briefs = append(s.briefs, outcome.Brief)
	}
	return nil, fatal
}

// writeBriefing writes the last of the home. Whatever changes after its baseline is someone's work.
func (s *spawn) writeBriefing(ctx context.Context) error {
	rec := &s.Rec
	launch, err := client.Ask(ctx, s.Client, events.PrepareLaunch, s.launchSpec(*rec))
	if err != nil {
		return err
	}
	rec.Command, rec.Launched = shell.Join(launch.Argv...), !s.req.NoLaunch
	if len(s.hookArgs)+len(s.hookEnv) > 0 {
		if _, err := client.Ask(ctx, s.Client, events.KeepHooked, events.HookedLaunch{Home: rec.Home, Args: s.hookArgs, Env: s.hookEnv}); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(rec.Home, layout.Task), []byte(briefing(*rec, s.briefs, s.req.Task)), 0o666); err != nil {
		return err
	}
	if rec.Baseline, err = unsaved.Take(ctx, s.git, rec.subject(), s.runsForeignCode()); err != nil {
		return err
	}
	if err := s.watch(ctx, *rec); err != nil {
		s.warn("commits in its tree may go unnoticed: %v", err)
	}
	// Our record is the synced copy of this file.
	text, err := files.JSON(rec.Instance)
	return errors.Join(err, os.WriteFile(filepath.Join(rec.Home, layout.Record), text, 0o666))
}

// storeRecord makes the instance complete.
func (s *spawn) storeRecord(context.Context) error { return s.registry.save(s.Rec) }

func briefing(rec record, briefs []string, task string) string {
	tree := rec.Work + ", " + rec.WorkDir
	if rec.Branch != "" {
		tree += ", branch " + rec.Branch
	}
	bullets := []string{"Home: " + rec.Home}
	if rec.Team != nil {
		bullets = append(bullets, "Team: "+rec.Team.Name)
	}
	bullets = append(bullets, "Work tree: "+tree, "Work in `./work`. Read its `AGENTS.md` or `CLAUDE.md` first, if it has one.")
	if rec.ParentInstance != "" {
		bullets = append(bullets, "Parent: "+rec.ParentInstance)
	}
	text := fmt.Sprintf("# Instance briefing: %s\n\nYou are %[1]s, an instance of the soul %s.\n\n- %s\n\n",
		rec.name(), rec.Agent, strings.Join(append(bullets, briefs...), "\n- "))
	if rec.Runtime == events.RuntimeCodex {
		text += "## Runtime notification delivery\n\nNothing notifies you in the middle of a turn. If you have a messaging skill, check for messages between steps.\n\n"
	}
	if task = strings.TrimSpace(task); task == "" {
		return text + "No task has been given yet. Await instructions.\n"
	}
	return text + "## Task\n\n" + task + "\n"
}

// launch fails only when it is certain that no agent has had a prompt.
func (s *spawn) launch(ctx context.Context) error {
	session, err := client.Ask(ctx, s.Client, events.StartSession, s.launchSpec(s.Rec))
	if err == nil && session.PaneID != "" {
		setPane(&s.Rec.Instance, session.Pane)
		if err := s.recordLaunch(); err != nil {
			s.warn("could not record its pane: %v", err)
		}
	}
	if err == nil || isRefusal(err) {
		return err
	}
	if launched, unknown := s.hasLaunched(ctx); launched || unknown != nil {
		return unknown
	}
	return err
}

func (s *spawn) unlaunch(ctx context.Context) error {
	if s.NotOurs.Home {
		return nil
	}
	_, err := s.stopSession(ctx, false)
	return err
}

func (s *spawn) adoptAnchor(context.Context) error {
	s.lineage.Lock()
	defer s.lineage.Unlock()
	return s.relink(s.Anchor, events.Lineage{ParentInstance: s.Rec.name()})
}

func (s *spawn) announce(ctx context.Context) error {
	rec := s.Rec
	return s.call.Emit(ctx, events.Spawned{
		Ref: rec.ref(), Repo: rec.Repo, Work: rec.Work, Branch: rec.Branch, Runtime: rec.Runtime, Parent: rec.ParentInstance, Launched: rec.Launched,
	})
}

// release drops all that the state directory holds of an instance.
func (j *job) release(ctx context.Context) error {
	_, err := j.stopSession(ctx, true)
	if err = errors.Join(err, j.registry.remove(j.Rec.Home)); err != nil {
		return err
	}
	return j.unwatch(j.Rec)
}
