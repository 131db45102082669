package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) harnessCommands() []*cobra.Command {
	return []*cobra.Command{group(
		&cobra.Command{Use: "harness", Short: "List the installed harnesses, and configure omp", Example: "  oats harness list\n  oats harness config omp"},
		a.harnessListCommand(), a.harnessConfigCommand(), a.harnessPluginsCommand(),
	)}
}

func (a *app) harnessListCommand() *cobra.Command {
	var req events.HarnessListRequest
	cmd := &cobra.Command{
		Use: "list [HARNESS]", Short: "Show which harnesses can be launched, with versions and models",
		Long:    "Show whether each harness is missing, unrunnable, incompatible or available.\nWith a name, list all of its models.",
		Example: "  oats harness list\n  oats harness list pi", Args: arguments(0, 1, ""),
		ValidArgsFunction: cobra.FixedCompletions(events.Runtimes(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if req.Place, err = a.place(); err != nil {
				return err
			}
			req.Runtime = strings.Join(args, "")
			return report(a, func(list events.HarnessList) { a.printHarnesses(list.Harnesses, len(args) > 0) })(ask(cmd.Context(), a, events.ListHarnesses, req))
		},
	}
	cmd.Flags().BoolVar(&req.NoModels, "no-models", false, "do not ask for the models, which takes longer")
	return cmd
}

func (a *app) printHarnesses(all []events.HarnessInfo, everyModel bool) {
	const few = 3
	rows := [][]styled{heading("HARNESS", "STATUS", "VERSION", "MODELS")}
	for _, h := range all {
		paint := map[events.HarnessStatus]func(string) styled{events.HarnessAvailable: good, events.HarnessMissing: faint}[h.Status]
		if paint == nil {
			paint = bad
		}
		models := strings.Join(h.Models[:min(few, len(h.Models))], ", ")
		if everyModel {
			models = strconv.Itoa(len(h.Models))
		} else if len(h.Models) > few {
			models += fmt.Sprintf(" and %d more", len(h.Models)-few)
		}
		rows = append(rows, []styled{strong(h.Name), paint(string(h.Status)), plain(cmp.Or(h.Version, "-")), plain(cmp.Or(models, "-"))})
	}
	a.out.table("", rows)
	for _, h := range all {
		if h.Reason != "" {
			a.out.line("\n%s: %s\n  %s", strong(h.Name), h.Reason, h.Remedy)
		} else if h.ModelsError != "" {
			a.out.line("\n%s did not list its models: %s", strong(h.Name), h.ModelsError)
		} else if everyModel && len(h.Models) > 0 {
			a.out.line("\n%s", strings.Join(h.Models, "\n"))
		}
	}
}

// onHarness completes a command whose first argument is a harness, and whose second may be one of the verbs.
func (a *app) onHarness(cmd *cobra.Command, verbs []string, run func(context.Context, events.HarnessRef, []string) error) *cobra.Command {
	cmd.Args = arguments(1, -1, "a harness: omp")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return map[int][]string{0: {events.RuntimeOMP}, 1: verbs}[len(args)], cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		place, err := a.place()
		if err != nil {
			return err
		}
		return run(cmd.Context(), events.HarnessRef{Place: place, Runtime: args[0]}, args[1:])
	}
	return cmd
}

func (a *app) harnessConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "config omp [get KEY | set KEY VALUE | reset KEY]", Short: "List and change omp's settings",
		Long: "List and change omp's settings through its own command line. A secret shows only as\n" +
			"present or absent. Give - as the value to read it from standard input.",
		Example: `  oats harness config omp get compaction
  oats harness config omp set autoResume true
  oats harness config omp set searxng.token - <token.txt
  oats harness config omp reset level --plugin my-plugin`,
	}
	plugin := cmd.Flags().String("plugin", "", "use the settings of the plugin with this `name`")
	return a.onHarness(cmd, []string{"list", "get", "set", "reset"}, func(ctx context.Context, ref events.HarnessRef, args []string) (err error) {
		words := append(args, "", "", "")
		verb, req := cmp.Or(words[0], "list"), events.SettingRequest{SettingsRequest: events.SettingsRequest{HarnessRef: ref, Plugin: *plugin, Key: words[1]}}
		if takes := map[string]int{"list": 1, "get": 2, "reset": 2, "set": 3}[verb]; len(args) > 0 && len(args) != takes {
			return usageError(cmd, "config takes list, get KEY, set KEY VALUE or reset KEY") // The words may hold a secret.
		} else if verb == "list" || verb == "get" {
			return report(a, func(list events.SettingList) { a.printSettings(list.Settings...) })(ask(ctx, a, events.HarnessSettings, req.SettingsRequest))
		}
		if req.Reset, req.Value = verb == "reset", words[2]; req.Value == "-" {
			if req.Value, err = a.readFile("value", "-"); err != nil {
				return err
			}
			req.Value = strings.TrimRight(req.Value, "\r\n")
		}
		return report(a, func(s events.HarnessSetting) { a.printSettings(s) })(ask(ctx, a, events.ChangeSetting, req))
	})
}

func (a *app) printSettings(settings ...events.HarnessSetting) {
	var rows [][]styled
	for _, s := range settings {
		value := plain(strings.Join(strings.Fields(cmp.Or(string(s.Value), "-")), " "))
		if s.Secret {
			value = faint(map[bool]string{true: "present (secret)", false: "absent (secret)"}[s.Present])
		}
		rows = append(rows, []styled{plain(s.Key), value})
	}
	if a.out.table("", rows); len(rows) == 0 {
		a.out.line("It has no settings.")
	} else if len(rows) == 1 && settings[0].Description != "" {
		a.out.line("  %s", faint(settings[0].Description))
	}
}

func (a *app) harnessPluginsCommand() *cobra.Command {
	cmd := a.changes(&cobra.Command{
		Use: "plugins omp [ACTION PLUGIN]", Short: "List and change omp's plugins",
		Long: "List and change omp's plugins through its own command line. The actions are\n" + strings.Join(events.PluginActions(), ", ") + ".",
		Example: `  oats harness plugins omp
  oats harness plugins omp link ./my-plugin
  oats harness plugins omp disable my-plugin`,
	})
	return a.onHarness(cmd, events.PluginActions(), func(ctx context.Context, ref events.HarnessRef, args []string) error {
		if len(args) == 0 || len(args) == 1 && args[0] == "list" {
			return report(a, a.printPlugins)(ask(ctx, a, events.HarnessPlugins, ref))
		} else if len(args) != 2 {
			return usageError(cmd, "plugins takes an action and one plugin")
		}
		req := events.PluginRequest{HarnessRef: ref, Action: args[0], Plugin: args[1]}
		if err := req.Check(); err != nil {
			return err
		}
		return report(a, a.printPlugins)(do(ctx, a, events.ChangePlugin, req))
	})
}

func (a *app) printPlugins(list events.PluginList) {
	if len(list.Plugins) == 0 {
		a.out.line("omp has no plugins.")
		return
	}
	rows := [][]styled{heading("PLUGIN", "VERSION", "STATE", "SOURCE")}
	for _, p := range list.Plugins {
		rows = append(rows, []styled{strong(p.Name), plain(p.Version), map[bool]styled{true: good("enabled"), false: faint("disabled")}[p.Enabled], plain(p.Source)})
	}
	a.out.table("", rows)
}
