package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

func (a *app) workspaceCommands() []*cobra.Command {
	return []*cobra.Command{a.initCommand(), a.createCommand(), a.soulCommand(), a.typeCommand(), a.trustCommand(), a.doctorCommand(), a.rootDirCommand()}
}

func (a *app) capabilityCommands() []*cobra.Command {
	return []*cobra.Command{
		a.installCommand(), a.listCommand(), a.updateCommand(), a.removeCommand(),
		a.useCommand(), a.injectCommand(), a.inspectCommand(), a.operationCommand(), a.emitCommand(),
		a.captureCommand(), a.recallCommand(),
	}
}

func (a *app) initCommand() *cobra.Command {
	req := events.InitRequest{Layers: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make this directory a workspace, with an oats-config.yaml",
		Example: `  oats init
  oats init --knowledge acme.notes --messaging none
  oats init --package git:github.com/acme/team@v1.0.0 --config backend`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refusePassword(req.Package + " " + req.Template); err != nil {
				return err
			}
			return perform(cmd.Context(), a, events.Init, a.printInitialised, func(dir string) events.InitRequest {
				req.Dir = dir
				return req
			})
		},
	}
	f := a.changes(cmd).Flags()
	f.BoolVar(&req.Raw, "raw", false, "switch off every layer that is not given")
	f.StringVar(&req.Package, "package", "", "install this `source`, and start from its config template")
	f.StringVar(&req.Config, "config", "", "the package's `template`, if not its default one")
	f.StringVar(&req.Template, "template", "", "start from this `config`: a name under templates, a path or a git URL")
	for _, layer := range events.Layers() {
		f.Func(layer, "the `capability` for the "+layer+" layer, or none", func(id string) error {
			req.Layers[layer] = id
			return nil
		})
	}
	// Scripts written for OATS for Node pass these. The user's tmux is never touched here.
	for _, name := range []string{"tmux-mouse", "no-tmux-mouse"} {
		f.Bool(name, false, "")
		f.Lookup(name).Hidden = true
	}
	return cmd
}

func (a *app) printInitialised(r events.InitResult) {
	next := a.hint("create", "NAME")
	if len(r.Capabilities) > 0 || r.Template != "" {
		next = a.hint("trust") + ", then " + next
	}
	a.out.line("Wrote %s.", strong(r.File))
	a.out.facts("layers", join(r.Activated, func(l events.Activation) string { return l.Layer + ": " + l.Capability }),
		"template", r.Template, "installed", strings.Join(r.Capabilities, ", "), "next", next)
	a.printRequirements(r.Requirements)
	a.warnings(r.Warnings)
}

func (a *app) createCommand() *cobra.Command {
	var req events.CreateRequest
	var instructionsFile string
	var yolo func() (*bool, error)
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a soul",
		Example: `  oats create dev --runtime claude --work worktree --description "Builds features"
  oats create scratch --local --instructions-file notes.md`,
		Args: arguments(1, 1, "a name for the soul"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			req.Name = args[0]
			if req.Place, err = a.place(); err == nil {
				req.Yolo, err = yolo()
			}
			if err == nil && cmd.Flags().Changed("instructions-file") {
				req.Instructions, err = a.readFile("instructions-file", instructionsFile)
			}
			if err != nil {
				return err
			}
			show := func(r events.CreateResult) {
				a.printCreated(r)
				a.printDefaults(r.Agent, req)
			}
			return reportBare(a, show)(do(cmd.Context(), a, events.Create, req))
		},
	}
	f := a.changes(cmd).Flags()
	f.BoolVar(&req.Local, "local", false, "keep it out of git, in local-agents/")
	f.StringVar(&req.Description, "description", "", "what it is for, in one `line`")
	f.StringVar(&req.Type, "type", "", "its agent `type`, to which the config can bind capabilities")
	f.StringVar(&req.Repo, "repo", "", "the `repository` that it works on (default the workspace's own)")
	f.StringVar(&req.Work, "work", "", "its work `mode`: worktree, checkout, attached or workspace (default checkout)")
	f.StringVar(&req.Runtime, "runtime", "", "its `harness`: pi, claude, codex, omp, or one that the config declares (default pi)")
	f.StringVar(&req.Model, "model", "", "`models` in order of preference, each [provider/]id[:thinking]")
	f.StringVar(&instructionsFile, "instructions-file", "", "take its AGENTS.md from this `file`; - is standard input")
	yolo = yoloFlags(cmd)
	choices(cmd, "work", events.WorkModes())
	choices(cmd, "runtime", events.Runtimes())
	return cmd
}

func (a *app) printCreated(r events.CreateResult) {
	a.warnings(r.Warnings)
	a.out.line("Made the %s soul %s.", r.Kind, strong(r.Agent))
	a.out.facts("new root", r.AgentsRoot, "edit", filepath.Join(r.Soul, layout.Instructions), "next", a.hint("spawn", r.Agent, "--task")+` "..."`)
}

// printDefaults names the two defaults of a soul that surprise those who know only `oats run`.
func (a *app) printDefaults(soul string, req events.CreateRequest) {
	if req.Runtime == "" {
		a.out.line("It runs on %s; `%s` changes that.", events.RuntimePi, a.hint("soul", "set", soul, "--runtime", "HARNESS"))
	}
	if req.Work == "" {
		a.out.line("It works in your own checkout; `work: worktree` in its soul.yaml gives each instance a tree.")
	}
}
