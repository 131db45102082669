package scheduler

import (
	"context"
	"maps"
	"runtime"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
	"oats.example/oats/services/scheduler/unit"
)

const maxPlaces = 1000

func (sc *scheduler) unit(ctx context.Context, call *service.Call) unit.Unit {
	env, _ := call.Env(ctx, "") // Only its basics are needed.
	return unit.For(runtime.GOOS, sc.Program, sc.Dir, env.Anonymous())
}

func (sc *scheduler) saveSettings(next settings) error {
	err := saveState(sc.statePath(settingsFile), next)
	if err == nil {
		sc.settings = next
	}
	return err
}

func (sc *scheduler) setUpHost(ctx context.Context, call *service.Call, req events.HostRequest) (res events.HostResult, err error) {
	switch {
	case isSet(req.Install):
		err = sc.unit(ctx, call).Install(ctx)
	case req.Install != nil:
		err = sc.unit(ctx, call).Uninstall(ctx)
	case req.MaxConcurrent < 1 || req.MaxConcurrent > maxPlaces:
		err = events.Errorf(events.CodeBadArgs, "the limit cannot be %d", req.MaxConcurrent).WithRemedy("give 1 to %d runs at a time", maxPlaces)
	default:
		err = sc.locked(func() error {
			next := sc.settings
			next.MaxConcurrent = req.MaxConcurrent
			return sc.saveSettings(next)
		})
	}
	return events.HostResult{Scheduler: sc.status(ctx, call, req.Place)}, err
}

func (sc *scheduler) hostStatus(ctx context.Context, call *service.Call, place events.Place) (events.HostResult, error) {
	return events.HostResult{Scheduler: sc.status(ctx, call, place)}, nil
}

func (sc *scheduler) status(ctx context.Context, call *service.Call, place events.Place) events.SchedulerStatus {
	u := sc.unit(ctx, call)
	here, _ := client.Ask(ctx, sc.Client, events.FindJobScope, place) // The host has a status outside a workspace too.
	status := events.SchedulerStatus{
		Installed: u.Installed(), Active: u.Active(ctx), Workspace: here.Scope, TickIntervalSec: int(ledger.Grace.Seconds()), Workspaces: []string{},
	}
	if status.Installed {
		status.Unit = u.File
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for _, dir := range slices.Sorted(maps.Keys(sc.scopes)) {
		if len(sc.scopes[dir].SetUp) > 0 {
			status.Workspaces = append(status.Workspaces, dir)
		}
	}
	status.Registered, status.LastTick = slices.Contains(status.Workspaces, here.Scope), sc.lastTick
	status.MaxConcurrent, status.Live = sc.settings.places(), sc.live()
	return status
}
