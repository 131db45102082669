package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
	"github.com/spf13/cobra"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

func (a *app) logsCommand() *cobra.Command {
	var home string
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs [INSTANCE]",
		Short: "Print what an instance's terminal has shown, or the daemon's log",
		Example: `  oats logs dev-login
  oats logs -f dev-login    # until its harness exits
  oats logs                 # the daemon's own log`,
		Args: arguments(0, 1, ""), ValidArgsFunction: a.completeNames(true),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.json && follow {
				return events.Errorf(events.CodeBadArgs, "--follow prints text as it comes").WithRemedy("leave out --json")
			} else if len(args) == 0 && home == "" {
				return untilInterrupted(cmd.Context(), a.daemonLog(cmd.Context(), follow))
			}
			target, err := a.target(args, home)
			if err != nil {
				return err
			}
			return untilInterrupted(cmd.Context(), a.logs(cmd.Context(), target, follow))
		},
	}
	cmd.Flags().StringVar(&home, "home", "", "choose the instance by its home `directory`")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing")
	return cmd
}

func (a *app) logs(ctx context.Context, target events.Target, follow bool) error {
	ref, err := ask(ctx, a, events.Locate, target)
	if err != nil {
		return err
	}
	out, err := ask(ctx, a, events.ReadOutput, events.OutputRequest{Home: ref.Home})
	if err != nil {
		return err
	}
	if a.json {
		var text bytes.Buffer
		_, _ = showOutput(&text, out.Data) // A buffer takes everything.
		return a.envelope(map[string]any{"instance": ref.Instance, "home": ref.Home, "text": text.String(), "session": out.Session})
	}
	w, err := showOutput(a.Stdout, out.Data)
	for err == nil && follow && out.Session.Running {
		if out, err = ask(ctx, a, events.ReadOutput, events.OutputRequest{Home: ref.Home, Offset: out.Next, Wait: true}); err == nil {
			_, err = w.Write(out.Data)
		}
	}
	if err == nil && (follow || len(out.Data) == 0) && !out.Session.Running {
		a.err.line("%s: %s", ref.Instance, sessionState(out.Session))
	}
	return err
}

// showOutput writes terminal output as text, and returns the writer for what follows it.
func showOutput(to io.Writer, output []byte) (io.Writer, error) {
	w := screen.Plain(to)
	if screen.Redraws(output) {
		output = []byte(screen.Replay(output).Text())
	}
	_, err := w.Write(output)
	return w, err
}

// daemonLog reads the file itself: it is wanted most when no daemon will start.
func (a *app) daemonLog(ctx context.Context, follow bool) error {
	dir, err := statedir.Find("")
	if err != nil {
		return err
	}
	var watcher *fsnotify.Watcher
	if follow {
		if watcher, err = fsnotify.NewWatcher(); err != nil {
			return err
		}
		defer watcher.Close()
		if err := dir.Create(); err != nil {
			return err
		} else if err := watcher.Add(filepath.Dir(dir.Log())); err != nil {
			return err
		}
	}
	for shown := []byte{}; ; {
		log, err := os.ReadFile(dir.Log())
		if err != nil && !files.Missing(err) {
			return err
		} else if a.json {
			return a.envelope(map[string]any{"file": dir.Log(), "text": string(log)})
		}
		// After a rotation the file does not begin as before, and all of it is new.
		if _, err := a.Stdout.Write(bytes.TrimPrefix(log, shown)); err != nil || !follow {
			return err
		}
		shown = log
		select {
		case <-watcher.Events:
		case err := <-watcher.Errors:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}
