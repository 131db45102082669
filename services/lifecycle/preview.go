package lifecycle

import (
	"context"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// previewSpawn makes a spawn's checks and shows what would follow. It creates nothing.
func (l *lifecycle) previewSpawn(ctx context.Context, call *service.Call, req events.SpawnRequest) (events.SpawnPreview, error) {
	s := l.newSpawn(call, req)
	s.pullEnv(ctx)
	if err := s.check(ctx, false); err != nil {
		return events.SpawnPreview{}, spawnError(err)
	}
	for s.Rec = range s.candidates() {
		if _, known := l.registry.get(s.Rec.Home); !known && !files.Exists(s.Rec.Home) {
			break
		}
	}
	preview := events.SpawnPreview{
		DryRun: true, SpawnResult: s.result(), Base: s.Rec.Base, CreatesSoul: s.plan.Create != nil, Instructions: s.plan.Instructions,
		Composed: s.plan.Text, Skills: s.plan.Skills, Capabilities: s.plan.Capabilities, Setup: s.plan.Setup,
		Hooks: []events.PlannedHook{}, Unapproved: s.plan.Unapproved,
	}
	for _, hook := range s.Rec.hooks(events.HookSpawn) {
		preview.Hooks = append(preview.Hooks, events.PlannedHook{
			Capability: hook.ID, Command: hook.Hooks[events.HookSpawn], Required: slices.Contains(hook.RequiredHooks, events.HookSpawn),
		})
	}
	var err error
	preview.Launch, err = client.Ask(ctx, l.Client, events.PrepareLaunch, s.launchSpec(s.Rec))
	return preview, err
}
