package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) soulCommand() *cobra.Command {
	var req events.SetSoulRequest
	var yolo func() (*bool, error)
	set := &cobra.Command{
		Use:   "set NAME",
		Short: "Change a soul, and only the lines meant",
		Example: `  oats soul set dev --runtime claude --no-model
  oats soul set dev --instructions-file new-AGENTS.md`,
		Args: arguments(1, 1, "the name of a soul"), ValidArgsFunction: a.completeNames(false),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			req.Soul = args[0]
			req.Yolo, err = yolo()
			if err := cmp.Or(err, a.readSoulFlags(cmd, &req)); err != nil {
				return err
			}
			return perform(cmd.Context(), a, events.SetSoul, a.printSoulSet, func(dir string) events.SetSoulRequest {
				req.Dir = dir
				return req
			})
		},
	}
	f := a.changes(set).Flags()
	f.StringVar(&req.AgentsRoot, "agents-root", "", "the agents `directory` that holds it, if the name has twins")
	f.String("runtime", "", "its `harness`")
	f.String("backend", "", "its session `backend`")
	f.String("model", "", "its `models`, in order of preference")
	f.Bool("no-model", false, "leave the model to the harness")
	f.String("description", "", "what it is for, in one `line`")
	f.Bool("no-description", false, "take the description out")
	f.String("instructions-file", "", "replace its AGENTS.md with this `file`")
	f.Bool("instructions-stdin", false, "replace its AGENTS.md with standard input")
	yolo = yoloFlags(set)
	choices(set, "runtime", events.Runtimes())
	return group(&cobra.Command{Use: "soul", Short: "Change a soul", Example: set.Example}, set)
}

func (a *app) readSoulFlags(cmd *cobra.Command, req *events.SetSoulRequest) error {
	f := cmd.Flags()
	on := func(name string) bool { set, _ := f.GetBool(name); return set }
	for name, field := range map[string]**string{"runtime": &req.Runtime, "backend": &req.Backend, "model": &req.Model, "description": &req.Description} {
		if value, _ := f.GetString(name); f.Changed(name) || on("no-"+name) {
			*field = &value
		}
	}
	err := cmp.Or(exclusive(cmd, "model", "no-model"), exclusive(cmd, "description", "no-description"), exclusive(cmd, "instructions-file", "instructions-stdin"),
		notEmpty(cmd, "instructions-file"), a.absolute(&req.AgentsRoot))
	if file, _ := f.GetString("instructions-file"); err == nil && (file != "" || on("instructions-stdin")) {
		req.Instructions = new(string)
		*req.Instructions, err = a.readFile("instructions-file", cmp.Or(file, "-"))
	}
	return err
}

func (a *app) printSoulSet(r events.SetSoulResult) {
	if len(r.Changed) == 0 {
		a.out.line("%s is like that already.", strong(r.Soul))
		return
	}
	a.out.line("Changed %s: %s. Running instances keep what they have.", strong(r.Soul), strings.Join(r.Changed, ", "))
}
