package cli

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) doctorCommand() *cobra.Command {
	var req events.DoctorRequest
	cmd := &cobra.Command{
		Use:   "doctor [DIR]",
		Short: "Show how the config resolves, and what is wrong",
		Example: `  oats doctor
  oats doctor --soul dev`,
		Args: arguments(0, 1, ""),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				a.dir = args[0]
			}
			if req.Place, err = a.place(); err != nil {
				return err
			}
			return reportBare(a, a.printDiagnosis)(ask(cmd.Context(), a, events.Doctor, req))
		},
	}
	cmd.Flags().StringVar(&req.Soul, "soul", "", "resolve it for this `soul`")
	_ = cmd.RegisterFlagCompletionFunc("soul", a.completeNames(false))
	return cmd
}

func (a *app) printDiagnosis(d events.DoctorResult) {
	a.printConfig(d)
	a.printHost(d)
}

func (a *app) printConfig(d events.DoctorResult) {
	a.out.line("%s", strong("Workspace"))
	facts := []string{"context", d.Context, "root", cmp.Or(d.Root, "none yet")}
	if d.Team != nil {
		facts = append(facts, "team", d.Team.Name+" at "+d.Team.Scope)
	}
	for _, level := range d.Chain {
		facts = append(facts, "config", level.File+" ("+level.LevelKind+")")
	}
	for _, layer := range events.Layers() {
		facts = append(facts, layer, cmp.Or(d.Layers[layer].Provenance, "none"))
	}
	for _, c := range d.Capabilities {
		settings, _ := json.Marshal(c.Settings) // They were decoded from JSON.
		facts = append(facts, "capability", c.ID+" ["+strings.Join(c.Provenance, " + ")+"] "+strings.TrimPrefix(string(settings), "{}"))
	}
	blocks := d.InstructionBlocks
	if blocks == nil {
		blocks = d.Injects
	}
	for _, block := range blocks {
		facts = append(facts, "instructions", block.Source+" from "+block.File)
	}
	a.out.facts(append(facts, "skills", join(d.Skills, func(s events.Skill) string { return s.Name + " (" + s.Source + ")" }))...)
	if len(d.Trust) > 0 {
		a.out.line("\n%s", strong("Trust"))
		a.printItems("  ", d.Trust)
	}
}

func (a *app) printHost(d events.DoctorResult) {
	a.out.line("\n%s", strong("Harnesses"))
	var facts []string
	for _, h := range d.Harnesses {
		facts = append(facts, h.Name, cmp.Or(h.Path, strings.TrimSuffix("not found; "+h.Install, "; ")))
	}
	a.out.facts(facts...)
	a.out.line("\n%s %s", strong("Withheld from agents"), faint("(inherit-env in oats-config.yaml passes one on)"))
	a.out.line("  %s", cmp.Or(strings.Join(d.Withheld, " "), "nothing"))
	a.printProblems("Leftovers", d.Leftovers)
	if a.printProblems("Problems", d.Problems); len(d.Problems) == 0 {
		a.out.line("\n%s", good("No problems found."))
	}
}

func (a *app) printProblems(title string, problems []events.Problem) {
	if len(problems) > 0 {
		a.out.line("\n%s", strong(title))
	}
	for _, problem := range problems {
		a.out.line("  %s %s\n    %s", problem.Message, faint("["+string(problem.Code)+"]"), problem.Remedy)
	}
}
