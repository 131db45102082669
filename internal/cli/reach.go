package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oats.example/oats/internal/servers"
	"oats.example/oats/pkg/events"
)

// reach is how a command gets to another machine.
type reach int

const (
	// unlisted commands are refused, so that a new one never acts here when it was meant for there.
	unlisted reach = iota
	// overBus commands take all that they know of a machine from its daemon.
	overBus
	// inWorkspace and onMachine commands use the files, the programs or the private
	// subjects of the machine that they run on. Its own oats runs them, through ssh.
	inWorkspace
	onMachine
	// onlyHere commands have no meaning elsewhere.
	onlyHere
	// ownWay commands read the flags themselves, or only print help.
	ownWay
)

// reaches lists every command. A path that ends in * stands for all those below it.
func reaches() map[reach]string {
	return map[reach]string{
		overBus: `run, spawn, status, diff, land, retire, recover *, attach, logs, send, messages, wait, interrupt, resume,
			session attach, session inspect, session ref, session input, session start, session stop, session restart, session upload, session receive,
			session history, harness list, harness config, harness plugins, timeline, approve, deny, answer, compact, model,
			instance waiting, instance working, instance idle, instance error,
			init, create, doctor, trust, inspect, soul set, use, type add, type list, inject eject, install, list, update, remove, operation run, emit,
			schedule *, trigger add, trigger update, trigger list, trigger show, trigger enable, trigger disable, trigger remove, trigger history, trigger test,
			events, receipts, replay, ui, host list`,
		inWorkspace: `capture, recall, trigger secret`,
		onMachine:   `version, root, getting-started, daemon status, daemon stop, bus url`,
		onlyHere: `completion *, daemon run, instance hook, server add, server list, server check, server remove, server forget, server serve, mcp,
			hub *, host join, host leave`,
		ownWay: `help, __complete, server roster`,
	}
}

func reachOf(cmd *cobra.Command) reach {
	path := commandPath(cmd)
	switch {
	case !cmd.HasParent() && cmd.Flags().Changed("version"):
		return onMachine
	case path == "logs" && cmd.Flags().NArg() == 0 && !cmd.Flags().Changed("home"):
		return onMachine // That is the daemon's log.
	}
	for how, paths := range reaches() {
		for listed := range strings.SplitSeq(paths, ",") {
			if prefix, open := strings.CutSuffix(strings.TrimSpace(listed), "*"); path == prefix || open && strings.HasPrefix(path, prefix) {
				return how
			}
		}
	}
	if cmd.Annotations[onlyHelp] != "" {
		return ownWay
	}
	return unlisted
}

// onlyHelp annotates a command that does nothing but list others.
const onlyHelp = "only help"

func commandPath(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), "oats"))
}

// divert readies a command for the machine that the call is for, or refuses it.
func (a *app) divert(cmd *cobra.Command) error {
	switch how := reachOf(cmd); {
	case how == ownWay:
	case how == overBus:
		a.routed.needs = needsOf(cmd)
		a.routed.enveloped = a.server != "" && slices.Contains([]string{"status", "retire", "create", "doctor"}, commandPath(cmd))
	case how == onlyHere || how == unlisted:
		return events.Errorf(events.CodeBadArgs, "%s acts only on the machine that it is run on, and takes no %s", cmd.CommandPath(), a.out.machine[0]).
			WithRemedy("leave out %s, or log in to that machine and run it there", a.out.machine[0])
	case a.host != "":
		return events.Errorf(events.CodeBadArgs, "%s needs what only a login on %s can reach, and takes no --host", cmd.CommandPath(), a.host).
			WithRemedy("run it there, or through ssh with --server")
	default:
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := a.followHome(cmd); err != nil {
				return err
			}
			return a.runOnServer(cmd.Context(), commandLine(cmd, args), how == inWorkspace)
		}
	}
	return nil
}

// needsOf is what a server has to list before it is sent this command.
func needsOf(cmd *cobra.Command) (needs servers.Needs) {
	path := commandPath(cmd) + " "
	for prefix, feature := range map[string]string{
		"retire": "retire-home", "session start": "session-start", "session restart": "session-start", "session upload": "session-upload", "session receive": "session-upload",
		"inspect": "operations", "operation": "operations", "use": "operations", "soul": "operations", "instance": "instance-state",
		"schedule": "schedule", "trigger": "trigger", "send": "send", "wait": "wait", "interrupt": "interrupt", "resume": "resume",
	} {
		if strings.HasPrefix(path, prefix+" ") {
			needs.Features = []string{feature}
		}
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		// Any other runtime is for the server's config to declare.
		switch value := f.Value.String(); {
		case f.Name == "runtime" && slices.Contains(events.Runtimes(), value):
			needs.Runtimes = []string{value}
		case f.Name == "backend" && slices.Contains(events.Backends(), value):
			needs.Backends = []string{value}
		case f.Name == "yolo":
			needs.LaunchOptions = []string{"yolo"}
		case strings.HasPrefix(f.Name, "wake-"):
			needs.Features = []string{"schedule"}
		}
	})
	return needs
}

// commandLine writes a parsed command out again, without the flags that chose its place.
func commandLine(cmd *cobra.Command, args []string) []string {
	line := strings.Fields(commandPath(cmd))
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, repeats := f.Value.(pflag.SliceValue); repeats {
			values = list.GetSlice()
		}
		for _, value := range values {
			if f.Name == "json" && value == "true" {
				line = append(line, "--json") // Failures look for this very word.
			} else if f.Name != "server" && f.Name != "dir" {
				line = append(line, "--"+f.Name+"="+value)
			}
		}
	})
	return slices.Concat(line, []string{"--"}, args)
}
