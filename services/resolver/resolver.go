// Package resolver decides what the files of a workspace mean. It owns root
// discovery, souls, the config chain, capabilities and trust, and it reads
// them afresh for every request.
//
// It handles the commands init, create and trust, and the queries souls,
// trust-items, plan, diagnose and hook. It publishes oats.soul.created.
package resolver

import (
	"context"
	"slices"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/slug"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/kernel"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

type resolver struct {
	*service.Service
	assets *kernel.Assets
	trust  *trust.Store
}

// Register puts the resolver's handlers on s.
func Register(_ context.Context, s *service.Service) error {
	assets, err := kernel.New(s.Dir.Assets())
	r := &resolver{Service: s, assets: assets, trust: &trust.Store{File: s.Dir.Trust()}}
	service.Handle(s, events.Init, service.Handler[events.InitRequest, events.InitResult]{
		Run: r.initLevel, Recover: r.recoverInit, Key: func(req events.InitRequest) string { return req.Dir },
	})
	service.Handle(s, events.Create, service.Handler[events.CreateRequest, events.CreateResult]{
		Run: r.create, Recover: r.recoverCreate, Key: func(req events.CreateRequest) string { return slug.Of(req.Name) },
	})
	service.Handle(s, events.Trust, service.Handler[events.TrustRequest, events.TrustResult]{
		Run: r.approve, Key: func(events.TrustRequest) string { return s.Dir.Trust() },
	})
	service.Answer(s, events.ListSouls, r.listSouls)
	service.Answer(s, events.ListTrust, r.listTrust)
	service.Answer(s, events.PlanSpawn, r.plan)
	service.Answer(s, events.Diagnose, r.diagnose)
	service.Answer(s, events.ResolveHook, r.resolveHook)
	return err
}

// site is a place with its root found.
type site struct {
	dir string
	// root is empty when there is none.
	root string
}

func locate(ctx context.Context, place events.Place) (s site, err error) {
	if place.Dir, err = root.Dir(place.Dir); err != nil {
		return s, err
	}
	s.dir = place.Dir
	s.root, err = root.Find(ctx, place)
	return s, err
}

// teamRoots returns the site's team, if any, and its roots: the site's own first.
func (s site) teamRoots() (*events.Team, []string, error) {
	from, roots := s.dir, []string{}
	if s.root != "" {
		from, roots = layout.Workspace(s.root), []string{s.root}
	}
	chain, err := config.Load(from)
	team := chain.Team()
	if team == nil {
		return nil, roots, err
	}
	others, err := root.Team(team.Scope)
	return team, append(roots, slices.DeleteFunc(others, func(r string) bool { return r == s.root })...), err
}

func (r *resolver) listSouls(ctx context.Context, _ *service.Call, req events.RosterRequest) (events.SoulList, error) {
	s, err := locate(ctx, req.Place)
	if err != nil {
		return events.SoulList{}, err
	}
	var list events.SoulList
	roots := []string{s.root}
	if req.Team {
		if list.Team, roots, err = s.teamRoots(); err != nil {
			return list, err
		}
	}
	if s.root == "" && list.Team == nil {
		return list, root.NotFound(s.dir)
	}
	for _, dir := range roots {
		entry := events.RootSouls{Root: dir}
		for _, found := range soul.List(dir) {
			entry.Souls = append(entry.Souls, found.Soul)
		}
		list.Roots = append(list.Roots, entry)
	}
	return list, nil
}
