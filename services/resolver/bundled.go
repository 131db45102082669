package resolver

import (
	"context"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/trust"
)

// armBundled starts the event bindings of the bundled capabilities that a spawn
// uses, as an approval does for any other. Until then no event is read for them.
func (r *resolver) armBundled(ctx context.Context, call *service.Call, sc *scope, used []events.Capability) error {
	var items []events.TrustItem
	for _, c := range used {
		if found := sc.catalog.ByID[c.ID]; found.Kind == capability.Bundled && len(found.On) > 0 {
			item, err := trust.Capability(found)
			if err != nil {
				return err
			} else if !sc.approvals.Holds(item.Scope, item.ID, item.Digest) {
				items = append(items, item)
			}
		}
	}
	return r.setApprovals(ctx, call, items, true)
}
