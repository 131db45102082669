package omp

import (
	"context"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

// Plugins lists those that are installed for the user, by name.
func (c CLI) Plugins(ctx context.Context) (events.PluginList, error) {
	var listed struct {
		NPM []struct {
			Name, Version, Path string
			Enabled             bool
			Manifest            struct{ Description string }
		}
		Marketplace []struct {
			ID      string
			Entries []struct {
				Version, InstallPath string
				Enabled              *bool
			}
		}
	}
	err := c.read(ctx, &listed, "plugin", "list", "--json")
	all := []events.HarnessPlugin{}
	for _, p := range listed.NPM {
		all = append(all, events.HarnessPlugin{Name: p.Name, Version: p.Version, Description: p.Manifest.Description, Enabled: p.Enabled, Source: "package", Path: p.Path})
	}
	for _, p := range listed.Marketplace {
		for _, e := range p.Entries {
			all = append(all, events.HarnessPlugin{Name: p.ID, Version: e.Version, Enabled: e.Enabled == nil || *e.Enabled, Source: "marketplace", Path: e.InstallPath})
		}
	}
	slices.SortStableFunc(all, func(a, b events.HarnessPlugin) int { return strings.Compare(a.Name, b.Name) })
	return events.PluginList{Plugins: all}, err
}

// ChangePlugin does one of [events.PluginActions].
func (c CLI) ChangePlugin(ctx context.Context, action, plugin string) error {
	cmd := c.Command("plugin", action, "--json", "--", plugin)
	cmd.Timeout = 4 * time.Minute // An install downloads.
	if _, err := proc.Run(ctx, cmd); err != nil {
		return events.Errorf(events.CodeHarnessFailed, "omp did not %s %s: %v", action, plugin, err).WithRemedy("`oats harness plugins omp` lists those that it has")
	}
	return nil
}
