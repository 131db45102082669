package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/mcpserver"
	"oats.example/oats/pkg/events"
)

func (a *app) mcpCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve an agent the tools of OATS over MCP",
		Long: "Serve status, spawn, send, wait, retire and the declared operations over the Model\n" +
			"Context Protocol, on standard input and output. The tools reach only the instance\n" +
			"that this runs in, and its descendants.",
		Example: `  claude mcp add --scope user oats -- oats mcp
  oats mcp --home agents/lead/instances/lead-1`,
		Args: arguments(0, 0, ""), ValidArgsFunction: cobra.NoFileCompletions,
	}
	named := cmd.Flags().String("home", "", "outside a session, act as the instance with this home `directory`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t, err := a.target(nil, *named)
		home := a.Env.Get("OATS_INSTANCE_HOME")
		switch {
		case err != nil:
			return err
		case home != "" && t.Home != "" && files.Canonical(t.Home) != files.Canonical(home):
			return events.Errorf(events.CodeOutOfScope, "this runs in %s, and cannot act as another instance", home).WithRemedy("leave out --home")
		case home == "":
			// A harness may keep the session's variables from its MCP servers, but it starts them in the home.
			ref, err := ask(cmd.Context(), a, events.Locate, events.Target{Home: cmp.Or(t.Home, t.Dir)})
			if home = ref.Home; err != nil {
				return events.Classify(err, events.CodeInternal).WithRemedy("have an agent's harness start `oats mcp`, or give --home")
			}
		}
		return untilInterrupted(cmd.Context(), mcpserver.Serve(cmd.Context(), mcpserver.Options{Home: home, Env: a.Env, Connect: a.connect}, a.Stdin, a.Stdout))
	}
	return []*cobra.Command{cmd}
}
