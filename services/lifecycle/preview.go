package lifecycle

import (
	"context"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/unsaved"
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

// previewRetire makes a retire's checks and looks for unsaved work, while the agent goes on.
func (l *lifecycle) previewRetire(ctx context.Context, call *service.Call, req events.RetireRequest) (events.RetirePreview, error) {
	rec, err := l.find(ctx, req.Target)
	if err == nil {
		err = l.checkRetirable(ctx, rec, req)
	}
	if err != nil {
		return events.RetirePreview{}, err
	}
	r := l.newRetire(call, req)
	r.Rec = rec
	r.pullEnv(ctx)
	subject := r.subject()
	preview := events.RetirePreview{
		DryRun: true, Instance: rec.name(), Agent: rec.Agent, Home: rec.Home, Hooks: append([]string{}, rec.Owed...), Cascade: []string{},
		Classes:    append([]string{}, unsaved.Find(ctx, r.git, subject).Classes...),
		RemovesDir: !req.KeepDir, RemovesWorktree: rec.ownsTree(), DeletesBranch: subject.DeleteBranch != "",
	}
	if slices.Reverse(preview.Hooks); rec.ownsTree() {
		preview.Branch = rec.Branch
	}
	for _, attached := range l.attachedTo(ctx, rec) {
		preview.Cascade = append(preview.Cascade, attached.name())
	}
	session, err := r.sessionState(ctx)
	preview.StopsSession = session.Running
	return preview, err
}
