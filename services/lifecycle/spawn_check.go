package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/slug"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/worktree"
)

// check finds every reason to refuse before anything is created, and drafts
// the record. Only then, if it may, does it write a soul that the spawn defines.
func (s *spawn) check(ctx context.Context, mayCreate bool) (err error) {
	if err := checkRequest(s.req); err != nil {
		return err
	}
	if s.req.AdHoc {
		s.req.Purpose, s.req.Work = cmp.Or(s.req.Purpose, purposeOf(s.summary())), cmp.Or(s.req.Work, events.WorkWorktree)
		if s.req.Runtime, err = s.firstHarness(ctx); err != nil {
			return err
		}
	}
	if s.plan, err = client.Ask(ctx, s.Client, events.PlanSpawn, s.req, client.WithEnv(s.callerEnv)); err != nil {
		return err
	}
	if err := cmp.Or(s.checkHomes(), s.checkImport(ctx)); err != nil {
		return err
	}
	s.draft = s.draftRecord()
	if err := s.chooseHerdr(); err != nil {
		return err
	}
	s.plan.Runtime.Consent = s.consent(ctx, s.plan.Root, s.plan.Runtime.Name)
	var side errgroup.Group
	spec := s.launchSpec(record{Root: s.plan.Root})
	side.Go(func() error {
		launch, err := client.Ask(ctx, s.Client, events.PrepareLaunch, spec)
		s.model = launch.ChosenModel
		return err
	})
	if err := cmp.Or(s.checkWork(ctx), side.Wait()); err != nil {
		return err
	}
	s.draft.Model = s.model
	anchor, err := s.relate(ctx, s.req, &s.draft)
	if err != nil {
		return err
	} else if s.draft.Relation == events.RelationParent {
		s.Anchor = anchor.Home
	}
	if s.plan.Create != nil && mayCreate {
		return s.createSoul(ctx)
	}
	s.Warnings = append(s.Warnings, s.plan.Warnings...)
	return nil
}

func (s *spawn) chooseHerdr() error {
	if s.req.HerdrSocket == "" {
		return nil
	} else if s.plan.Backend != events.BackendHerdr {
		return events.Errorf(events.CodeBadArgs, "--herdr-socket is for the herdr backend, and this session's is %s", s.plan.Backend).WithRemedy("add --backend herdr")
	}
	setPane(&s.draft.Instance, events.Pane{Herdr: &events.HerdrTarget{Backend: events.BackendHerdr, Socket: files.From(s.req.Dir, s.req.HerdrSocket)}})
	return nil
}

// createSoul checks again afterwards, since soul-scaffold hooks may have added skills.
func (s *spawn) createSoul(ctx context.Context) error {
	s.call.StepAside()
	created, err := client.Do(ctx, s.Client, events.Create, *s.plan.Create, client.CausedBy(s.call.ID), client.WithEnv(s.callerEnv))
	if err != nil {
		return err
	}
	s.Warnings, s.req.Instructions, s.req.Definition = append(s.Warnings, created.Warnings...), "", ""
	if !s.req.AdHoc {
		s.req.Soul = created.Agent
	}
	return s.check(ctx, false)
}

func checkRequest(req events.SpawnRequest) error {
	bad := func(remedy, format string, args ...any) error {
		return events.Errorf(events.CodeBadArgs, format, args...).WithRemedy("%s", remedy)
	}
	switch {
	case req.Soul == "" && !req.AdHoc:
		return bad("`oats status` lists the souls", "no soul is named")
	case len(req.Task) > events.MaxTask:
		return bad("put the detail in a file, and name that in the task", "the task is larger than the limit of 1 MiB")
	case req.Work != "" && !slices.Contains(events.WorkModes(), req.Work):
		return bad(suggest.OneOf(req.Work, events.WorkModes()), "there is no work mode %q", req.Work)
	case req.Backend != "" && !slices.Contains(events.Backends(), req.Backend):
		return bad(suggest.OneOf(req.Backend, events.Backends()), "there is no backend %q", req.Backend)
	case req.Mode != "" && !slices.Contains(events.Modes(), req.Mode):
		return bad(suggest.OneOf(req.Mode, events.Modes()), "there is no session mode %q", req.Mode)
	case req.Permission != "" && !slices.Contains(events.Permissions(), req.Permission):
		return bad(suggest.OneOf(req.Permission, events.Permissions()), "there is no permission mode %q", req.Permission)
	case req.Permission != "" && req.Permission != events.PermissionFull && req.Yolo != nil && *req.Yolo:
		return bad("give only --permission", "the permission mode %s contradicts --yolo", req.Permission)
	case req.Import != "" && req.AdHoc:
		return bad("name a soul", "a conversation is imported by spawn, not by run")
	}
	return checkModel(req.Model)
}

// checkModel refuses what a harness would take for a flag.
func checkModel(model string) error {
	if strings.HasPrefix(model, "-") {
		return events.Errorf(events.CodeBadArgs, "%q is not a model", model).WithRemedy("name it as [provider/]id")
	}
	return nil
}

// purposeOf names an instance after the first words of its task.
func purposeOf(summary string) string {
	words := slices.DeleteFunc(strings.Split(slug.Of(summary), "-"), func(word string) bool {
		return slices.Contains([]string{"a", "an", "the", "please", "agent"}, word)
	})
	return strings.Join(words[:min(len(words), 3)], "-")
}

func (s *spawn) summary() string { return timeline.Summary(s.req.Task, s.callerEnv) }

func (s *spawn) firstHarness(ctx context.Context) (string, error) {
	if s.req.Runtime != "" {
		return s.req.Runtime, nil
	}
	search := events.HarnessSearch{Env: s.callerEnv}
	for _, name := range events.Runtimes() {
		search.Runtimes = append(search.Runtimes, events.Runtime{Name: name})
	}
	harnesses, err := client.Ask(ctx, s.Client, events.FindHarnesses, search)
	var ways string
	for _, harness := range harnesses {
		if harness.Path != "" {
			return harness.Name, nil
		}
		ways += "\n  " + harness.Install
	}
	return "", cmp.Or[error](err, events.Errorf(events.CodeNoHarness, "no harness is on the PATH; looked for %s", strings.Join(events.Runtimes(), ", ")).
		WithRemedy("install one, or declare your own under `runtimes` in oats-config.yaml and pass --runtime:%s", ways))
}

func (s *spawn) draftRecord() record {
	p := s.plan
	skills := make([]events.Skill, len(p.Skills))
	for i, skill := range p.Skills {
		skills[i] = events.Skill{Name: skill.Name, Source: skill.Source}
	}
	return record{
		SpawnID: s.call.ID, SpawnDigest: s.call.Digest(), Root: p.Root, Disposable: p.Disposable, Path: s.callerEnv.Get("PATH"),
		PermissionGiven: s.req.Permission != "" || s.req.Yolo != nil,
		Instance: events.Instance{
			FormatVersion: stored.Format, Agent: p.Soul.Name, Kind: p.Soul.Kind, Repo: p.Repo, Work: p.Work, Runtime: p.Runtime.Name,
			Yolo: p.Yolo, Policy: p.Options.Policy, TaskSummary: s.summary(), Team: p.Team, Layers: p.Layers, Capabilities: p.Capabilities,
			Skills: skills, Instructions: p.Instructions, CapabilityRuntime: p.CapabilityRuntime, Backend: p.Backend, CreatedAt: time.Now().UTC(),
			Composition: events.Composition{Expected: p.Expected, Materialized: events.Materialized{Skills: p.Skills, Instructions: p.Instructions}},
		},
	}
}

// checkWork settles where the instance will work, and on which branch.
func (s *spawn) checkWork(ctx context.Context) (err error) {
	req, rec := s.req, &s.draft
	switch attached := rec.Work == events.WorkAttached; {
	case !rec.ownsTree() && req.Branch+req.Base != "":
		return events.Errorf(events.CodeBadArgs, "--branch and --base need a worktree, and the work mode is %s", rec.Work).WithRemedy("add --work worktree")
	case attached != (req.WorkDir != ""):
		return events.Errorf(events.CodeBadArgs, "--work-dir and the attached work mode go together").WithRemedy("give --work attached --work-dir HOME/work")
	case rec.Work == events.WorkWorkspace:
		rec.WorkDir = s.plan.Scope
		return nil
	case rec.ownsTree():
		return s.checkWorktree(ctx)
	case attached:
		rec.WorkDir = files.Canonical(files.From(req.Dir, req.WorkDir))
	default:
		rec.WorkDir = rec.Repo
	}
	var found bool
	if rec.Tree, found = git.Find(rec.WorkDir); !found || !files.IsDir(rec.WorkDir) {
		return events.Errorf(events.CodeNoRepository, "%s is not in a git work tree", rec.WorkDir).WithRemedy("name one, or use --work worktree")
	}
	rec.Branch, err = s.git.In(rec.Tree.Top).Run(ctx, "branch", "--show-current")
	return err
}

func (s *spawn) checkWorktree(ctx context.Context) (err error) {
	s.from, _ = git.Open(s.plan.From)
	if s.start, err = worktree.Inspect(ctx, s.git, s.from, s.req.Base); err != nil {
		return err
	}
	// One look decides, so that the order of the steps and the baseline agree on whether it runs.
	if _, executable := s.env.LookPath(s.start.Hook); !executable {
		s.start.Hook = ""
	}
	s.draft.Base = new(s.start.Base) // A pointer into the spawn would keep all of it, with its environment.
	if s.req.Branch != "" {
		return s.start.CheckBranch(ctx, s.git, s.from, s.req.Branch)
	} else if slices.Contains(s.start.Branches, layout.Agents) {
		return events.Errorf(events.CodeSpawnFailed, "the branch named agents leaves no room for agents/NAME").WithRemedy("rename it, or give --branch")
	}
	return nil
}

// candidates yields the draft under each name that it could take, in order of preference.
func (s *spawn) candidates() iter.Seq[record] {
	homes := filepath.Join(s.plan.Soul.Dir, layout.Instances)
	stem, first := slug.Of(s.plan.Soul.Name), 1
	if s.req.Purpose != "" {
		stem += "-" + slug.Of(s.req.Purpose)
	} else if entries, err := os.ReadDir(homes); err == nil {
		first += len(entries)
	}
	return func(yield func(record) bool) {
		for n := first; ; n++ {
			rec := s.draft
			if rec.Instance.Instance = fmt.Sprintf("%s-%d", stem, n); n == 1 && s.req.Purpose != "" {
				rec.Instance.Instance = stem
			}
			rec.Home = filepath.Join(homes, rec.name())
			made := &rec.Composition.Materialized
			made.CanonicalSkillTree, made.SkillAlias = filepath.Join(rec.Home, layout.Skills), events.Link{Path: filepath.Join(rec.Home, skillAlias), Target: "../" + layout.Skills}
			if rec.ownsTree() {
				rec.Branch = cmp.Or(s.req.Branch, "agents/"+rec.name())
				rec.WorkDir, rec.Tree = rec.work(), git.Tree{Top: rec.work(), Common: s.from.Common}
			}
			if (!rec.ownsTree() || s.start.Blocker(rec.Branch) == "") && !yield(rec) {
				return
			}
		}
	}
}

func (s *spawn) launchSpec(rec record) events.LaunchSpec {
	return events.LaunchSpec{
		Ref: rec.ref(), ID: s.call.ID, Root: rec.Root, Runtime: s.plan.Runtime, Model: cmp.Or(rec.Model, s.plan.Model), Yolo: s.plan.Yolo != nil && *s.plan.Yolo,
		Backend: s.plan.Backend, HerdrSocket: s.draft.herdrSocket(), Env: s.callerEnv, InheritEnv: s.plan.InheritEnv, HookArgs: s.hookArgs, HookEnv: s.hookEnv,
		NoYolo: s.plan.Yolo != nil && !*s.plan.Yolo, Options: s.plan.Options, Imported: s.req.Import != "" && rec.Home != "",
	}
}
