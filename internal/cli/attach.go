package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// detachKeyVariable names the environment variable that changes the detach key.
const detachKeyVariable = "OATS_DETACH_KEY"

func (a *app) attachCommand() *cobra.Command {
	var observe, take, line bool
	cmd := &cobra.Command{
		Use:   "attach INSTANCE|REFERENCE",
		Short: "Work in an instance's terminal",
		Long: "Work in an instance's terminal. Ctrl-\\ detaches, and the agent goes on; set\n" + detachKeyVariable +
			"=ctrl-q for another key. Earlier output is in your terminal's own\nscrollback. One viewer has control of input and size, and any number may observe.",
		Example: `  oats attach dev-login
  oats attach dev-login --observe
  oats attach dev-login --take    # whoever has control becomes an observer`,
	}
	cmd.Flags().BoolVar(&observe, "observe", false, "watch, without input")
	cmd.Flags().BoolVar(&take, "take", false, "take control from whoever has it")
	cmd.Flags().BoolVar(&line, "print", false, "with --server: only print an ssh command that attaches")
	return a.onSession(cmd, func(ctx context.Context, t events.SessionTarget) error {
		mode := events.ViewControl
		switch err := exclusive(cmd, "observe", "take"); {
		case err != nil:
			return err
		case line:
			return a.printAttach(ctx, cmd, t)
		case a.json:
			return events.Errorf(events.CodeBadArgs, "attach is interactive, and has no JSON").WithRemedy("`oats session inspect --json` describes a session")
		case observe:
			mode = events.ViewObserve
		case take:
			mode = events.ViewTake
		}
		return a.attach(ctx, t, mode)
	})
}

// keyboard returns standard input if both it and standard output are a terminal.
func (a *app) keyboard() (*os.File, bool) {
	in, isFile := a.Stdin.(*os.File)
	return in, isFile && a.out.terminal && term.IsTerminal(int(in.Fd()))
}

func (a *app) detachKey() (*screen.Hotkey, error) {
	name := cmp.Or(a.Env.Get(detachKeyVariable), `ctrl-\`)
	key, ok := screen.NewHotkey(name)
	if !ok {
		return nil, events.Errorf(events.CodeBadArgs, "%s cannot be %q", detachKeyVariable, name).
			WithRemedy(`give ctrl-] or ctrl- and a letter, but not h, i, j or m`)
	}
	return key, nil
}

func (a *app) attach(ctx context.Context, t events.SessionTarget, mode events.ViewMode) error {
	in, interactive := a.keyboard()
	key, err := a.detachKey()
	if err != nil {
		return err
	}
	// The terminal is touched only once it is clear that there is a session to show.
	info, err := ask(ctx, a, events.InspectSession, t)
	if err != nil {
		return err
	} else if info.Running && !interactive {
		return events.Errorf(events.CodeBadArgs, "attach needs a terminal").WithRemedy("`oats logs --follow` prints output, and `oats session input` sends text")
	} else if a.Env.Get("OATS_INSTANCE_HOME") == info.Home {
		return events.Errorf(events.CodeBadArgs, "this is the terminal of %s, which would show itself without end", info.Instance).WithRemedy("attach from another terminal")
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH, syscall.SIGHUP)
	defer signal.Stop(resized)
	host, _ := os.Hostname()
	name := fmt.Sprintf("%.60s@%.60s (process %d)", cmp.Or(a.Env.Get("USER"), a.Env.Get("LOGNAME"), "someone"), host, os.Getpid())
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	w := &window{in: in, out: a.Stdout, key: key, detach: detach}
	w.view = a.client.NewView(t, events.Viewer{Name: name, Mode: mode, Size: screen.SizeOf(a.Stdout), History: true})
	go w.followSize(ctx, resized)
	ended, err := w.view.Run(ctx, w)
	w.close()
	// It may have ended while the daemon was away.
	if errors.Is(err, events.CodeSessionGone) {
		if now, askErr := ask(ctx, a, events.InspectSession, events.SessionTarget{Target: events.Target{Home: info.Home}}); askErr == nil && info.Running && now.ID == info.ID && !now.Running {
			ended, err = &now.Session, nil
		}
	}
	switch {
	case err != nil:
		return err
	case ended != nil:
		what, how := describeExit(*ended)
		a.out.line("%s %s %s.", strong(info.Instance), what, how)
	default:
		a.out.line("Detached from %s, which goes on. `%s` returns to it.", strong(info.Instance), a.hint("attach", info.Instance))
	}
	return nil
}

// attachSpawned shows the last screen of a harness that has exited already.
func (a *app) attachSpawned(ctx context.Context, r events.SpawnResult) error {
	target := events.Target{Home: r.Home}
	err := a.attach(ctx, events.SessionTarget{Target: target}, events.ViewControl)
	if errors.Is(err, events.CodeSessionNotRunning) {
		return a.logs(ctx, target, true)
	}
	return err
}

// window is the user's terminal while it shows a session.
type window struct {
	in, out *os.File
	key     *screen.Hotkey
	view    *client.View
	detach  func()

	// cooked is how the terminal was found. It is nil until the first connection.
	cooked   *term.State
	instance string
	shown    screen.Tracker
	// standing is the last thing said of who has control.
	standing string
	fade     *time.Timer
}

func (w *window) Connected(to events.Attached) {
	if w.instance != "" {
		_, _ = w.out.Write(w.shown.Undo())
		return
	}
	w.instance = to.Instance
	w.cooked, _ = term.MakeRaw(int(w.in.Fd())) // If the terminal has gone, reading it says so.
	w.fade = time.AfterFunc(time.Hour, w.view.Repaint)
	const pushTitle = "\x1b[22;0t"
	_, _ = w.out.WriteString(pushTitle)
	go w.readKeys()
}

func (w *window) Output(p []byte) error {
	w.shown.Note(p)
	_, err := w.out.Write(p)
	return err
}

// Status shows news in the top right corner, until a repaint covers it.
func (w *window) Status(s events.ViewStatus) {
	standing := "observing " + w.instance
	if s.InControl {
		standing = w.instance
	} else if s.Controller != nil {
		standing += ", controlled by " + s.Controller.Name
	}
	news := w.key.String() + " detaches · " + standing
	if s.Refused != nil {
		news = s.Refused.Explain()
	} else if standing == w.standing {
		return
	}
	w.standing = standing
	columns := cmp.Or(screen.SizeOf(w.out).Columns, s.Size.Columns)
	news = ansi.Truncate(" "+oneLine(news)+" ", columns, "…")
	_, _ = w.out.WriteString(ansi.SaveCursor + ansi.CursorPosition(1+columns-ansi.StringWidth(news), 1) + "\x1b[0;7m" + news + ansi.RestoreCursor)
	w.fade.Reset(2500 * time.Millisecond)
}

// readKeys sends an observer's keys too: it is for the service to refuse them.
func (w *window) readKeys() {
	defer w.detach()
	for buffer := make([]byte, 4<<10); ; {
		n, err := w.in.Read(buffer)
		keys, pressed := w.key.Cut(buffer[:n])
		if len(keys) > 0 {
			w.view.Type(append([]byte(nil), keys...))
		}
		if pressed || err != nil {
			return
		}
	}
}

func (w *window) followSize(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			if sig == syscall.SIGHUP {
				w.detach()
			} else {
				w.view.Resize(screen.SizeOf(w.out))
			}
		}
	}
}

// close leaves the terminal as it was found, with the cursor on a fresh line.
func (w *window) close() {
	if w.cooked == nil {
		return
	}
	w.fade.Stop()
	const popTitle = "\x1b[23;0t"
	_, _ = w.out.Write(append(w.shown.Undo(), popTitle+"\r\n"+ansi.EraseScreenBelow...))
	_ = term.Restore(int(w.in.Fd()), w.cooked) // It fails only if the terminal has gone.
}
