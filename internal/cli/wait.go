package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait INSTANCE", Short: "Wait until an agent is in a state",
		Long: "Wait until an agent is in one of the states. It counts as idle only when no message\nwaits for it. The wait fails if the session stops or the instance is retired first.",
		Example: `  oats wait dev-login --for idle,needs-input,error --timeout 30m
  oats wait dev-login --for retired`,
	}
	names, timeout := cmd.Flags().StringSlice("for", []string{"idle"}, "the `states`: idle, needs-input, error, working, stopped or retired"), timeoutFlag(cmd)
	choices(cmd, "for", client.Awaitable())
	return a.onSession(cmd, func(_ context.Context, t events.SessionTarget) error {
		states, err := client.ParseStates(*names)
		if err != nil {
			return err
		} else if len(states) == 0 {
			return usageError(cmd, "--for needs a state")
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		return timeout(func(ctx context.Context) error {
			return report(a, func(s events.SessionInfo) {
				a.out.line("%s: %s", strong(s.Instance), sessionState(s.Session))
				a.out.facts("why", s.Reason)
			})(c.AwaitState(ctx, t, states...))
		})
	})
}
