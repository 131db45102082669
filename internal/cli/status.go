package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/charmbracelet/x/ansi"
	quickjson "github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (a *app) statusCommand() *cobra.Command {
	var req events.RosterRequest
	var watch, all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the souls and their instances",
		Example: `  oats status
  oats status --team --watch
  oats status --all
  oats status --json | jq '.agents[].instances[] | select(.running) | .instance'`,
		Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := cmp.Or(exclusive(cmd, "all", "team"), exclusive(cmd, "all", "dir"), exclusive(cmd, "all", "server")); err != nil {
				return err
			} else if all {
				return untilInterrupted(cmd.Context(), a.statusOfHosts(cmd.Context(), watch))
			}
			req.Brief = !a.json
			if req.Place, err = a.place(); err != nil {
				return err
			}
			c, err := a.connect()
			if err != nil {
				return err
			} else if watch {
				return untilInterrupted(cmd.Context(), a.watchStatus(cmd.Context(), c, req))
			}
			raw, err := client.AskRaw(cmd.Context(), c, events.Roster, req)
			if err != nil {
				return err
			}
			return a.showStatus(raw, "")
		},
	}
	cmd.Flags().BoolVar(&req.Team, "team", false, "show every root of the team")
	cmd.Flags().BoolVar(&all, "all", false, "show every instance of this machine, the hub's hosts and the servers")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show it again whenever it changes")
	return cmd
}

// showStatus writes once, after prefix, so that a terminal does not flicker.
func (a *app) showStatus(raw json.RawMessage, prefix string) error {
	if a.json && a.server != "" {
		return a.serverStatus(raw)
	} else if a.json {
		_, err := a.Stdout.Write(append(raw, '\n'))
		return err
	}
	var roster events.RosterResult
	if err := quickjson.Unmarshal(raw, &roster); err != nil {
		return err
	}
	frame, p := bytes.NewBufferString(prefix), a.out
	p.w = frame
	printRoster(p, roster)
	_, err := frame.WriteTo(a.Stdout)
	return err
}

// watchStatus asks again on each event. A terminal is redrawn, every second for
// the ages' sake; a pipe gets only what differs.
func (a *app) watchStatus(ctx context.Context, c *client.Client, req events.RosterRequest) error {
	changes, err := c.Changes(ctx)
	if err != nil {
		return err
	}
	var shown json.RawMessage
	var prefix string
	var tick <-chan time.Time
	if a.out.terminal && !a.json {
		prefix, tick = ansi.CursorHomePosition+ansi.EraseScreenBelow, time.Tick(time.Second)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			if shown != nil {
				err = a.showStatus(shown, prefix)
			}
		case <-changes:
			var raw json.RawMessage
			if raw, err = client.AskRaw(ctx, c, events.Roster, req); err == nil && !bytes.Equal(raw, shown) {
				shown, err = raw, a.showStatus(raw, prefix)
			}
			if prefix == "" && !a.json {
				prefix = "\n"
			}
		}
	}
	return err
}
