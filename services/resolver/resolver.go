// Package resolver decides what the files of a workspace mean. It owns root
// discovery, souls, the config chain, capabilities, packages and trust, and it
// reads them afresh for every request.
//
// It handles the commands init, create, trust, install, reconcile, update,
// remove, use, soul-set, type-add, eject and emit. It answers the queries
// souls, trust-items, packages, types and inspect, and tells the other
// services how to spawn and what they may run. It publishes oats.soul.created,
// and the events of capabilities.
package resolver

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/slug"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/kernel"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

type resolver struct {
	*service.Service
	assets  *kernel.Assets
	trust   *trust.Store
	digests *capability.Digests
	// editing is held while the changes of an [edit] are made.
	editing sync.Mutex
}

// Register puts the resolver's handlers on s. The bundles are found in every workspace.
func Register(_ context.Context, s *service.Service, bundles ...capability.Bundle) error {
	assets, shelf, err := openAssets(s, bundles)
	r := &resolver{Service: s, assets: assets, trust: &trust.Store{File: s.Dir.Trust()}, digests: &capability.Digests{Shelf: shelf}}
	r.registerEdits()
	service.Handle(s, events.Emit, service.Handler[events.EmitRequest, events.EmitResult]{Run: r.emit})
	service.Handle(s, events.Create, service.Handler[events.CreateRequest, events.CreateResult]{
		Run: r.create, Recover: r.recoverCreate, Key: func(req events.CreateRequest) string { return slug.Of(req.Name) },
	})
	service.Handle(s, events.Trust, service.Handler[events.TrustRequest, events.TrustResult]{
		Run: r.approve, Key: func(events.TrustRequest) string { return s.Dir.Trust() },
	})
	service.Answer(s, events.ListSouls, r.listSouls)
	service.Answer(s, events.ListTrust, r.listTrust)
	service.Answer(s, events.PlanSpawn, r.plan)
	service.Answer(s, events.Diagnose, r.doctor)
	service.Answer(s, events.ResolveRuntimes, r.resolveRuntimes)
	service.Answer(s, events.ResolveHook, r.resolveHook)
	r.registerJobs()
	service.Answer(s, events.ListPackages, r.listPackages)
	service.Answer(s, events.ListTypes, r.listTypes)
	service.Answer(s, events.Inspect, r.inspect)
	service.Answer(s, events.ResolveCommand, r.resolveCommand)
	service.Answer(s, events.DescribeCommand, r.describeCommand)
	service.Answer(s, events.ResolveOperation, r.resolveOperation)
	service.Answer(s, events.BoundTypes, r.boundTypes)
	service.Answer(s, events.FindBindings, r.findBindings)
	return err
}

// registerEdits orders the commands by the file that they change, so that a slow fetch holds up no edit of a config.
func (r *resolver) registerEdits() {
	in := func(dir, file string) string { return filepath.Join(files.Canonical(dir), file) }
	handleEdit(r, events.Init, func(req events.InitRequest) string { return in(req.Dir, layout.Config) }, (*edit).initLevel)
	handleEdit(r, events.Use, func(req events.UseRequest) string { return in(req.Dir, layout.Config) }, (*edit).use)
	handleEdit(r, events.AddType, func(req events.AddTypeRequest) string { return in(req.Dir, layout.Config) }, (*edit).addType)
	handleEdit(r, events.Eject, func(req events.EjectRequest) string { return in(req.Dir, layout.Config) }, (*edit).eject)
	handleEdit(r, events.SetSoul, func(req events.SetSoulRequest) string { return slug.Of(req.Soul) }, (*edit).setSoul)
	handleEdit(r, events.Install, func(req events.InstallRequest) string { return in(req.Dir, layout.Lock) }, (*edit).install)
	handleEdit(r, events.Reconcile, func(req events.ReconcileRequest) string { return in(req.Dir, layout.Lock) }, (*edit).restore)
	handleEdit(r, events.Update, func(req events.UpdateRequest) string { return in(req.Dir, layout.Lock) }, (*edit).update)
	handleEdit(r, events.Remove, func(req events.RemoveRequest) string { return in(req.Dir, layout.Lock) }, (*edit).remove)
}

// site is a place with its root found.
type site struct {
	dir string
	// root is empty when there is none.
	root string
	// digests may be nil.
	digests *capability.Digests
}

func (r *resolver) locate(ctx context.Context, place events.Place) (site, error) {
	s, err := locate(ctx, place)
	s.digests = r.digests
	return s, err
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
	s, err := r.locate(ctx, req.Place)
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
			entry.Souls = append(entry.Souls, s.adopt(found).Soul)
		}
		list.Roots = append(list.Roots, entry)
	}
	return list, nil
}
