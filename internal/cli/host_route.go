package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// connectHost reaches the host that --host names, which may be this one.
func (a *app) connectHost(ctx context.Context) (*client.Client, error) {
	if err := events.CheckHostName(a.host); err != nil {
		return nil, err
	} else if at := slices.Index(a.Args, "--queue") + 1; a.queue > 0 && at > 0 && at < len(a.Args) {
		// Otherwise the time would pass for a task or a message.
		if _, other := time.ParseDuration(a.Args[at]); other == nil {
			return nil, events.Errorf(events.CodeBadArgs, "--queue takes its time after an equals sign").WithRemedy("write --queue=%s", a.Args[at])
		}
	}
	c, err := a.connectLocal()
	if err != nil {
		return nil, err
	}
	fleet, err := c.Hosts(ctx)
	if err != nil || fleet.Name == a.host {
		return c, err
	}
	return c.On(a.host).Queueing(a.queue), nil
}

// hostWorkspace is the directory on that host in which a command runs without
// an absolute --dir: the one that it joined with, or else its only one.
func (a *app) hostWorkspace() (string, error) {
	c, err := a.connect()
	if err != nil {
		return "", err
	}
	fleet, err := c.Hosts(a.life)
	for _, host := range fleet.Hosts {
		if host.Name == a.host && host.Workspace != "" {
			return host.Workspace, nil
		}
	}
	overview, askErr := client.Ask(a.life, c, events.Overview, events.None{})
	switch err = errors.Join(err, askErr); {
	case err == nil && len(overview.Roots) == 1:
		return layout.Workspace(overview.Roots[0].Root), nil
	case err == nil || a.queue > 0 && errors.Is(err, events.CodeHostOffline):
		err = events.Errorf(events.CodeBadArgs, "it is not known in which directory on %s this is to run", a.host).
			WithRemedy("give --dir, or name one there with `oats host join --workspace DIR`; `oats status --all` lists those in use")
	}
	return "", err
}

// reportQueued makes it no failure that a command waits for its host.
func (a *app) reportQueued(err error) error {
	var queued events.Queued
	if !errors.Is(err, events.CodeQueued) || json.Unmarshal(events.Classify(err, "").Details, &queued) != nil {
		return err
	} else if a.json {
		return a.envelope(map[string]any{"queued": queued})
	}
	where := "at the hub"
	if !queued.AtHub {
		where = "on this machine until the hub takes it"
	}
	state := "is offline, so nothing has run yet"
	if queued.MayHaveRun {
		state = "went offline before it answered, so this may have run; it will not run twice"
	}
	a.out.line("%s %s. The %s waits %s, and expires at %s.", queued.Host, state, queued.Command, where, queued.ExpiresAt.Local().Format(time.DateTime))
	a.out.facts("outcome", a.hint("receipts", queued.ID))
	return nil
}
