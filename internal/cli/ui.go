package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/servers"
	"oats.example/oats/internal/ui"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/web"
)

func (a *app) uiCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "See and steer the whole team in a browser",
		Long: "Serve the web app on 127.0.0.1 until Ctrl-C, and open it. Whoever has the\n" +
			"address that it prints can run programs as you. Agents outlive it.",
		Example: "  oats ui\n  oats ui --no-open --port 7400",
		Args:    arguments(0, 0, ""),
	}
	noOpen := cmd.Flags().Bool("no-open", false, "only print the address")
	port := cmd.Flags().Int("port", 0, "listen on this `port` (default a free one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *port < 0 || *port > 65535 {
			return events.Errorf(events.CodeBadArgs, "--port cannot be %d", *port).WithRemedy("give a number up to 65535")
		}
		return a.serveUI(cmd.Context(), *port, !*noOpen)
	}
	return []*cobra.Command{cmd}
}

func (a *app) serveUI(ctx context.Context, port int, open bool) (err error) {
	machine, _ := os.Hostname()
	o := ui.Options{App: web.App(), Port: port, Viewer: fmt.Sprintf("%.60s@%.60s (browser)", cmp.Or(a.Env.Get("USER"), a.Env.Get("LOGNAME"), "someone"), machine)}
	if err := ui.Check(o.App); err != nil {
		return err
	}
	if o.Place, err = a.place(); err != nil {
		return err
	}
	if o.Client, err = a.connect(); err != nil {
		return err
	}
	if o.Name = cmp.Or(a.server, a.host, machine); !a.remote() {
		o.Remotes = a.uiRemotes()
	}
	server, err := ui.Listen(ctx, o)
	if err != nil {
		return err
	}
	if !a.json {
		a.out.line("The web app is at %s\n%s", strong(server.URL()), faint("Keep the address to yourself. Ctrl-C stops serving, and agents go on."))
	} else if err := a.envelope(map[string]string{"url": server.URL()}); err != nil {
		return err
	}
	if open {
		go a.openBrowser(server.URLOnce())
	}
	return server.Serve(ctx)
}

// uiRemotes returns the registered servers. A registry that cannot be read must not keep this machine from being shown.
func (a *app) uiRemotes() (remotes []*ui.Remote) {
	var all []servers.Server
	registry, err := a.servers()
	if err == nil {
		all, err = registry.List()
	}
	if err != nil {
		a.warnings([]string{"no server is shown: " + err.Error()})
	}
	for _, server := range all {
		connect := func(ctx context.Context) (*client.Client, error) {
			conn, err := registry.Connect(ctx, server.Target, nil)
			if err != nil {
				return nil, err
			}
			return conn.Client, nil
		}
		remotes = append(remotes, &ui.Remote{ID: server.ID, Name: cmp.Or(server.Label, server.ID), Place: events.Place{Dir: server.Workspace}, Connect: connect})
	}
	return remotes
}

// openBrowser gives the browser a session of its own, so that Ctrl-C here does not close it.
func (a *app) openBrowser(url string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	cmd := exec.Command(cmp.Or(a.Env.Get("BROWSER"), opener), url) //nolint:noctx // It may outlive us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Run(); err != nil {
		a.warnings([]string{fmt.Sprintf("no browser was opened (%v); open the address yourself", err)})
	}
}
