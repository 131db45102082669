package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/servers"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// routed is what a call with --server has come to know.
type routed struct {
	registry *servers.Registry
	// target is that of route, if the instance of the call has one, and else the registration's.
	target *servers.Target
	route  *servers.Route
	needs  servers.Needs
	conn   *servers.Conn
	// enveloped is set for a command whose local answer is bare.
	enveloped bool
	// twin is a new instance whose name leads to another.
	twin *events.Ref
	// extra is added to the answer.
	extra map[string]any
}

func (a *app) servers() (_ *servers.Registry, err error) {
	if a.routed.registry == nil {
		a.routed.registry, err = servers.Open(a.Env)
	}
	return a.routed.registry, err
}

func (a *app) serverTarget() (servers.Target, error) {
	if a.routed.target == nil {
		registry, err := a.servers()
		if err != nil {
			return servers.Target{}, err
		}
		server, err := registry.Get(a.server)
		if err != nil {
			return servers.Target{}, err
		}
		a.routed.target = &server.Target
	}
	return *a.routed.target, nil
}

func (a *app) serverWorkspace() (string, error) {
	target, err := a.serverTarget()
	return target.Workspace, err
}

func (a *app) connectServer(ctx context.Context) (*client.Client, error) {
	target, err := a.serverTarget()
	if err != nil {
		return nil, err
	}
	conn, err := a.routed.registry.Connect(ctx, target, &a.routed.needs)
	if err == nil && a.routed.route != nil {
		err = conn.Verify(*a.routed.route)
	}
	if err != nil {
		return nil, err
	}
	a.routed.conn = conn
	a.warnings(conn.Warnings)
	conn.OnOutage(func(err error) {
		if err != nil {
			a.warnings([]string{fmt.Sprintf("nothing new is shown until %s is back: %v", a.server, err)})
		} else {
			a.err.line("%s is back.", a.server)
		}
	})
	return conn.Client, nil
}

// follow aims the call along the saved route of an instance, if it has one,
// and fills in its home. With --dir, a name is looked up there instead.
func (a *app) follow(instance string, home *string) error {
	if a.server == "" || a.client != nil || *home == "" && (instance == "" || a.dir != "") {
		return nil
	}
	registry, err := a.servers()
	if err != nil {
		return err
	}
	route, found, err := registry.FindRoute(a.server, instance, *home, a.requestID)
	if earlier := a.routed.route; found && earlier != nil && earlier.Remote.Host != route.Remote.Host {
		return events.Errorf(events.CodeBadArgs, "%s and %s are on different machines", earlier.Instance, route.Instance).WithRemedy("name one at a time")
	} else if found {
		a.routed.route, a.routed.target, *home = &route, &route.Target, cmp.Or(*home, route.Home)
	}
	return err
}

// followHome is follow for a command that the server's own oats runs. Connecting checks where the route leads.
func (a *app) followHome(cmd *cobra.Command) error {
	flag := cmd.Flags().Lookup("home")
	if flag == nil || !filepath.IsAbs(flag.Value.String()) {
		return nil
	}
	if err := a.follow("", new(flag.Value.String())); err != nil || a.routed.route == nil {
		return err
	}
	_, err := a.connect()
	return err
}

// pin keeps the route of this call for a repeat of the request.
func (a *app) pin(requestID string) {
	if a.routed.route != nil {
		a.warnOfRoute(a.routed.registry.Pin(*a.routed.route, requestID))
	}
}

// cutOff is the error of a command whose connection was lost for good.
func (a *app) cutOff(command, requestID string, cause error) error {
	a.pin(requestID)
	return events.Errorf(events.CodeSSH, "the connection was lost, so it is not known whether the %s has run: %v", command, cause).
		WithRemedy("repeat the command with %s: it runs at most once, and answers with its receipt", shell.Join("--request-id", requestID)).
		WithDetails(map[string]any{"requestId": requestID, "unconfirmed": true})
}

// keepRoutes saves the route of an instance that a command has made, or drops those of the ones that it has retired.
func (a *app) keepRoutes(ctx context.Context, result any) {
	switch r := result.(type) {
	case *events.SpawnResult:
		file, older, err := a.routed.registry.Track(ctx, a.server, a.routed.conn, *r)
		a.warnOfRoute(err)
		a.routed.extra = map[string]any{"snapshot": events.Optional(file)}
		if r.Attach != "" {
			r.Attach = a.hint("attach", "--home", r.Home)
		}
		if older != nil {
			a.routed.twin = &events.Ref{Instance: r.Instance, Home: r.Home}
			a.routed.extra["routeConflict"] = map[string]any{"instance": older.Instance, "existingHome": older.Home, "target": older.Target}
			r.Warnings = append(r.Warnings, fmt.Sprintf("the name %s still leads to %s on %s; choose the new instance with --home", older.Instance, older.Home, older.Target.SSHHost))
		}
	case *events.RetireResult:
		for i := range r.Cascaded {
			a.keepRoutes(ctx, &r.Cascaded[i])
		}
		a.untrack(ctx, r.Retired)
	}
}

func (a *app) untrack(ctx context.Context, instance string) {
	a.warnOfRoute(a.routed.registry.Untrack(ctx, a.server, a.routed.conn, instance))
}

// warnOfRoute does not fail the call: what was asked of the server stands.
func (a *app) warnOfRoute(err error) {
	if err != nil {
		a.warnings([]string{"cannot keep track of the instance here: " + err.Error()})
	}
}

// withOrigin adds to a server's answer, if that is an object, where it is from.
func (a *app) withOrigin(result any) any {
	if a.routed.target == nil {
		return result
	}
	var fields map[string]json.RawMessage
	if raw, err := json.Marshal(result); err != nil || json.Unmarshal(raw, &fields) != nil || fields == nil {
		return result
	}
	// An operation's own target comes after the server's, and wins.
	all := map[string]any{"server": a.server, "target": a.routed.target.Effective()}
	for name, value := range fields {
		all[name] = value
	}
	maps.Copy(all, a.routed.extra)
	return all
}

// serverStatus prints the roster of a server as JSON, with the routes that lead to it.
func (a *app) serverStatus(roster json.RawMessage) error {
	routes, unreadable := a.routed.registry.Routes(a.server)
	a.warnOfRoute(unreadable)
	a.routed.extra = map[string]any{"snapshots": routes}
	return a.envelope(roster)
}

// runOnServer has the server's own oats run a command of the kernel.
func (a *app) runOnServer(ctx context.Context, line []string, inWorkspace bool) (err error) {
	call := servers.Call{Args: line, Stdout: a.Stdout}
	if inWorkspace {
		call.Dir = cmp.Or(a.dir, ".")
		if err := a.absolute(&call.Dir); err != nil {
			return err
		}
	}
	if !a.json {
		return a.call(ctx, call)
	}
	var printed bytes.Buffer
	call.Stdout = &printed
	if err = a.call(ctx, call); err != nil {
		if _, itsOwn := err.(exitStatus); itsOwn { //nolint:errorlint // It is never wrapped.
			_, _ = printed.WriteTo(a.Stdout) // The status says that it failed.
		}
		return err
	}
	var answer struct{ Result json.RawMessage }
	if err := json.Unmarshal(printed.Bytes(), &answer); err != nil {
		return events.Errorf(events.CodeRemoteEnvelope, "the answer of %s is not JSON: %v", a.server, err).WithRemedy("run the command without --json to see it")
	} else if answer.Result == nil {
		answer.Result = printed.Bytes()
	}
	return a.envelope(answer.Result)
}

// typeOnServer runs a capability's command on the server, as if it were typed in the workspace.
func (a *app) typeOnServer(ctx context.Context, args []string) error {
	dir, err := a.typedIn(args)
	if err != nil {
		return err
	}
	a.client.Close()
	return a.call(ctx, servers.Call{Args: args, Dir: dir, Stdin: a.Stdin, Stdout: a.Stdout})
}

func (a *app) call(ctx context.Context, call servers.Call) error {
	target, err := a.serverTarget()
	if err != nil {
		return err
	}
	call.Stderr = a.Stderr
	status, err := a.routed.registry.Run(ctx, target, &a.routed.needs, call)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}

// printAttach prints the ssh line that attaches to a session with the server's own oats.
func (a *app) printAttach(ctx context.Context, cmd *cobra.Command, t events.SessionTarget) (err error) {
	if a.server == "" {
		return usageError(cmd, "--print is for --server")
	} else if t.Home == "" {
		info, err := ask(ctx, a, events.InspectSession, t)
		if t.Home = info.Home; err != nil {
			return err
		}
	}
	args := []string{"session", "attach", "--home", t.Home}
	if t.Reference != "" {
		args = []string{"session", "attach", t.Reference}
	}
	for _, flag := range []string{"observe", "take"} {
		if set, _ := cmd.Flags().GetBool(flag); set {
			args = append(args, "--"+flag)
		}
	}
	argv := a.routed.target.Interactive(args...)
	line := shell.Join(argv...)
	return report(a, func(any) { a.out.line("%s", line) })(map[string]any{"argv": argv, "command": line}, nil)
}
