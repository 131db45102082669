package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// elsewhere holds the flags that aim a call at another machine.
type elsewhere struct {
	server, host string
	// queue, if set, is how long a command may wait for a host that is offline.
	queue  time.Duration
	routed routed
}

func (a *app) remoteFlags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&a.server, "server", "", "act on the server with this `id`, over ssh")
	f.StringVar(&a.host, "host", "", "act on the host with this `name`, through the hub")
	f.DurationVar(&a.queue, "queue", 0, "with --host: if it is offline, keep the command for it for this `long`")
	f.Lookup("queue").NoOptDefVal = "1h"
	_ = root.RegisterFlagCompletionFunc("server", a.completeServers)
}

// hostOrHere checks the arguments of a command that takes none, and has a switch
// --host which hides the usual flag. A name after that still chooses the machine.
func (a *app) hostOrHere(own *bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		at := slices.Index(a.Args, "--host")
		if len(args) != 1 || at < 0 {
			return arguments(0, 0, "")(cmd, args)
		}
		*own = slices.Contains(a.Args[at+1:], "--host")
		return cmd.Root().PersistentFlags().Set("host", args[0])
	}
}

// remote reports whether the call is for another machine. Its paths are then
// that machine's, and the instance that it may run in means nothing there.
func (a *app) remote() bool { return a.server != "" || a.host != "" }

// aim checks the flags that choose the machine, before anything is done there or here.
func (a *app) aim(root *cobra.Command) error {
	f := root.PersistentFlags()
	for _, name := range []string{"server", "host"} {
		// A script's empty variable must not turn a call on this machine.
		if flag := f.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return events.Errorf(events.CodeBadArgs, "--%s is empty", name).WithRemedy("name one, or leave it out to act on this machine")
		}
	}
	switch {
	case a.server != "" && a.host != "":
		return events.Errorf(events.CodeBadArgs, "--server and --host cannot be given together").WithRemedy("keep one")
	case f.Changed("queue") && (a.host == "" || a.queue <= 0):
		return events.Errorf(events.CodeBadArgs, "--queue keeps a command for a host that is offline").WithRemedy("give --host NAME, and --queue or a time as in --queue=10m")
	case a.remote():
		if a.out.machine = []string{"--server", a.server}; a.host != "" {
			a.out.machine = []string{"--host", a.host}
		}
		a.err.machine = a.out.machine
		a.inSession = a.Env.Get("OATS_INSTANCE") != ""
		a.Env = a.Env.Anonymous().Keep(func(name string) bool { return name != events.CauseVariable && name != "OATS_EVENT_HOPS" })
	}
	return nil
}

// absolute completes the paths that are set, as the machine of the call reads
// them: here from the current directory, and elsewhere from its workspace.
func (a *app) absolute(paths ...*string) error {
	for _, path := range paths {
		var base string
		var err error
		switch {
		case *path == "", a.remote() && filepath.IsAbs(*path):
		case !a.remote():
			if *path, err = filepath.Abs(*path); err != nil {
				err = events.Errorf(events.CodeBadArgs, "the current directory is gone").WithRemedy("change to one that exists")
			}
		case strings.HasPrefix(*path, "~"):
			err = events.Errorf(events.CodeBadArgs, "%s is not expanded on another machine", *path).WithRemedy("give its absolute path there")
		case a.host != "":
			base, err = a.hostWorkspace()
		default:
			base, err = a.serverWorkspace()
		}
		if err != nil {
			return err
		} else if base != "" {
			*path = filepath.Join(base, *path)
		}
	}
	return nil
}

// hint is an oats command for the user to paste. It acts on the same machine as this call.
func (a *app) hint(words ...string) string {
	if twin := a.routed.twin; twin != nil && len(words) == 2 && words[1] == twin.Instance {
		words = []string{words[0], "--home", twin.Home}
	}
	return shell.Join(slices.Concat([]string{"oats"}, a.out.machine, words)...)
}

// aimed makes hints of the `oats ...` commands in a text of ours.
func (p printer) aimed(text string) string {
	if p.machine == nil || strings.Contains(p.machine[1], "%") { // The text may be a format, and no machine has such a name.
		return text
	}
	parts := strings.Split(text, "`oats ")
	for i := 1; i < len(parts); i++ {
		if word, _, _ := strings.Cut(strings.ReplaceAll(parts[i], "`", " "), " "); !slices.Contains([]string{"--server", "--host", "server", "hub", "host"}, word) {
			parts[i] = shell.Join(p.machine...) + " " + parts[i]
		}
	}
	return strings.Join(parts, "`oats ")
}
