package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

// selectorFlags adds the flags that pick a soul or a home. The result reads them.
func (a *app) selectorFlags(cmd *cobra.Command) func() (events.Selector, error) {
	var sel events.Selector
	cmd.Flags().StringVar(&sel.Home, "home", "", "the instance with this `home`, as it was spawned")
	cmd.Flags().StringVar(&sel.Soul, "soul", "", "this `soul`, as the config is now")
	cmd.Flags().StringVar(&sel.AgentsRoot, "agents-root", "", "the agents `directory` that holds the soul, if its name has twins")
	return func() (events.Selector, error) {
		sel, err := a.selector(sel)
		return sel, cmp.Or(err, notEmpty(cmd, "home", "soul"))
	}
}

// selector adds the user's directory, which a home makes needless.
func (a *app) selector(sel events.Selector) (events.Selector, error) {
	err := a.absolute(&sel.Home)
	if err == nil {
		err = a.follow("", &sel.Home)
	}
	place, placeErr := a.place()
	if sel.Home == "" || a.dir != "" {
		sel.Dir = place.Dir
	}
	err = cmp.Or(err, placeErr, a.absolute(&sel.AgentsRoot))
	return sel, err
}

func (a *app) inspectCommand() *cobra.Command {
	var selected func() (events.Selector, error)
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Show the capabilities and operations of a scope, a soul or an instance",
		Example: `  oats inspect
  oats inspect --soul dev
  oats inspect --home agents/dev/instances/dev-login --json`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			sel, err := selected()
			if err != nil {
				return err
			}
			return report(a, a.printInspection)(ask(cmd.Context(), a, events.Inspect, sel))
		},
	}
	selected = a.selectorFlags(cmd)
	return cmd
}

func (a *app) printInspection(r events.Inspection) {
	a.out.line("%s", strong(cmp.Or(string(r.Selected.Home), string(r.Selected.Soul), r.Scope.Context)))
	facts := []string{"souls", join(r.Souls, func(s events.InspectedSoul) string { return s.Name })}
	for _, layer := range events.Layers() {
		facts = append(facts, layer, cmp.Or(string(r.Layers[layer].Provenance), "-"))
	}
	a.out.facts(facts...)
	capabilities, operations := [][]styled{heading("CAPABILITY", "VERSION", "HEALTH", "ON", "COMMAND", "")}, [][]styled{heading("OPERATION", "KIND", "AVAILABLE", "")}
	yesNo := map[bool]styled{true: good("yes"), false: faint("no")}
	for _, c := range r.Capabilities {
		why := cmp.Or(c.Activation.Reason, strings.Join(c.Activation.Provenance, " + "))
		command := "-"
		if c.Command != "" {
			command = a.hint(string(c.Command))
		}
		capabilities = append(capabilities, []styled{strong(c.ID), plain(string(c.Version)), healthStyle(c.Health.Status), yesNo[c.Activation.Enabled], plain(command), faint(why)})
		for _, op := range c.Operations {
			if c.Activation.Enabled && c.Layer != "" {
				operations = append(operations, []styled{plain(string(c.Layer) + ":" + op.Name), plain(op.Kind), yesNo[op.Available], faint(string(cmp.Or(op.Reason, op.Description)))})
			}
		}
	}
	drift := [][]styled{heading("DRIFT", "", "AT SPAWN", "NOW")}
	for _, d := range cmp.Or(r.Snapshot, &events.Snapshot{}).Drift {
		then, _ := json.Marshal(d.Snapshot) // They were decoded from JSON.
		now, _ := json.Marshal(d.Config)
		drift = append(drift, []styled{plain(d.ID), warn(d.Field), plain(fmt.Sprintf("%.40s", then)), plain(fmt.Sprintf("%.40s", now))})
	}
	for _, rows := range [][][]styled{capabilities, operations, drift} {
		if len(rows) > 1 {
			a.out.line("")
			a.out.table("", rows)
		}
	}
	for _, p := range r.Problems {
		a.warnings([]string{(&events.Error{Message: p.Message, Remedy: p.Remedy}).Explain()})
	}
}
