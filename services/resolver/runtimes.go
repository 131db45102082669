package resolver

import (
	"context"
	"errors"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
)

// resolveRuntimes gives those of a place, or the one that is named, as a spawn there would get them.
func (r *resolver) resolveRuntimes(ctx context.Context, _ *service.Call, ref events.HarnessRef) (all []events.ResolvedRuntime, err error) {
	dir := "/"
	if ref.Dir != "" {
		if dir, err = root.Dir(ref.Dir); err != nil {
			return nil, err
		} else if dir, err = root.Primary(ctx, dir); err != nil {
			return nil, err
		}
	}
	sc, err := r.openScope(dir, ref.Dir)
	if err != nil {
		return nil, err
	}
	names := sc.chain.RuntimeNames()
	if ref.Runtime != "" {
		names = []string{ref.Runtime}
	}
	for _, name := range names {
		p := events.Plan{InheritEnv: sc.inheritEnv()}
		if p.Runtime, err = sc.runtime(name); errors.Is(err, events.CodeBadArgs) {
			return nil, err
		} else if p.Runtime.Name = name; err == nil {
			err = sc.launchOptions(&p, soul.Soul{}, events.SpawnRequest{})
		}
		all = append(all, events.ResolvedRuntime{Runtime: p.Runtime, InheritEnv: p.InheritEnv, Options: p.Options, Problem: events.Classify(err, events.CodeConfigBroken)})
	}
	return all, nil
}
