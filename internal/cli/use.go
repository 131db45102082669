package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

// pairs reads key=value words.
func pairs(flag string, words []string) (map[string]string, error) {
	values := map[string]string{}
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if _, repeated := values[key]; !ok || key == "" || repeated {
			return nil, events.Errorf(events.CodeBadArgs, "--%s cannot take %q", flag, word).WithRemedy("write key=value, and each key once")
		}
		values[key] = value
	}
	return values, nil
}

func (a *app) useCommand() *cobra.Command {
	var req events.UseRequest
	var settings []string
	cmd := &cobra.Command{
		Use:   "use CAPABILITY|none",
		Short: "Switch a capability on or off in this directory's config",
		Example: `  oats use acme.notes
  oats use acme.lint --type developer --settings strict=true depth=2
  oats use acme.lint --soul intern --disable
  oats use acme.lint --soul intern --inherit
  oats use none --layer tasks`,
		Args: arguments(1, -1, "a capability, or none"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 && len(settings) == 0 {
				return usageError(cmd, "unexpected argument %q; settings follow --settings", args[1])
			}
			req.Settings, err = pairs("settings", append(settings, args[1:]...))
			if err := cmp.Or(err, exclusive(cmd, "global", "type", "soul"), notEmpty(cmd, "type", "soul")); err != nil {
				return err
			}
			return perform(cmd.Context(), a, events.Use, a.printUsed, func(dir string) events.UseRequest {
				req.Dir, req.Capability = dir, args[0]
				return req
			})
		},
	}
	f := a.changes(cmd).Flags()
	f.Bool("global", false, "for every soul (the default)")
	f.StringVar(&req.Type, "type", "", "for the souls of this `type`")
	f.StringVar(&req.Soul, "soul", "", "for this `soul`")
	f.StringVar(&req.Layer, "layer", "", "the `layer` that none switches off")
	f.BoolVar(&req.Disable, "disable", false, "switch it off")
	f.BoolVar(&req.Inherit, "inherit", false, "take the binding out, so that the levels further out decide")
	f.StringArrayVar(&settings, "settings", nil, "set `key=value`; more may follow")
	choices(cmd, "layer", events.Layers())
	return cmd
}

// notEmpty keeps an unset shell variable from widening a command to everyone.
func notEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flags().Lookup(name); f.Changed && f.Value.String() == "" {
			return usageError(cmd, "--%s needs a value", name)
		}
	}
	return nil
}

func (a *app) printUsed(r events.UseResult) {
	what := cmp.Or(string(r.Capability), "the "+string(r.Layer)+" layer")
	verb := map[string]string{"enable": "Switched on", "disable": "Switched off", "layer-none": "Switched off", "inherit": "Took out the binding of"}[r.Action]
	a.out.line("%s %s (%s) in %s.", verb, strong(what), cmp.Or(string(r.Target), "global"), r.File)
	if now := r.After.Effective; now.Layer != "" {
		a.out.facts(now.Layer, cmp.Or(string(now.ID), "none"), "still bound", strings.Join(r.Remaining, ", "))
	} else {
		a.out.facts("now", map[bool]string{true: "on", false: "off"}[now.Enabled], "still bound", strings.Join(r.Remaining, ", "))
	}
	if a.printRequirements(r.MissingRequires); r.Note != "" {
		a.warnings([]string{r.Note})
	}
}

func (a *app) typeCommand() *cobra.Command {
	var description string
	add := &cobra.Command{
		Use: "add NAME", Short: "Declare an agent type in this directory's config", Example: `  oats type add reviewer --description "Reads, and never writes"`,
		Args: arguments(1, 1, "a name"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			show := func(t events.AgentType) { a.out.line("Added the type %s in %s.", strong(t.Name), t.Level) }
			return perform(cmd.Context(), a, events.AddType, show, func(dir string) events.AddTypeRequest {
				return events.AddTypeRequest{Dir: dir, Name: args[0], Description: description}
			})
		},
	}
	a.changes(add).Flags().StringVar(&description, "description", "", "what its souls are for, in one `line`")
	list := &cobra.Command{
		Use: "list", Short: "List the agent types and their souls", Example: "  oats type list", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.place()
			if err != nil {
				return err
			}
			types, err := ask(cmd.Context(), a, events.ListTypes, place)
			return report(a, func(map[string]any) { a.printTypes(types) })(map[string]any{"types": types}, err)
		},
	}
	return group(&cobra.Command{Use: "type", Short: "Declare and list agent types", Example: add.Example}, add, list)
}

func (a *app) printTypes(types []events.AgentType) {
	if len(types) == 0 {
		a.out.line("There is no agent type. Add one with `oats type add NAME`.")
		return
	}
	rows := [][]styled{heading("TYPE", "SOULS", "DESCRIPTION")}
	for _, t := range types {
		rows = append(rows, []styled{strong(t.Name), plain(cmp.Or(strings.Join(t.Souls, ", "), "-")), plain(t.Description)})
	}
	a.out.table("", rows)
}

func (a *app) injectCommand() *cobra.Command {
	eject := a.changes(&cobra.Command{
		Use: "eject CAPABILITY|oats", Short: "Make an editable copy of a capability's instructions, or of those of OATS", Example: "  oats inject eject acme.notes",
		Args: arguments(1, 1, "a capability, or oats"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			show := func(r events.EjectResult) {
				a.out.line("Copied the instructions of %s to %s. Later spawns read that file, and updates leave it alone.", strong(r.Capability), r.Injection)
			}
			return perform(cmd.Context(), a, events.Eject, show, func(dir string) events.EjectRequest { return events.EjectRequest{Dir: dir, Capability: args[0]} })
		},
	})
	return group(&cobra.Command{Use: "inject", Short: "Override the instructions that agents are given", Example: eject.Example}, eject)
}

func (a *app) rootDirCommand() *cobra.Command {
	return &cobra.Command{
		Use: "root", Short: "Print the directory that oats is installed in", Example: "  oats root", Args: arguments(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			return report(a, func(r map[string]string) { a.out.line("%s", r["root"]) })(map[string]string{"root": filepath.Dir(a.Program)}, nil)
		},
	}
}
