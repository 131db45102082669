// Command oats runs teams of coding agents. The one binary is the command
// line, the daemon, the holder of each session's terminal, and the code of
// the bundled capabilities.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"oats.example/oats/internal/cli"
	"oats.example/oats/internal/files"
	"oats.example/oats/services/sessions/driver"
	"oats.example/oats/services/sessions/holder"
)

func main() { os.Exit(exitStatus()) }

func exitStatus() int {
	if len(os.Args) > 2 && os.Args[1] == bundledCommand {
		return runBundled(os.Args[2], os.Args[3:])
	}
	if len(os.Args) == 3 && os.Args[1] == driver.Command {
		return driver.Main(holder.Dir(os.Args[2]))
	}
	program, err := os.Executable()
	if err == nil && len(os.Args) == 3 && os.Args[1] == holder.Command {
		if err = holder.Main(holder.Dir(os.Args[2])); err == nil {
			return 0
		}
	}
	if err == nil && len(os.Args) == 4 && os.Args[1] == holder.PaneCommand {
		if err = holder.Pane(holder.Dir(os.Args[2]), os.Args[3]); err == nil {
			return 0
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "oats:", err)
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return cli.Run(ctx, cli.Process{
		Args: os.Args[1:], Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Program: files.Canonical(program),
		RunDaemon: func(ctx context.Context, o cli.DaemonOptions) error {
			return runDaemon(ctx, files.Canonical(program), o)
		},
	})
}
