package resolver

import (
	"context"
	"slices"

	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/trust"
)

func (r *resolver) listTrust(ctx context.Context, _ *service.Call, place events.Place) ([]events.TrustItem, error) {
	sv, err := r.surveyWithConsents(ctx, place, nil)
	if err != nil {
		return nil, err
	}
	return sv.items, nil
}

// surveyWithConsents adds the items of `oats trust --harness`, which hold for a workspace.
func (r *resolver) surveyWithConsents(ctx context.Context, place events.Place, ids []string) (*survey, error) {
	sv, err := r.survey(ctx, place)
	if err != nil {
		return nil, err
	}
	approvals, err := r.trust.Load()
	if err != nil {
		return nil, err
	}
	workspace := sv.here.context
	if sv.root != "" {
		workspace = layout.Workspace(sv.root)
	} else if tree, found := git.Find(workspace); found {
		workspace = tree.Top
	}
	consents, err := approvals.Consents(workspace, ids)
	sv.items = append(sv.items, consents...)
	return sv, err
}

func (r *resolver) approve(ctx context.Context, call *service.Call, req events.TrustRequest) (events.TrustResult, error) {
	result := events.TrustResult{Approved: []events.TrustItem{}, Skipped: []events.TrustItem{}, File: r.trust.File}
	if req.All == (len(req.IDs) > 0) {
		return result, events.Errorf(events.CodeBadArgs, "name the items, or give --all").WithRemedy("`oats trust` lists them")
	}
	sv, err := r.surveyWithConsents(ctx, req.Place, req.IDs)
	if err == nil && req.AllCapabilities {
		req.IDs, err = capabilitiesOf(req.Dir, req.IDs)
	}
	for i := 0; i < len(req.IDs) && err == nil; i++ {
		err = sv.describeNamed(req.IDs[i], &result)
	}
	if err != nil {
		return result, err
	}
	chosen := slices.DeleteFunc(sv.items, func(item events.TrustItem) bool {
		return !req.All && !slices.Contains(req.IDs, item.ID) || req.Digest != "" && item.Digest != req.Digest
	})
	if req.Digest != "" && len(chosen) == 0 {
		return result, events.Errorf(events.CodeUnknownItem, "the item has changed since it was shown, so it was left as it is").WithRemedy("look at it again")
	}
	changed := []events.TrustItem{}
	for _, item := range chosen {
		switch {
		case req.Revoke && (item.Approved || item.Changed), !req.Revoke && !item.Approved:
			item.Approved, item.Changed = !req.Revoke, false
			changed = append(changed, item)
		default:
			result.Skipped = append(result.Skipped, item)
		}
	}
	if req.Revoke {
		result.Revoked = changed
	} else {
		result.Approved = changed
	}
	return result, r.setApprovals(ctx, call, changed, !req.Revoke)
}

// setApprovals also tells the services that act on an approval by themselves.
func (r *resolver) setApprovals(ctx context.Context, call *service.Call, changed []events.TrustItem, approved bool) error {
	path, binds := "", slices.ContainsFunc(changed, func(item events.TrustItem) bool { return len(item.On) > 0 })
	if binds {
		path = lazyEnv(ctx, call)().Get("PATH")
	}
	if err := r.trust.SetFor(changed, approved, path); err != nil {
		return err
	} else if binds {
		_, _ = client.Ask(ctx, r.Client, events.WatchBindings, events.None{}) // A service that is down asks when it starts.
	}
	return r.syncJobs(ctx, call, changed)
}

func capabilitiesOf(dir string, packageIDs []string) (ids []string, err error) {
	for _, id := range packageIDs {
		l, err := holder(dir, id)
		if err != nil {
			return nil, err
		}
		ids = append(ids, providedBy(l, id)...)
	}
	return ids, nil
}

// describeNamed refuses an id that cannot be approved, and adds what there is to say of a capability.
func (sv *survey) describeNamed(id string, result *events.TrustResult) error {
	var known []string
	for _, item := range sv.items {
		known = append(known, item.ID)
	}
	found, err := sv.here.catalog.Get(id, "the command")
	if err == nil {
		_, err = found.Verify()
	}
	pin, _ := sv.here.catalog.Pin(id)
	switch {
	case err == nil:
	case slices.Contains(known, id):
		return nil
	case found.Manifest != nil || pin != nil || slices.ContainsFunc(sv.here.catalog.Broken, func(b capability.Broken) bool { return b.ID == id }):
		return err
	case len(known) == 0:
		return events.Errorf(events.CodeUnknownItem, "nothing here needs approval").WithRemedy("run it in the workspace that declares %q", id)
	default:
		failure := events.Errorf(events.CodeUnknownItem, "nothing named %q needs approval here", id).WithRemedy("%s", suggest.OneOf(id, known))
		if _, err := holder(sv.dir, id); err == nil {
			return failure.WithRemedy("that is a package; add --all-capabilities")
		}
		return failure
	}
	item, err := trust.Capability(found)
	if !found.Executable() {
		item.Approved, item.Grants = true, "runs nothing"
		result.Skipped = append(result.Skipped, item)
	}
	if result.Level = found.Level; result.ApprovedIntegrity == nil {
		result.ApprovedIntegrity, result.ExecutableSurface = map[string]string{}, map[string]events.Surface{}
	}
	if result.ApprovedIntegrity[id], result.ExecutableSurface[id] = item.Digest, found.Surface(); found.Pin != nil {
		result.Package = found.Pin.Package
	}
	return err
}

// resolveHook is asked just before each hook runs, so that code which has
// changed since the spawn does not run on the old approval.
func (r *resolver) resolveHook(_ context.Context, _ *service.Call, ref events.HookRef) (events.HookProgram, error) {
	found, err := r.findHooked(ref)
	if err != nil {
		return events.HookProgram{}, err
	}
	program, err := found.Program(ref.Event)
	if err != nil || program.File == "" {
		return program, err
	}
	item, err := trust.Capability(found)
	if err != nil {
		return events.HookProgram{}, err
	}
	approvals, err := r.trust.Load()
	if err != nil {
		return events.HookProgram{}, err
	}
	for _, item := range append(ref.Also, item) {
		if item = approvals.Judge(item, found.Level); !item.Approved {
			return events.HookProgram{}, trust.Refusal(item)
		}
	}
	return program, nil
}

func (r *resolver) findHooked(ref events.HookRef) (capability.Found, error) {
	if ref.Dir != "" {
		return r.digests.Open(ref.Dir, ref.Store, capability.Owned)
	}
	dir, err := root.Dir(ref.Context)
	if err != nil {
		return capability.Found{}, err
	}
	s, err := r.openScope(dir, dir)
	if err != nil {
		return capability.Found{}, err
	}
	return s.catalog.Get(ref.ID, "the instance")
}
