package cli

import (
	_ "embed"
	"io"

	"github.com/spf13/cobra"
)

//go:embed getting_started.md
var gettingStarted string

func (a *app) gettingStartedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "getting-started", Short: "Print a skill that teaches your own agent to set OATS up", Args: arguments(0, 0, ""),
		Example: `  mkdir -p ~/.agents/skills/oats-getting-started
  oats getting-started > ~/.agents/skills/oats-getting-started/SKILL.md`,
		RunE: func(*cobra.Command, []string) error {
			if a.json {
				return a.envelope(map[string]string{"name": "oats-getting-started", "text": gettingStarted})
			}
			_, err := io.WriteString(a.Stdout, gettingStarted)
			return err
		},
	}
}
