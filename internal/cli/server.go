package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/servers"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

const noServer = "There is no server. Add one with `oats server add ID --ssh HOST --workspace DIR`."

func (a *app) serverCommands() []*cobra.Command {
	return []*cobra.Command{group(&cobra.Command{
		Use: "server", Short: "Register machines that --server reaches over ssh",
		Example: "  oats server add build --ssh build-box --workspace /srv/app\n  oats server check build\n  oats status --server build",
	}, a.serverAddCommand(), a.serverListCommand(), a.serverCheckCommand(), a.serverRemoveCommand(), a.serverForgetCommand(), a.serverRosterCommand(), a.serveCommand())}
}

// onRegistry completes a command that takes count ids of servers.
func (a *app) onRegistry(cmd *cobra.Command, count int, run func(ctx context.Context, registry *servers.Registry, id string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments(count, count, "a server's id; `oats server list` shows them"), a.completeServers
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		registry, err := a.servers()
		if err != nil {
			return err
		}
		return run(cmd.Context(), registry, strings.Join(args, ""))
	}
	return cmd
}

func (a *app) completeServers(*cobra.Command, []string, string) (ids []string, _ cobra.ShellCompDirective) {
	if registry, err := a.servers(); err == nil {
		all, _ := registry.List() // Whatever goes wrong, the shell just gets no names.
		for _, s := range all {
			ids = append(ids, oneLine(s.ID)+"\t"+oneLine(cmp.Or(s.Label, s.SSHHost)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) serverAddCommand() *cobra.Command {
	var s servers.Server
	cmd := &cobra.Command{
		Use: "add ID --ssh HOST --workspace DIR", Short: "Register a server",
		Long: "Register a server. It needs this program, and a login that asks for nothing.\nThe user, the port and the key go in ~/.ssh/config. All paths are the server's.",
		Example: `  oats server add build --ssh build-box --workspace /srv/app
  oats server add build --ssh build-box --workspace /srv/app --path '~/.local/bin' --replace`,
	}
	f := cmd.Flags()
	f.StringVar(&s.SSHHost, "ssh", "", "the `host`, or its alias in ~/.ssh/config")
	f.StringVar(&s.Workspace, "workspace", "", "the `directory` of a command that names none")
	f.StringVar(&s.OatsPath, "oats", "", "the `path` of oats, if ssh's PATH lacks it")
	f.StringVar(&s.HerdrPath, "herdr", "", "the `path` of herdr, if ssh's PATH lacks it")
	f.StringVar(&s.Path, "path", "", "put these `directories` first on the PATH, for oats and the harnesses")
	f.StringVar(&s.Label, "label", "", "a `name` for people")
	replace := f.Bool("replace", false, "change a server that is registered already")
	return a.onRegistry(cmd, 1, func(_ context.Context, registry *servers.Registry, id string) error {
		if s.ID = id; s.SSHHost == "" || s.Workspace == "" {
			return events.Errorf(events.CodeServerInvalid, "a server needs --ssh and --workspace").WithRemedy("usage: %s", cmd.UseLine())
		}
		type added struct {
			servers.Server
			File string `json:"file"`
		}
		return report(a, func(added) {
			a.out.line("Registered %s. `oats server check %s` tries it.", strong(id), id)
		})(added{s, registry.File()}, registry.Add(s, *replace))
	})
}

func (a *app) serverListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the servers, without contacting them", Example: "  oats server list"}
	return a.onRegistry(cmd, 0, func(_ context.Context, registry *servers.Registry, _ string) error {
		type listed struct {
			servers.Server
			Effective servers.Target `json:"target"`
			Snapshots int            `json:"snapshots"`
		}
		all, err := registry.List()
		list, rows := []listed{}, [][]styled{heading("SERVER", "SSH", "WORKSPACE", "ROUTES", "LABEL")}
		for _, s := range all {
			routes, unreadable := registry.Routes(s.ID)
			a.warnOfRoute(unreadable)
			list = append(list, listed{s, s.Effective(), len(routes)})
			rows = append(rows, []styled{strong(s.ID), plain(s.SSHHost), plain(s.Workspace), plain(fmt.Sprint(len(routes))), faint(s.Label)})
		}
		return report(a, func(any) {
			if len(all) == 0 {
				a.out.line(noServer)
			} else {
				a.out.table("", rows)
			}
		})(map[string]any{"file": registry.File(), "servers": list}, err)
	})
}

// checked is the answer of `oats server check`.
type checked struct {
	ID                 string           `json:"id"`
	Target             servers.Target   `json:"target"`
	Remote             version.Probe    `json:"remote"`
	WorkspaceReachable bool             `json:"workspaceReachable"`
	Agents             int              `json:"agents"`
	Harnesses          []events.Harness `json:"harnesses,omitempty"`
	Error              *events.Error    `json:"error,omitempty"`
}

func (a *app) serverCheckCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check ID", Short: "Log in to a server, and look for its workspace and harnesses", Example: "  oats server check build"}
	return a.onRegistry(cmd, 1, func(ctx context.Context, registry *servers.Registry, id string) error {
		s, err := registry.Get(id)
		if err != nil {
			return err
		}
		conn, err := registry.Connect(ctx, s.Target, nil)
		if err != nil {
			return err
		}
		a.warnings(conn.Warnings)
		place := events.Place{Dir: s.Workspace}
		roster, err := client.Ask(ctx, conn.Client, events.Roster, events.RosterRequest{Place: place, Brief: true})
		doctor, _ := client.Ask(ctx, conn.Client, events.Doctor, events.DoctorRequest{Place: place}) // The roster has said what is wrong.
		c := checked{id, s.Effective(), conn.Probe, err == nil, len(roster.Agents), doctor.Harnesses, events.Classify(err, events.CodeInternal)}
		if a.json {
			return a.envelope(c)
		}
		a.out.machine, a.err.machine = []string{"--server", id}, []string{"--server", id}
		a.printChecked(c)
		return err
	})
}

func (a *app) printChecked(c checked) {
	a.out.line("Reached %s, which has %s %s.", strong(c.ID), c.Remote.Implementation.Name, c.Remote.Implementation.Version)
	facts, found := []string{"ssh", c.Target.SSHHost, "workspace", c.Target.Workspace}, false
	if c.WorkspaceReachable {
		facts = append(facts, "souls", fmt.Sprint(c.Agents))
	}
	for _, h := range c.Harnesses {
		facts, found = append(facts, h.Name, h.Path), found || h.Path != ""
	}
	if a.out.facts(facts...); !found && len(c.Harnesses) > 0 {
		a.warnings([]string{"no harness is on the PATH that ssh gives there; name its directory with --path of `oats server add --replace`"})
	}
}

func (a *app) serverRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove ID", Short: "Drop a registration; its instances go on, and can still be reached", Example: "  oats server remove build"}
	return a.onRegistry(cmd, 1, func(_ context.Context, registry *servers.Registry, id string) error {
		routes, unreadable := registry.Routes(id)
		a.warnOfRoute(unreadable)
		tracked := []string{}
		for _, route := range routes {
			tracked = append(tracked, route.Instance)
		}
		return report(a, func(any) {
			if a.out.line("Removed %s.", strong(id)); len(tracked) > 0 {
				a.out.line("--server %s still reaches %s.", id, strings.Join(tracked, ", "))
			}
		})(map[string]any{"removed": id, "remoteInstancesStillTracked": tracked}, registry.Remove(id))
	})
}

func (a *app) serverForgetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget ID --instance NAME", Short: "Drop the route to an instance, and leave the instance alone", Example: "  oats server forget build --instance dev-login"}
	instance := cmd.Flags().String("instance", "", "the instance's `name`")
	return a.onRegistry(cmd, 1, func(_ context.Context, registry *servers.Registry, id string) error {
		if *instance == "" {
			return usageError(cmd, "forget needs --instance")
		}
		route, err := registry.Forget(id, *instance)
		return report(a, func(any) {
			a.out.line("Forgot the route to %s. Nothing has changed on %s.", strong(*instance), id)
		})(map[string]any{"server": id, "instance": *instance, "home": route.Home, "target": route.Target, "forgotten": true}, err)
	})
}

func (a *app) serverRosterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "roster", Short: "Show the instances on every server, or with --server on one", Example: "  oats server roster\n  oats server roster --server build --json"}
	budget := cmd.Flags().Int32("budget", 45000, "give up after this many `milliseconds` in all")
	perTarget := cmd.Flags().Int32("per-target", 20000, "give up on one server after this many `milliseconds`")
	return a.onRegistry(cmd, 0, func(ctx context.Context, registry *servers.Registry, _ string) error {
		if a.host != "" {
			return usageError(cmd, "the servers are this machine's, so roster takes no --host")
		} else if *budget <= 0 || *perTarget <= 0 {
			return events.Errorf(events.CodeBadArgs, "--budget and --per-target must be above 0").WithRemedy("give milliseconds, as in --budget 5000")
		}
		roster, err := registry.Roster(ctx, a.server, time.Duration(*budget)*time.Millisecond, time.Duration(*perTarget)*time.Millisecond)
		return report(a, a.printServerRoster)(roster, cmp.Or(ctx.Err(), err))
	})
}

func (a *app) printServerRoster(roster servers.Roster) {
	if a.warnings(roster.Warnings); len(roster.Groups) == 0 {
		a.out.line(noServer)
	}
	for _, g := range roster.Groups {
		where := g.Target.SSHHost + ":" + g.Target.Workspace
		if !g.RegistrationPresent {
			where += " (not registered any more)"
		}
		if a.out.line("%s  %s", strong(g.Server), faint(where)); g.Probe.Error != nil {
			a.out.line("  %s %s", plain(g.Probe.Error.Message), bad("["+string(g.Probe.Error.Code)+"]"))
		} else if len(g.Instances) == 0 {
			a.out.line("  No instances.")
		}
		var rows [][]styled
		for _, in := range g.Instances {
			state := sessionState(events.Session{State: in.RuntimeState, Running: in.Running != nil && *in.Running})
			if in.MissingRemotely {
				state = warn("gone")
			}
			rows = append(rows, []styled{strong(in.Instance), state, plain(string(in.Runtime)), faint(in.Home)})
		}
		a.out.table("  ", rows)
	}
}

// serveCommand is the far end, which ssh starts.
func (a *app) serveCommand() *cobra.Command {
	far := servers.FarEnd{Program: a.Program, Env: a.Env, Stdin: a.Stdin, Stdout: a.Stdout, Stderr: a.Stderr}
	cmd := &cobra.Command{Use: "serve", Hidden: true, Args: arguments(0, 0, ""), RunE: func(cmd *cobra.Command, _ []string) error {
		status, err := far.Serve(cmd.Context())
		return cmp.Or(err, error(exitStatus(status)))
	}}
	cmd.Flags().StringVar(&far.Lender, "lender", "", "")
	cmd.Flags().BoolVar(&far.IfRunning, "if-running", false, "")
	cmd.Flags().StringVar(&far.Path, "path", "", "")
	return cmd
}
