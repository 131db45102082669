package resolver

import (
	"context"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/trust"
)

func (r *resolver) listTrust(ctx context.Context, _ *service.Call, place events.Place) ([]events.TrustItem, error) {
	sv, err := r.survey(ctx, place)
	if err != nil {
		return nil, err
	}
	return sv.items, nil
}

func (r *resolver) approve(ctx context.Context, call *service.Call, req events.TrustRequest) (events.TrustResult, error) {
	result := events.TrustResult{Approved: []events.TrustItem{}, Skipped: []events.TrustItem{}, File: r.trust.File}
	if req.All == (len(req.IDs) > 0) {
		return result, events.Errorf(events.CodeBadArgs, "name the items, or give --all").WithRemedy("`oats trust` lists them")
	}
	items, err := r.listTrust(ctx, call, req.Place)
	if err != nil {
		return result, err
	}
	var known []string
	changed := []events.TrustItem{}
	for _, item := range items {
		known = append(known, item.ID)
		switch {
		case !req.All && !slices.Contains(req.IDs, item.ID):
		case req.Revoke && (item.Approved || item.Changed), !req.Revoke && !item.Approved:
			item.Approved, item.Changed = !req.Revoke, false
			changed = append(changed, item)
		default:
			result.Skipped = append(result.Skipped, item)
		}
	}
	for _, id := range req.IDs {
		if len(known) == 0 {
			return result, events.Errorf(events.CodeUnknownItem, "nothing here needs approval").WithRemedy("run it in the workspace that declares %q", id)
		} else if !slices.Contains(known, id) {
			return result, events.Errorf(events.CodeUnknownItem, "nothing named %q needs approval here", id).WithRemedy("%s", suggest.OneOf(id, known))
		}
	}
	if req.Revoke {
		result.Revoked = changed
	} else {
		result.Approved = changed
	}
	return result, r.trust.Set(changed, !req.Revoke)
}

// resolveHook is asked just before each hook runs, so that code which has
// changed since the spawn does not run on the old approval.
func (r *resolver) resolveHook(_ context.Context, _ *service.Call, ref events.HookRef) (events.HookProgram, error) {
	manifest, err := capability.Read(ref.Dir)
	if err != nil {
		return events.HookProgram{}, err
	}
	item, err := trust.Capability(capability.Found{Manifest: manifest, Level: ref.Store})
	if err != nil {
		return events.HookProgram{}, err
	}
	approvals, err := r.trust.Load()
	if err != nil {
		return events.HookProgram{}, err
	}
	program, err := manifest.Program(ref.Event)
	if item = approvals.Judge(item, ref.Store); err == nil && program.File != "" && !item.Approved {
		return events.HookProgram{}, trust.Refusal(item)
	}
	return program, err
}
