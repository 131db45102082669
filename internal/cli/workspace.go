package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

func (a *app) workspaceCommands() []*cobra.Command {
	return []*cobra.Command{a.initCommand(), a.createCommand(), a.trustCommand(), a.doctorCommand()}
}

func (a *app) initCommand() *cobra.Command {
	req := events.InitRequest{Layers: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make this directory a workspace, with an oats-config.yaml",
		Example: `  oats init
  oats init --knowledge acme.notes --messaging none`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.place()
			if err != nil {
				return err
			}
			req.Dir = place.Dir
			result, err := do(cmd.Context(), a, events.Init, req)
			if err != nil {
				return err
			} else if a.json {
				return a.envelope(result)
			}
			a.printInitialised(result)
			return nil
		},
	}
	f := a.changes(cmd).Flags()
	f.BoolVar(&req.Raw, "raw", false, "switch off every layer that is not given")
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
	a.out.line("Wrote %s.", strong(r.File))
	a.out.facts("layers", join(r.Activated, func(l events.Activation) string { return l.Layer + ": " + l.Capability }), "next", "oats create NAME")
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
			result, err := do(cmd.Context(), a, events.Create, req)
			if err != nil {
				return err
			} else if a.json {
				return a.bare(result)
			}
			a.printCreated(result)
			return nil
		},
	}
	f := a.changes(cmd).Flags()
	f.BoolVar(&req.Local, "local", false, "keep it out of git, in local-agents/")
	f.StringVar(&req.Description, "description", "", "what it is for, in one `line`")
	f.StringVar(&req.Type, "type", "", "its agent `type`, to which the config can bind capabilities")
	f.StringVar(&req.Repo, "repo", "", "the `repository` that it works on (default the workspace's own)")
	f.StringVar(&req.Work, "work", "", "its work `mode`: worktree, checkout, attached or workspace (default checkout)")
	f.StringVar(&req.Runtime, "runtime", "", "its `harness`: pi, claude, codex, or one that the config declares (default pi)")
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
	a.out.facts("new root", r.AgentsRoot, "edit", filepath.Join(r.Soul, layout.Instructions), "next", shell.Join("oats", "spawn", r.Agent, "--task")+` "..."`)
}
