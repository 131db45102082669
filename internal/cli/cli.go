// Package cli is the oats command line. It turns flags into requests and
// answers into text or JSON, and decides nothing about workspaces or instances.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Process is what the command line gets from the program around it.
type Process struct {
	Args           []string
	Env            environ.Env
	Stdin          io.Reader
	Stdout, Stderr *os.File
	// Program is the path of this binary.
	Program string
	// RunDaemon runs the daemon until it is told to stop.
	RunDaemon func(context.Context, DaemonOptions) error
}

// exitStatus ends a run whose output, failure included, has been printed.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// app is one run of the command line.
type app struct {
	Process
	elsewhere
	// life ends when the user interrupts the run.
	life context.Context
	// inSession is set when an agent makes a call to another machine, for which Env has lost its identity.
	inSession bool
	out, err  printer
	json      bool
	dir       string
	requestID string
	client    *client.Client
}

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, p Process) int {
	a := &app{Process: p, life: ctx, out: newPrinter(p.Stdout, p.Env), err: newPrinter(p.Stderr, p.Env)}
	root := a.root()
	root.SetArgs(p.Args)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	a.addBuiltIn(root)
	var err error
	if args := a.namespaceOf(root); args != nil {
		err = a.runNamespaced(ctx, root, args)
	} else {
		err = root.ExecuteContext(ctx)
	}
	err = a.reportQueued(err)
	if status, passedOn := errors.AsType[exitStatus](err); passedOn || err == nil {
		return int(status)
	} else if errors.Is(err, events.CodeUnknownInstance) && a.routed.route != nil {
		a.untrack(ctx, a.routed.route.Instance)
	}
	// A mistake in the flags can keep --json from being parsed.
	flags := p.Args
	if end := slices.Index(flags, "--"); end >= 0 {
		flags = flags[:end]
	}
	a.json = a.json || slices.Contains(flags, "--json")
	a.fail(err)
	if ctx.Err() != nil {
		return 130
	}
	return 1
}

func (a *app) root() *cobra.Command {
	var showVersion bool
	root := &cobra.Command{
		Use:   "oats",
		Short: "Run teams of coding agents",
		Long: "OATS runs teams of coding agents. A soul is a specialist kept in git. An instance\n" +
			"is one disposable run of it, with its own work tree and terminal.\n\n" +
			"Capabilities add commands of their own, for mail, tasks and more. `oats inspect`\nlists those that a workspace has.",
		Example: `  oats run "Fix the flaky login test"
  oats status
  oats retire claude-fix-flaky-login`,
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(checkValues(cmd, a.Args), a.aim(cmd.Root())); err != nil || !a.remote() {
				return err
			}
			return a.divert(cmd)
		},
	}
	group(root)
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if showVersion {
			return a.version()
		}
		return cmd.Help()
	}
	root.Flags().BoolVarP(&showVersion, "version", "v", false, "print the version")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "answer in JSON")
	root.PersistentFlags().StringVar(&a.dir, "dir", "", "work from this `directory`, not the current one")
	a.remoteFlags(root)
	root.SetFlagErrorFunc(flagError)
	textHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if !a.json {
			textHelp(cmd, args)
			return
		}
		_ = a.envelope(map[string]any{"command": commandPath(cmd), "usage": strings.Split(strings.TrimSpace(cmd.UsageString()), "\n")})
	})
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Agents", a.agentCommands()},
		{"Sessions", slices.Concat(a.sessionCommands(), a.structuredCommands(), a.harnessCommands())},
		{"Workspace", a.workspaceCommands()},
		{"Capabilities", a.capabilityCommands()},
		{"Unattended", []*cobra.Command{a.scheduleCommand(), a.triggerCommand()}},
		{"Hosts", slices.Concat(a.serverCommands(), a.fleetCommands())},
		{"Other interfaces", slices.Concat(a.uiCommands(), a.mcpCommands())},
		{"Bus", a.busCommands()},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title + ":"})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

// addBuiltIn adds cobra's own commands. As they come, they answer a name that they do not know with some other help, and succeed.
func (a *app) addBuiltIn(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	group(completion)

	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.RunE = func(cmd *cobra.Command, args []string) error {
		switch topic, rest, _ := root.Find(args); {
		case len(rest) == 0 || !topic.HasSubCommands():
			help.Run(cmd, args)
			return nil
		case topic == root:
			return a.runNamespaced(cmd.Context(), root, []string{rest[0], "--help"})
		default:
			return unknownCommand(topic, rest[0])
		}
	}
}

// group makes cmd a command that only holds others.
func group(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(commands...)
	cmd.Annotations = map[string]string{onlyHelp: "yes"}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return unknownCommand(cmd, args[0])
	}
	return cmd
}

// ourWord returns the command for which other programs have this name, or "".
func ourWord(name string) string {
	return map[string]string{"ls": "status", "ps": "status", "new": "spawn", "start": "spawn", "stop": "session stop", "kill": "retire", "rm": "retire", "merge": "land"}[name]
}

func nearestCommand(parent *cobra.Command, name string) string {
	if ours := ourWord(name); ours != "" && !parent.HasParent() {
		return ours
	}
	var known []string
	for _, sub := range parent.Commands() {
		known = append(known, sub.Name())
	}
	return suggest.Nearest(name, known)
}

func unknownCommand(parent *cobra.Command, name string) error {
	err := events.Errorf(events.CodeUnknownCommand, "there is no command %q", strings.TrimPrefix(parent.CommandPath()+" "+name, "oats "))
	if nearest := nearestCommand(parent, name); nearest != "" {
		return err.WithRemedy("did you mean %q?", nearest)
	}
	return err.WithRemedy("`%s --help` lists the commands", parent.CommandPath())
}

// connect reaches the daemon of the machine that the call is for, and starts it if need be.
func (a *app) connect() (c *client.Client, err error) {
	switch {
	case a.client != nil:
	case a.server != "":
		a.client, err = a.connectServer(a.life)
	case a.host != "":
		a.client, err = a.connectHost(a.life)
	default:
		a.client, err = a.connectLocal()
	}
	return a.client, err
}

// connectLocal opens a new connection to this machine's daemon, whatever the call is for.
func (a *app) connectLocal() (*client.Client, error) {
	return client.Open(client.Options{Program: a.Program, Version: version.Version, Env: a.Env})
}

func (a *app) place() (events.Place, error) {
	place := events.Place{Dir: cmp.Or(a.dir, ".")}
	if !a.remote() {
		place.Root = a.Env.Get("PI_AGENTS_ROOT")
	}
	err := a.absolute(&place.Dir)
	return place, err
}

// target selects an instance by an optional name and an optional --home.
func (a *app) target(args []string, home string) (t events.Target, err error) {
	if t.Home = home; len(args) > 0 {
		t.Instance = args[0]
	}
	if err = a.absolute(&t.Home); err == nil {
		err = a.follow(t.Instance, &t.Home)
	}
	if err == nil {
		t.Place, err = a.place()
	}
	return t, err
}

// readFile reads the text file that a flag names. "-" is standard input.
func (a *app) readFile(flag, path string) (string, error) {
	source := a.Stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return "", events.Errorf(events.CodeBadArgs, "cannot read --%s: %v", flag, err).WithRemedy("check the path")
		}
		defer f.Close()
		source = f
	}
	text, err := files.Text(source, events.MaxTask)
	if err != nil {
		return "", events.Errorf(events.CodeBadArgs, "cannot read --%s %s: %v", flag, path, err).WithRemedy("give a text file of at most 1 MiB")
	}
	return text, nil
}

// ask sends a query.
func ask[Req, Res any](ctx context.Context, a *app, query events.Query[Req, Res], req Req) (Res, error) {
	c, err := a.connect()
	if err != nil {
		return *new(Res), err
	}
	return client.Ask(ctx, c, query, req)
}

// do publishes a command and waits for it, showing its progress.
func do[Req, Res any](ctx context.Context, a *app, command events.Command[Req, Res], req Req) (Res, error) {
	c, err := a.connect()
	if err != nil {
		return *new(Res), err
	}
	progress := a.startProgress()
	id := cmp.Or(a.requestID, a.newID())
	if a.requestID != "" {
		a.pin(id)
	}
	res, err := client.Do(ctx, c, command, req, client.WithID(id), client.OnStep(progress.step))
	progress.stop()
	if err != nil && ctx.Err() != nil {
		err = events.Errorf(events.CodeInterrupted, "stopped waiting; the %s goes on", command.Name).WithRemedy("`oats receipts %s` will show how it ends", id)
	} else if errors.Is(err, events.CodeSSH) {
		err = a.cutOff(command.Name, id, err)
	} else if err == nil && a.server != "" {
		a.keepRoutes(ctx, &res)
	}
	return res, err
}

// untilInterrupted makes Ctrl-C the ordinary end of a command that follows something.
func untilInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, context.Canceled) {
		return nil //nolint:nilerr // The user has seen enough.
	}
	return err
}
