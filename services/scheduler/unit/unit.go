// Package unit sets the daemon up as a user service of systemd or launchd.
// Either manager is told to end only the daemon, so that agents go on.
package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// Unit is the user service of one state directory.
type Unit struct {
	// File is where its definition goes.
	File string
	text string
	env  environ.Env
	// start, stop and probe are the manager's commands. None waits for the daemon, which may be the one that runs it.
	start, stop [][]string
	probe       []string
}

// For describes the service on a system, as runtime.GOOS names it, for the user with this environment.
func For(system, program string, dir statedir.Dir, env environ.Env) Unit {
	name := "oats"
	if string(dir) != files.Canonical(filepath.Join(env.Get("HOME"), ".oats")) {
		name += "-" + events.Key(string(dir))[:8]
	}
	if system == "darwin" {
		return launchd(name, program, dir, env)
	}
	return systemd(name+".service", program, dir, env)
}

func systemd(name, program string, dir statedir.Dir, env environ.Env) Unit {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`).Replace
	ctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return Unit{
		File: filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Get("HOME"), ".config")), "systemd", "user", name),
		env:  env, probe: ctl("is-active", "--quiet", name),
		start: [][]string{ctl("daemon-reload"), ctl("enable", name), ctl("start", "--no-block", name)},
		stop:  [][]string{ctl("disable", name), ctl("stop", "--no-block", name)},
		text: fmt.Sprintf(`[Unit]
Description=OATS daemon
StartLimitIntervalSec=0

[Service]
ExecStart="%s" daemon run --replace
Environment="%s=%s" "PATH=%s"
KillMode=process
Restart=on-failure
RestartSec=2

[Install]
WantedBy=default.target
`, quote(program), statedir.Variable, quote(string(dir)), quote(env.Get("PATH"))),
	}
}

func launchd(name, program string, dir statedir.Dir, env environ.Env) Unit {
	label, domain := "example."+name, fmt.Sprint("gui/", os.Getuid())
	file := filepath.Join(env.Get("HOME"), "Library", "LaunchAgents", label+".plist")
	return Unit{
		File: file, env: env, probe: []string{"launchctl", "print", domain + "/" + label},
		start: [][]string{{"launchctl", "bootstrap", domain, file}},
		stop:  [][]string{{"launchctl", "bootout", domain + "/" + label}},
		text: fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array><string>%s</string><string>daemon</string><string>run</string><string>--replace</string></array>
	<key>EnvironmentVariables</key>
	<dict><key>%s</key><string>%s</string><key>PATH</key><string>%s</string></dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>AbandonProcessGroup</key><true/>
</dict>
</plist>
`, label, html.EscapeString(program), statedir.Variable, html.EscapeString(string(dir)), html.EscapeString(env.Get("PATH"))),
	}
}

// Installed reports whether the definition is there.
func (u Unit) Installed() bool { return files.Exists(u.File) }

// Active asks the manager whether it runs the service.
func (u Unit) Active(ctx context.Context) bool { return u.Installed() && u.run(ctx, u.probe) == nil }

// Install writes the definition and has the service started. It leaves nothing new behind if it fails.
func (u Unit) Install(ctx context.Context) error {
	existed, active := u.Installed(), u.Active(ctx)
	if err := errors.Join(os.MkdirAll(filepath.Dir(u.File), 0o755), files.Write(u.File, []byte(u.text), 0o644)); err != nil {
		return failure(err)
	}
	start := u.start
	if active {
		start = start[:len(start)-1]
	}
	err := u.run(ctx, start...)
	if err != nil && !existed {
		err = errors.Join(err, files.Remove(u.File))
	}
	return failure(err)
}

// Uninstall has the service stopped, and removes the definition.
func (u Unit) Uninstall(ctx context.Context) error {
	if !u.Installed() {
		return nil
	}
	stop := u.stop
	if !u.Active(ctx) {
		stop = stop[:len(stop)-1]
	}
	// launchctl may wait for the daemon's exit, which waits for us. It has been told by then.
	if err := u.run(ctx, stop...); err != nil && !errors.Is(err, proc.ErrTimeout) {
		return failure(err)
	}
	return failure(files.Remove(u.File))
}

func (u Unit) run(ctx context.Context, commands ...[]string) error {
	for _, argv := range commands {
		if _, err := proc.Run(ctx, proc.Cmd{Argv: argv, Env: u.env, Timeout: 5 * time.Second}); err != nil {
			return fmt.Errorf("`%s`: %w", shell.Join(argv...), err)
		}
	}
	return nil
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return events.Errorf(events.CodeScheduleHost, "%v", err).
		WithRemedy("run it in a login session of systemd or launchd; without one, have your own supervisor run `oats daemon run --replace`")
}
