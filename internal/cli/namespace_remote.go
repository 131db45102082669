package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"oats.example/oats/pkg/events"
)

// inputWait is how many milliseconds a pipe has to begin, if no argument names it. Many callers leave one open and never write.
const inputWait = 500

func choosesMachine(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return name == "--server" || name == "--host"
}

// handedOver drops the -- that keeps a --server or --host from the kernel, since the command would take what follows it for no flag.
func handedOver(args []string) []string {
	for at := 1; at < len(args); at++ {
		if args[at-1] == "--" && choosesMachine(args[at]) {
			return slices.Concat(args[:at-1], args[at:])
		}
	}
	return args
}

// mayBeItsOwn helps a user who meant no machine by --server or --host.
func mayBeItsOwn(err error) error {
	e := events.Classify(err, "")
	if !errors.Is(err, events.CodeNotJoined) && !errors.Is(err, events.CodeUnknownHost) && !errors.Is(err, events.CodeServerUnknown) &&
		(!errors.Is(err, events.CodeBadArgs) || !strings.Contains(e.Message, "host") && !strings.Contains(e.Message, "--server")) {
		return err
	}
	return e.WithRemedy("%s (if --server or --host is the command's own flag, put -- directly before it)", e.Remedy)
}

// takeMachine reads the flags that choose the machine among a capability's arguments, and returns the others.
func (a *app) takeMachine(root *cobra.Command, args []string) (rest []string, err error) {
	var taken []string
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		switch {
		case !choosesMachine(args[0]):
			rest = append(rest, args[0])
		case strings.Contains(args[0], "=") || len(args) == 1:
			taken = append(taken, args[0])
		default:
			taken, args = append(taken, args[:2]...), args[1:]
		}
	}
	if err := root.PersistentFlags().Parse(taken); err != nil {
		return nil, flagError(root, err)
	}
	// Without --host, a --queue is the command's own.
	if at := slices.IndexFunc(rest, func(arg string) bool { return arg == "--queue" || strings.HasPrefix(arg, "--queue=") }); at >= 0 && a.host != "" {
		if err := root.PersistentFlags().Parse(rest[at : at+1]); err != nil {
			return nil, flagError(root, err)
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return append(rest, args...), a.aim(root)
}

// instanceToHome lets --instance stand for --home on another machine, where the user cannot go into a home.
func (a *app) instanceToHome(ctx context.Context, args []string) ([]string, error) {
	at := slices.IndexFunc(args, func(arg string) bool {
		return arg == "--" || arg == "--instance" || strings.HasPrefix(arg, "--instance=")
	})
	if !a.remote() || at < 0 || args[at] == "--" {
		return args, nil
	}
	end := at + 1
	_, name, joined := strings.Cut(args[at], "=")
	if !joined && end < len(args) {
		name, end = args[end], end+1
	}
	var given events.Selector
	a.takeFlags(args, &given)
	t, err := a.target([]string{name}, given.Home)
	if err != nil {
		return nil, err
	}
	ref, err := ask(ctx, a, events.Locate, t)
	a.routed.extra = map[string]any{"sourceInstance": ref.Instance, "sourceHome": ref.Home}
	return slices.Concat(args[:at], []string{"--home=" + ref.Home}, args[end:]), err
}

// typedIn is the directory of a capability's command on another machine. One that gets a relative --dir follows it by itself.
func (a *app) typedIn(args []string) (dir string, err error) {
	if dir = a.dir; dir == "" || namesDir(args) && !filepath.IsAbs(dir) {
		dir = "."
	}
	err = a.absolute(&dir)
	return dir, err
}

// typeOnHost has the host run a capability's command, as if it were typed in the workspace. The
// request is the same whether or not it is known to be an action, so that one that was queued can be repeated.
func (a *app) typeOnHost(ctx context.Context, req events.OperationRequest, call events.ProgramCall, kind string) (err error) {
	req.Program = &call
	if call.Cwd, err = a.typedIn(call.Args); err == nil && kind != events.OperationAction {
		call.Input, err = a.wholeInput(ctx, call.Args)
	}
	if err != nil {
		return err
	}
	return a.runAction(ctx, req)
}

// wholeInput reads standard input for a command that cannot ask for it.
func (a *app) wholeInput(ctx context.Context, args []string) ([]byte, error) {
	named := slices.ContainsFunc(args, func(arg string) bool { return arg == "-" || arg == "/dev/stdin" || strings.HasSuffix(arg, "=-") })
	if f, isFile := a.Stdin.(*os.File); isFile && !named {
		if term.IsTerminal(int(f.Fd())) {
			return nil, nil
		}
		ready, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			ready, err = unix.Poll([]unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}, inputWait)
		}
		if ready == 0 {
			a.warnings([]string{"standard input is silent, so the command gets none; close it with </dev/null, or give it as a file"})
			return nil, nil
		}
	}
	var input []byte
	done := make(chan error, 1)
	go func() {
		var err error
		input, err = io.ReadAll(io.LimitReader(a.Stdin, events.MaxTask+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, events.Errorf(events.CodeInterrupted, "stopped reading standard input; nothing was sent")
	case err := <-done:
		if err != nil {
			return nil, events.Errorf(events.CodeBadArgs, "cannot read standard input: %v", err).WithRemedy("give it as a file, or close it with </dev/null")
		} else if len(input) > events.MaxTask {
			return nil, events.Errorf(events.CodeBadArgs, "standard input has more than 1 MiB").WithRemedy("send a larger file with `oats session upload`")
		}
		return input, nil
	}
}

// passOn ends this run as a command on another host ended.
func (a *app) passOn(r events.OperationResult) error {
	var out events.ProgramOutput
	if err := json.Unmarshal(r.Result, &out); err != nil {
		return err
	} else if _, err := a.Stdout.Write(out.Stdout); err != nil {
		return err
	} else if out.Stderr != "" {
		a.err.line("%s", out.Stderr)
	}
	return exitStatus(out.Exit)
}
