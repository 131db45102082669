package cli

import (
	"context"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// connectHost reaches the host that --host names.
func (a *app) connectHost(context.Context) (*client.Client, error) { return nil, a.noHub() }

// hostWorkspace is the directory on that host in which a command runs without an absolute --dir.
func (a *app) hostWorkspace() (string, error) { return "", a.noHub() }

func (a *app) noHub() error {
	return events.Errorf(events.CodeBadArgs, "there is no host %q, since this machine has joined no hub", a.host).WithRemedy("leave out --host")
}
