package outbound

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/proc"
)

// Notifier is the program that raises a notice on this system.
func Notifier() string {
	if runtime.GOOS == "darwin" {
		return "osascript"
	}
	return "notify-send"
}

// Notify raises a desktop notice. Its title and body are shown as text.
func Notify(ctx context.Context, env environ.Env, title, body string) error {
	title = "OATS: " + title
	// A notification server reads markup in the body, and notify-send reads backslashes.
	argv := []string{Notifier(), "--app-name=OATS", "--", title, strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`).Replace(body)}
	if runtime.GOOS == "darwin" {
		argv = []string{Notifier(), "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", title, body}
	}
	if _, err := proc.Run(ctx, proc.Cmd{Argv: argv, Env: env, Timeout: 10 * time.Second}); err != nil {
		return fmt.Errorf("cannot raise a notice: %w", err)
	}
	return nil
}
