package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (a *app) serverCommands() []*cobra.Command { return nil }

func (a *app) connectServer(context.Context) (*client.Client, error) {
	_, err := a.serverWorkspace()
	return nil, err
}

func (a *app) serverWorkspace() (string, error) {
	return "", events.Errorf(events.CodeBadArgs, "there is no server %q", a.server).WithRemedy("leave out --server")
}
