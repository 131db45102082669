package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// DaemonOptions are the flags of `oats daemon run`.
type DaemonOptions struct {
	// Only, if set, names the services to run in this process.
	Only []string
	// OnDemand is set when a client starts the daemon and waits for its report.
	OnDemand bool
}

// BusOnly is the name under --only for hosting the bus and no service.
const BusOnly = "bus"

func (a *app) busCommands() []*cobra.Command {
	return []*cobra.Command{a.eventsCommand(), a.receiptsCommand(), a.replayCommand(), a.busCommand(), a.daemonCommand()}
}

func (a *app) daemonCommand() *cobra.Command {
	status := &cobra.Command{
		Use: "status", Short: "Say whether the daemon runs and how busy it is, without starting it", Example: "  oats daemon status --json", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := a.daemonStatus(cmd.Context())
			if err != nil {
				return err
			}
			return a.showDaemon(status)
		},
	}
	stop := &cobra.Command{
		Use: "stop", Short: "Stop the daemon once its commands are done; agents go on", Example: "  oats daemon stop", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			stopped, err := client.StopDaemon(cmd.Context(), "")
			switch {
			case err != nil:
				return err
			case a.json:
				return a.envelope(map[string]bool{"stopped": stopped, "running": false})
			case stopped:
				a.out.line("Stopped the daemon. Agents go on.")
			default:
				a.out.line("The daemon was not running.")
			}
			return nil
		},
	}
	return group(&cobra.Command{Use: "daemon", Short: "Look at, stop or run the daemon", Example: "  oats daemon status"}, status, stop, a.daemonRunCommand())
}

func (a *app) daemonRunCommand() *cobra.Command {
	var o DaemonOptions
	var replace bool
	parts := append(events.Services(), BusOnly)
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon in the foreground",
		Long:  "Run the daemon in the foreground, as under a service manager. With --only, the\nfirst process hosts the bus and the others join it.",
		Example: `  oats daemon run
  oats daemon run --only bus,resolver & oats daemon run --only lifecycle,sessions,operations,scheduler`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range o.Only {
				if !slices.Contains(parts, name) {
					return events.Errorf(events.CodeBadArgs, "there is no service %q", name).WithRemedy("%s", suggest.OneOf(name, parts))
				}
			}
			if replace {
				if _, err := client.StopDaemon(cmd.Context(), ""); err != nil {
					return err
				}
			}
			return a.RunDaemon(cmd.Context(), o)
		},
	}
	cmd.Flags().StringSliceVar(&o.Only, "only", nil, "run only these `services`: resolver, lifecycle, sessions, scheduler, operations, or just the bus")
	cmd.Flags().BoolVar(&replace, "replace", false, "first stop the daemon that is running, if any; agents go on")
	cmd.Flags().BoolVar(&o.OnDemand, "on-demand", false, "")
	cmd.Flags().Lookup("on-demand").Hidden = true
	choices(cmd, "only", parts)
	return cmd
}

func (a *app) busCommand() *cobra.Command {
	var req events.BusURLRequest
	url := &cobra.Command{
		Use:   "url",
		Short: "Print a URL with which any NATS client can connect",
		Long: "Open a port on 127.0.0.1 and print its URL. The URL holds a password, and whoever\n" +
			"has it can run programs as you. An observer's can only follow oats.live.>.\n" +
			"It works, and keeps the daemon running, until you revoke it.",
		Example: `  nats --server "$(oats bus url --observer)" sub 'oats.live.>'
  oats bus url --json       # also gives the host id
  oats bus url --revoke`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := exclusive(cmd, "observer", "revoke"); err != nil {
				return err
			}
			issued, err := ask(cmd.Context(), a, events.IssueBusURL, req)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.envelope(issued)
			case req.Revoke:
				a.out.line("Closed the port. No URL issued so far works any more.")
			default:
				a.out.line("%s", issued.URL)
			}
			return nil
		},
	}
	url.Flags().BoolVar(&req.Observer, "observer", false, "one that can only subscribe to live events")
	url.Flags().BoolVar(&req.Revoke, "revoke", false, "close the port and forget its passwords")
	return group(&cobra.Command{Use: "bus", Short: "Connect other programs to the bus", Example: "  oats bus url --observer"}, url)
}
