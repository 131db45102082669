package servers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// greetingLimit is how long a server may take to log us in and start its daemon.
const greetingLimit = time.Minute

// Needs is what a server's oats must list in its probe.
type Needs struct{ Features, Runtimes, Backends, LaunchOptions []string }

func (n *Needs) check(host string, p version.Probe) error {
	n = cmp.Or(n, &Needs{})
	missing := func(wanted, listed []string) []string {
		return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(listed, name) })
	}
	lacks := slices.Concat(missing(append([]string{version.BusOverSSH}, n.Features...), p.Features),
		missing(n.Runtimes, p.Runtimes), missing(n.Backends, p.SessionBackends), missing(n.LaunchOptions, p.LaunchOptions))
	if len(lacks) == 0 {
		return nil
	}
	return events.Errorf(events.CodeRemoteIncompatible, "%s has %s %s, which lacks %s", host,
		cmp.Or(p.Implementation.Name, p.Name), cmp.Or(p.Implementation.Version, p.Version), strings.Join(lacks, ", ")).
		WithRemedy("install %s %s or later there; nothing was sent", version.Name, version.Version).WithDetails(map[string]any{"missing": lacks, "remote": p})
}

// Conn is a client of a server's bus. It reconnects by itself, and never prompts.
type Conn struct {
	*client.Client
	Target Target
	Probe  version.Probe
	// Warnings are the server's, about its own set-up.
	Warnings []string

	onOutage atomic.Pointer[func(error)]
}

// OnOutage has report called, from another goroutine, when a connection that no
// call waits for cannot be made again; and with nil once it is back.
func (c *Conn) OnOutage(report func(error)) { c.onOutage.Store(&report) }

// Connect reaches a server's daemon, and starts it if need be. Needs may be nil.
// The connection outlives ctx.
func (r *Registry) Connect(ctx context.Context, t Target, needs *Needs) (_ *Conn, err error) {
	conn := &Conn{Target: t}
	var first sync.Once
	var away bool
	conn.Client, err = client.Through(ctx, func(ctx context.Context, lender string, wanted bool) (net.Conn, string, error) {
		args := []string{"--lender", lender}
		if !wanted {
			args = append(args, "--if-running")
		}
		l, g, err := r.greet(ctx, t, needs, args...)
		if report := conn.onOutage.Load(); report != nil && (away && err == nil || !away && err != nil && !wanted) {
			away = err != nil
			(*report)(err)
		}
		if err != nil {
			return nil, "", err
		}
		first.Do(func() { conn.Probe, conn.Warnings = g.Probe, g.Warnings })
		return l, g.Password, nil
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// greet starts the far end, and returns once that is known to be fit.
func (r *Registry) greet(ctx context.Context, t Target, needs *Needs, args ...string) (*link, greeting, error) {
	if err := t.check(); err != nil {
		return nil, greeting{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, greetingLimit, errSilent(t.SSHHost, greetingLimit))
	defer cancel()
	line := t.command(append([]string{"server", "serve"}, args...)...)
	if path := t.searchPath(); path != "" {
		line += " --path " + path
	}
	l, connected, err := r.start(ctx, t.SSHHost, line)
	if err != nil {
		return nil, greeting{}, err
	}
	defer connected()
	defer context.AfterFunc(ctx, l.abort)()
	g, err := readGreeting(l)
	if err == nil {
		if err = needs.check(t.SSHHost, g.Probe); err == nil && g.Error != nil {
			g.Error.Message = "on " + t.SSHHost + ": " + g.Error.Message
			err = g.Error
		}
	} else if _ = l.Close(); l.broken() {
		err = l.errSSH()
	} else {
		connected()
		err = r.diagnose(ctx, t, l)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		l.abort()
		return nil, g, err
	}
	return l, g, nil
}

func errSilent(host string, limit time.Duration) error {
	return events.Errorf(events.CodeSSH, "%s has not answered within %s", host, limit).WithRemedy("see whether it is up, and what `ssh %s true` says", host)
}

// readGreeting passes over whatever the login's start-up files print.
func readGreeting(l *link) (g greeting, err error) {
	var line []byte
	for read := 0; read < 1<<20; {
		part, more, err := l.ReadLine()
		if err != nil {
			return g, err
		}
		if line, read = append(line, part...), read+len(part)+1; more {
			continue
		} else if text, found := bytes.CutPrefix(line, []byte(greetingMark)); found {
			return g, json.Unmarshal(text, &g)
		}
		line = line[:0]
	}
	return g, errors.New("there is no greeting")
}

// diagnose says why a server that ssh reached gave no greeting. Every oats answers the probe.
func (r *Registry) diagnose(ctx context.Context, t Target, failed *link) error {
	l, connected, err := r.start(ctx, t.SSHHost, t.command("version", "--json"))
	if err != nil {
		return err
	}
	defer connected()
	defer l.abort()
	defer context.AfterFunc(ctx, l.abort)()
	_ = l.in.Close()
	printed, _ := io.ReadAll(io.LimitReader(l, 1<<20)) // What came is all that there is to go by.
	for line := range bytes.Lines(printed) {
		var probe version.Probe
		if json.Unmarshal(line, &probe) == nil && probe.Name != "" {
			if err := new(Needs).check(t.SSHHost, probe); err != nil {
				return err
			}
		}
	}
	return events.Errorf(events.CodeRemoteEnvelope, "%s on %s did not answer as oats does: %s", t.Effective().OatsPath, t.SSHHost,
		cmp.Or(failed.stderr.String(), fmt.Sprintf("exit status %d", failed.status))).
		WithRemedy("install oats there; ssh reads no ~/.profile, so say where it is with --oats or --path of `oats server add --replace`")
}

// Call is a command line for the server's own oats.
type Call struct {
	Args []string `json:"args"`
	// Dir, if set, is where it runs.
	Dir string `json:"dir,omitempty"`
	// Stdin may be nil.
	Stdin          io.Reader `json:"-"`
	Stdout, Stderr io.Writer `json:"-"`
}

// Run has the server's oats run a command line, without a terminal, and returns
// its exit status. It is for what needs that machine's files or programs. There
// is no receipt, so it is never repeated. Cancelling ctx hangs up on it.
func (r *Registry) Run(ctx context.Context, t Target, needs *Needs, call Call) (status int, err error) {
	request, err := json.Marshal(call)
	if err != nil {
		return 0, err
	}
	l, _, err := r.greet(ctx, t, needs)
	if err != nil {
		return 0, err
	}
	defer l.abort()
	defer context.AfterFunc(ctx, l.abort)()
	l.stderr.passOn(call.Stderr)
	go func() {
		defer l.in.Close()
		if _, err := fmt.Fprintf(l, "%0*d%s", lengthDigits, len(request), request); err == nil && call.Stdin != nil {
			_, _ = io.Copy(l, call.Stdin) // It need not read all of it.
		}
	}()
	if _, err = io.Copy(call.Stdout, l); err != nil {
		l.abort()
	}
	switch broken := l.broken(); {
	case ctx.Err() != nil:
		return 0, events.Errorf(events.CodeInterrupted, "hung up on %s", t.SSHHost)
	case err == nil && broken:
		return 0, events.Errorf(events.CodeSSH, "the connection to %s was lost, so it is not known how the command ended", t.SSHHost).
			WithRemedy("look at what it did before you run it again")
	}
	return l.status, err
}
