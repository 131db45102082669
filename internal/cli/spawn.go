package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// spawnOptions are the flags of spawn and run.
type spawnOptions struct {
	events.SpawnRequest
	taskFile, instructionsFile, definitionFile string
	dryRun, detach                             bool
	yolo                                       func() (*bool, error)
}

func (a *app) runCommand() *cobra.Command {
	o := &spawnOptions{SpawnRequest: events.SpawnRequest{AdHoc: true}}
	cmd := &cobra.Command{
		Use:   `run "TASK"`,
		Short: "Start an agent on a task in this repository, with no set-up",
		Long: "Start an agent in a new worktree of this repository, on the first harness found:\n" +
			"pi, claude, codex or omp. It uses a local soul named after the harness, and makes that\nthe first time. On a terminal it then attaches; Ctrl-\\ detaches.",
		Example: `  oats run "Fix the flaky login test"
  oats run --runtime claude --base release/2.4 "Backport the cache fix"
  oats run --task-file plan.md`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.Task = strings.Join(args, " "); (strings.TrimSpace(o.Task) == "") == (o.taskFile == "") {
				return usageError(cmd, "run needs a task, or else --task-file")
			}
			return a.spawn(cmd, o)
		},
	}
	a.launchFlags(cmd, o)
	cmd.Flags().BoolVarP(&o.detach, "detach", "d", false, "do not attach to it")
	return cmd
}

func (a *app) spawnCommand() *cobra.Command {
	o := &spawnOptions{}
	var wake func() (*events.Wake, error)
	cmd := &cobra.Command{
		Use:   "spawn SOUL",
		Short: "Start an instance of a soul",
		Example: `  oats spawn dev --work worktree --purpose login --task "Fix the flaky login test"
  oats spawn reviewer --work attached --work-dir agents/dev/instances/dev-login/work
  oats spawn dev --parent "$OATS_INSTANCE" --task-file subtask.md
  oats spawn dev --runtime omp --mode rpc --permission ask
  oats spawn dev --dry-run`,
		Args: arguments(1, -1, "a soul; `oats status` lists them"), ValidArgsFunction: a.completeNames(false),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 {
				return usageError(cmd, "unexpected argument %q; a task follows --task, and text with spaces needs quotes", args[1])
			}
			o.Soul = args[0]
			if err := cmp.Or(exclusive(cmd, "task", "task-file"), exclusive(cmd, "instructions-file", "def-file")); err != nil {
				return err
			}
			if o.Wake, err = wake(); err != nil {
				return err
			}
			return a.spawn(cmd, o)
		},
	}
	a.launchFlags(cmd, o)
	wake = a.wakeFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.Task, "task", "", "what the agent is to do, as `text`")
	f.StringVar(&o.Repo, "repo", "", "the `repository` to work on")
	f.StringVar(&o.Work, "work", "", "the work `mode`: worktree, checkout, attached or workspace")
	f.StringVar(&o.WorkDir, "work-dir", "", "the work `tree` to attach to")
	f.StringVar(&o.Parent, "parent", "", "make it a child of this `instance`")
	f.StringVar(&o.Relation, "relation", "", "its `relation` to --relative-to: child, sibling, parent or unrelated")
	f.StringVar(&o.RelativeTo, "relative-to", "", "the `instance` that --relation refers to")
	f.StringVar(&o.RelativeRoot, "relative-root", "", "the `root` of that instance, if its name is not unique")
	f.StringVar(&o.instructionsFile, "instructions-file", "", "first write SOUL as a local soul with the instructions in this `file`")
	f.StringVar(&o.definitionFile, "def-file", "", "the same, from a Markdown `file` with front matter")
	f.StringVar(&o.Import, "import", "", "go on with the past conversation that has this `id`; `oats session history` lists them")
	choices(cmd, "work", events.WorkModes())
	choices(cmd, "relation", []string{events.RelationChild, events.RelationSibling, events.RelationParent, events.RelationUnrelated})
	_ = cmd.RegisterFlagCompletionFunc("parent", a.completeNames(true))
	_ = cmd.RegisterFlagCompletionFunc("relative-to", a.completeNames(true))
	return cmd
}

func (a *app) launchFlags(cmd *cobra.Command, o *spawnOptions) {
	f := a.changes(cmd).Flags()
	f.StringVar(&o.taskFile, "task-file", "", "read the task from this `file`; - is standard input")
	f.StringVar(&o.Purpose, "purpose", "", "a few `words` for the instance's name")
	f.StringVar(&o.Branch, "branch", "", "the `name` of the worktree's new branch (default agents/INSTANCE)")
	f.StringVar(&o.Base, "base", "", "start the worktree from this `ref` (default HEAD)")
	f.StringVar(&o.Runtime, "runtime", "", "the `harness`: pi, claude, codex, omp, or one that the config declares")
	f.StringVar(&o.Model, "model", "", "`models` in order of preference, each [provider/]id[:thinking]")
	f.StringVar(&o.Backend, "backend", "", "the session `backend`: "+strings.Join(events.Backends(), ", "))
	f.StringVar(&o.HerdrSocket, "herdr-socket", "", "the `socket` of a running Herdr server, for the herdr backend")
	f.BoolVar(&o.NoLaunch, "no-launch", false, "make the home and the work tree, but start no harness")
	f.BoolVar(&o.dryRun, "dry-run", false, "show what would be composed, run and withheld, and do nothing")
	f.StringVar(&o.Mode, "mode", "", "the session's `mode`: terminal, or rpc for a structured session of pi or omp")
	f.StringVar(&o.Permission, "permission", "", "in rpc mode, the `mode` of permission: full, write or ask")
	f.StringSliceVar(&o.DisallowedTools, "disallowed-tools", nil, "in rpc mode, the `tools` that the agent may not use")
	o.yolo = yoloFlags(cmd)
	choices(cmd, "mode", events.Modes())
	choices(cmd, "permission", events.Permissions())
	choices(cmd, "runtime", events.Runtimes())
	choices(cmd, "backend", events.Backends())
}

func (a *app) spawn(cmd *cobra.Command, o *spawnOptions) (err error) {
	if o.Place, err = a.place(); err != nil {
		return err
	}
	if o.Yolo, err = o.yolo(); err != nil {
		return err
	}
	for _, file := range []struct {
		flag, path string
		into       *string
	}{{"task-file", o.taskFile, &o.Task}, {"instructions-file", o.instructionsFile, &o.Instructions}, {"def-file", o.definitionFile, &o.Definition}} {
		if cmd.Flags().Changed(file.flag) {
			if *file.into, err = a.readFile(file.flag, file.path); err != nil {
				return err
			}
		}
	}
	if o.taskFile != "" && strings.TrimSpace(o.Task) == "" {
		if o.AdHoc {
			return events.Errorf(events.CodeBadArgs, "--task-file %s is empty", o.taskFile).WithRemedy("write the task in it")
		}
		a.warnings([]string{"--task-file " + o.taskFile + " is empty, so the agent has no task"})
	}
	if o.dryRun {
		show := func(p events.SpawnPreview) { a.printSpawnPreview(p, o.NoLaunch) }
		return report(a, show)(ask(cmd.Context(), a, events.PreviewSpawn, o.SpawnRequest))
	}
	result, err := do(cmd.Context(), a, events.Spawn, o.SpawnRequest)
	if err := report(a, a.printSpawned)(result, err); err != nil || a.json {
		return err
	}
	// An agent's shell may be on a terminal too, and nobody is there to detach.
	if _, interactive := a.keyboard(); interactive && o.AdHoc && !o.detach && result.Launched && !a.inSession && a.Env.Get("OATS_INSTANCE") == "" {
		return a.attachSpawned(cmd.Context(), result)
	}
	return nil
}

func (a *app) printSpawned(r events.SpawnResult) {
	a.warnings(r.Warnings)
	attach, follow := "", ""
	if r.Launched {
		a.out.line("Started %s on %s.", strong(r.Instance), r.Runtime)
		if attach = a.hint("attach", r.Instance); r.Mode == events.ModeRPC {
			follow = a.hint("timeline", r.Instance, "-f")
		}
	} else {
		a.out.line("Made %s, and did not launch it.", strong(r.Instance))
	}
	a.out.facts("home", r.Home, "work", describeWork(r), "parent", orZero(r.Parent), "wakes", join(orZero(r.WakeSchedule).NextRuns, localTime),
		"may", describePolicy(r.Policy), "follow", follow, "attach", attach, "finish", a.hint("retire", r.Instance))
}

func describePolicy(p events.Policy) string {
	words := map[string]string{
		events.PermissionFull: "use tools without asking", events.PermissionWrite: "read and edit; it asks for the rest", events.PermissionAsk: "read; it asks for the rest",
	}[p.Permission]
	if len(p.DisallowedTools) > 0 {
		words = strings.TrimPrefix(words+"; never use "+strings.Join(p.DisallowedTools, ", "), "; ")
	}
	return words
}

func describeWork(r events.SpawnResult) string {
	if r.Branch == nil {
		return r.Work
	}
	return r.Work + " on " + *r.Branch
}

func (a *app) printSpawnPreview(p events.SpawnPreview, noLaunch bool) {
	a.warnings(p.Warnings)
	a.out.line("Would spawn %s. Nothing was created.", strong(p.Instance))
	var base, soul string
	if p.Base != nil {
		base = strings.TrimSpace(p.Base.Branch + " " + p.Base.Commit[:12])
	}
	if p.CreatesSoul {
		soul = p.Agent + ", written first as a local soul"
	}
	a.out.facts("soul", cmp.Or(soul, p.Agent), "home", p.Home, "repo", p.Repo, "work", describeWork(p.SpawnResult), "base", base, "parent", orZero(p.Parent),
		"mode", p.Mode, "may", describePolicy(p.Policy))
	a.out.line("\n%s", strong("Composed"))
	a.out.facts("instructions", "soul, "+join(p.Instructions, func(i events.Instruction) string { return i.Source }),
		"skills", join(p.Skills, func(s events.Skill) string { return s.Name + " (" + s.Source + ")" }),
		"capabilities", join(p.Capabilities, func(c events.Capability) string { return c.ID }))
	a.out.line("\n%s", strong("Run"))
	run := []string{"set-up", shell.Join(p.Setup...)}
	for _, hook := range p.Hooks {
		if hook.Required {
			hook.Command += " (required)"
		}
		run = append(run, "spawn hook", hook.Capability+": "+hook.Command)
	}
	if !noLaunch {
		run = append(run, "harness", shell.Join(p.Argv...))
	}
	a.out.facts(append(run, "environment", strings.Join(p.Passed, " "))...)
	a.out.line("\n%s", strong("Withheld"))
	a.out.facts("environment", cmp.Or(strings.Join(p.Withheld, " "), "nothing"), "not approved", join(p.Unapproved, func(i events.TrustItem) string { return i.ID }))
}

func join[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return strings.Join(names, ", ")
}
