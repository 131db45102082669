package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (a *app) fleetCommands() []*cobra.Command {
	host := &cobra.Command{Use: "host", Short: "Join a hub, leave it, or list its hosts", Example: "  oats host join build.invitation --accept-commands\n  oats host list"}
	return []*cobra.Command{a.hubCommand(), group(host, a.joinCommand(), a.leaveCommand(), a.hostListCommand())}
}

func (a *app) joinCommand() *cobra.Command {
	var req events.JoinRequest
	cmd := &cobra.Command{
		Use:   "join [FILE]",
		Short: "Join the hub that wrote an invitation",
		Long: "Join the hub that wrote the invitation in FILE, or on standard input for -. The\n" +
			"other hosts then see this one's instances and events. With no FILE, a member\n" +
			"takes the flags that are given as its new terms.",
		Example: `  oats host join laptop.invitation
  oats host join - --accept-commands --workspace ~/shop <build.invitation`,
		Args: arguments(0, 1, ""),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				if req.Invitation, err = a.readInvitation(args[0]); err != nil {
					return err
				}
			} else if !slices.ContainsFunc([]string{"accept-commands", "accept-mail", "workspace"}, cmd.Flags().Changed) {
				return usageError(cmd, "join needs the file from `oats hub invite`, or a member's new terms")
			} else if err := a.keepTerms(cmd, &req); err != nil {
				return err
			}
			if err := a.absolute(&req.Workspace); err != nil {
				return err
			}
			return report(a, a.printJoined)(ask(cmd.Context(), a, events.JoinFleet, req))
		},
	}
	f := cmd.Flags()
	f.BoolVar(&req.Commands, "accept-commands", false, "let every host of the hub run programs here as you, and send mail")
	f.BoolVar(&req.Mail, "accept-mail", false, "let every host of the hub send mail to the agents here")
	f.StringVar(&req.Workspace, "workspace", "", "the `directory` for other hosts' commands that name none")
	return cmd
}

// readInvitation never repeats an argument that may be the secret itself.
func (a *app) readInvitation(path string) (string, error) {
	if strings.HasPrefix(path, "oats-invitation") && len(path) > 255 {
		return "", events.Errorf(events.CodeBadArgs, "an invitation is a secret, and others can read a command line").
			WithRemedy("make a new one with `oats hub invite NAME --replace`, and give it as a file or on standard input")
	}
	text, err := a.readFile("", path)
	if err != nil || strings.TrimSpace(text) == "" {
		return "", events.Errorf(events.CodeBadArgs, "there is no invitation to read in %s", path).WithRemedy("give the file that `oats hub invite NAME` wrote, or - for standard input")
	}
	return text, nil
}

// keepTerms leaves as it is what no flag changes.
func (a *app) keepTerms(cmd *cobra.Command, req *events.JoinRequest) error {
	fleet, err := ask(cmd.Context(), a, events.ListHosts, events.None{})
	if err != nil || len(fleet.Hosts) == 0 {
		return err
	}
	now, given := fleet.Hosts[0], cmd.Flags().Changed
	if !given("accept-commands") {
		req.Commands = now.Commands
	}
	if !given("accept-mail") {
		req.Mail = now.Mail && !now.Commands // Mail that came with the commands goes with them.
	} else if !req.Mail && req.Commands {
		return events.Errorf(events.CodeBadArgs, "a host that accepts commands accepts mail too").WithRemedy("add --accept-commands=false")
	}
	if !given("workspace") {
		req.Workspace = now.Workspace
	}
	return nil
}

func (a *app) printJoined(fleet events.HostList) {
	self := fleet.Hosts[0]
	a.out.line("This machine is %s, of the hub at %s.", strong(fleet.Name), strings.Join(fleet.Hub, ", "))
	switch {
	case self.Commands:
		a.out.line("Every host of that hub can run programs here as you, and see its instances and events.")
	case self.Mail:
		a.out.line("The other hosts see its instances and events, and can send mail to its agents. It runs no command for them.")
	default:
		a.out.line("The other hosts see its instances and events. It takes no command or mail from them.")
	}
	a.out.facts("hosts", "oats host list", "at each login", "oats schedule host install")
}

func (a *app) leaveCommand() *cobra.Command {
	var req events.LeaveRequest
	cmd := &cobra.Command{
		Use: "leave", Short: "Leave the hub, and forget its credential", Example: "  oats host leave", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return report(a, func(left events.Left) {
				a.out.line("Left the hub. Its invitation works until `oats hub revoke %s` is run there.", cmp.Or(left.Name, "NAME"))
			})(ask(cmd.Context(), a, events.LeaveFleet, req))
		},
	}
	cmd.Flags().BoolVar(&req.Force, "force", false, "give up the commands and mail that have not reached the hub")
	return cmd
}

func (a *app) hostListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Show the hub's hosts, and which are online", Example: "  oats host list --json", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return report(a, a.printHosts)(ask(cmd.Context(), a, events.ListHosts, events.None{}))
		},
	}
}

func (a *app) printHosts(fleet events.HostList) {
	if fleet.Name == "" {
		a.out.line("%s has joined no hub. Start one with `oats hub run`, or join one with `oats host join FILE`.", cmp.Or(a.server, "This machine"))
		return
	}
	rows := [][]styled{heading("HOST", "STATE", "LAST SEEN", "ACCEPTS", "VERSION", "WORKSPACE")}
	for _, host := range fleet.Hosts {
		state, seen, accepts := bad("unreachable"), age(host.LastSeen)+" ago", "nothing"
		switch {
		case host.Self && !a.remote():
			state, seen = good("this machine"), "now"
		case host.Online:
			state, seen = good("online"), "now"
		case host.Left:
			state, accepts = faint("left"), "-"
		case host.LastSeen.IsZero():
			state, seen, accepts = faint("invited"), "never", "-"
		}
		if host.Commands {
			accepts = "commands, mail"
		} else if host.Mail {
			accepts = "mail"
		}
		rows = append(rows, []styled{strong(host.Name), state, plain(seen), plain(accepts), plain(cmp.Or(host.Version, "-")), plain(cmp.Or(host.Workspace, "-"))})
	}
	a.out.table("", rows)
	if fleet.Unsent > 0 {
		a.out.line("\nCommands and letters that wait here for the hub: %d.", fleet.Unsent)
	}
	if fleet.Problem != nil {
		a.warnings([]string{fleet.Problem.Explain()})
	}
}

// eventsOfHosts takes this machine's events from its own store, so that they
// come while the hub is away too. It orders the past by each host's own clock.
func (a *app) eventsOfHosts(ctx context.Context, c *client.Client, filter client.Filter) error {
	fleet, err := c.Hosts(ctx)
	if err != nil {
		return err
	} else if fleet.Name == "" {
		return c.Events(ctx, filter, a.printEvent)
	} else if fleet.Problem != nil && filter.Follow {
		a.warnings([]string{fleet.Problem.Message + "; the other hosts' events will come when it is back"})
	}
	var mu sync.Mutex
	var past []events.Message
	visit := func(m events.Message) error {
		mu.Lock()
		defer mu.Unlock()
		if filter.Follow {
			return a.printEvent(m)
		}
		past = append(past, m)
		return nil
	}
	readers, reading := errgroup.WithContext(ctx)
	readers.Go(func() error { return c.FleetEvents(reading, filter, visit) })
	readers.Go(func() error {
		return c.Events(reading, filter, func(m events.Message) error {
			m.SetExtension(events.ExtHost, fleet.Name)
			return visit(m)
		})
	})
	err = readers.Wait()
	slices.SortStableFunc(past, func(a, b events.Message) int { return a.Time().Compare(b.Time()) })
	for i := 0; i < len(past) && err == nil; i++ {
		err = a.printEvent(past[i])
	}
	return err
}
