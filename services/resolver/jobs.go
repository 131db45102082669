package resolver

import (
	"context"
	"slices"

	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
)

// registerJobs adds the calls with which the scheduler finds its files and their approvals.
func (r *resolver) registerJobs() {
	service.Answer(r.Service, events.FindJobScope, func(ctx context.Context, _ *service.Call, place events.Place) (events.JobScope, error) {
		s, err := locate(ctx, place)
		if err != nil {
			return events.JobScope{}, err
		}
		scope, err := s.jobScope(ctx)
		return events.JobScope{Scope: scope, Root: s.root}, err
	})
	service.Answer(r.Service, events.JobVocabulary, r.vocabulary)
	service.Answer(r.Service, events.JobApprovals, func(_ context.Context, _ *service.Call, scope string) (map[string]string, error) {
		approvals, err := r.trust.Load()
		digests := map[string]string{}
		for id, approval := range approvals[scope] {
			digests[id] = approval.Digest
		}
		return digests, err
	})
	service.Answer(r.Service, events.ApproveJob, func(_ context.Context, _ *service.Call, item events.TrustItem) (events.None, error) {
		return events.None{}, r.trust.Set([]events.TrustItem{item}, item.Approved)
	})
}

// vocabulary looks at the place and at the repository of each soul of its team, since each may have capabilities of its own.
func (r *resolver) vocabulary(ctx context.Context, _ *service.Call, place events.Place) (events.Vocabulary, error) {
	known := events.Vocabulary{Types: events.KernelTypes()}
	s, err := r.locate(ctx, place)
	if err != nil {
		return known, err
	}
	here, err := root.Primary(ctx, s.dir)
	contexts := []string{here}
	_, roots, _ := s.teamRoots() // A broken config has kept the scheduler from asking.
	for _, dir := range roots {
		for _, one := range soul.List(dir) {
			known.Souls, contexts = append(known.Souls, one.Name), append(contexts, s.contextOf(ctx, one))
		}
	}
	for _, one := range s.capabilityAgents() {
		known.Souls = append(known.Souls, one.Name)
	}
	for _, context := range slices.Compact(slices.Sorted(slices.Values(contexts))) {
		chain, _ := config.Load(context) // A config that is broken leaves the bundled capabilities.
		catalog := r.digests.Discover(chain)
		for _, id := range capability.Names(catalog.ByID) {
			if catalog.ByID[id].Emits == nil {
				known.Open = append(known.Open, id)
			}
			for _, name := range catalog.ByID[id].Emits {
				known.Types = append(known.Types, id+"."+name)
			}
		}
	}
	return known, err
}

// jobScope is the team's scope, else the outermost level, else the workspace.
func (s site) jobScope(ctx context.Context) (string, error) {
	from, err := root.Primary(ctx, s.dir)
	if err != nil {
		return "", err
	} else if s.root != "" {
		from = layout.Workspace(s.root)
	}
	switch chain, err := config.Load(from); {
	case err != nil:
		return "", err
	case chain.Team() != nil:
		return chain.Team().Scope, nil
	case len(chain) > 0:
		return chain[len(chain)-1].Dir, nil
	case s.root == "":
		return "", root.NotFound(s.dir)
	}
	return from, nil
}

// lookAtJobs adds an item for each schedule and trigger.
func (sv *survey) lookAtJobs(ctx context.Context) {
	scope, err := sv.jobScope(ctx)
	if err != nil {
		return // Outside a workspace there are none, and a broken config has been reported.
	}
	entries, err := jobfile.Read(scope)
	sv.note(err)
	for _, entry := range entries {
		if sv.note(entry.Err); entry.Err == nil {
			sv.items = append(sv.items, sv.here.approvals.Judge(entry.TrustItem(scope), sv.dir))
		}
	}
}

// syncJobs tells the scheduler of the jobs among the items whose approval has changed.
func (r *resolver) syncJobs(ctx context.Context, call *service.Call, changed []events.TrustItem) error {
	var sync events.JobSync
	for _, item := range changed {
		if jobfile.IsItem(item.ID) {
			sync.Scope, sync.Items = item.Scope, append(sync.Items, item.ID)
		}
	}
	if sync.Scope == "" {
		return nil
	}
	sync.Path = call.CallerEnv(ctx).Get("PATH")
	return r.Client.Send(ctx, events.Route(events.SyncJobs), sync, client.CausedBy(call.ID))
}
