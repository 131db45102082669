package resolver

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/assets"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/kernel"
	"oats.example/oats/services/resolver/trust"
)

// openAssets also removes the folders of other releases that no instance uses, nor any command that a crash cut off.
func openAssets(s *service.Service, bundles []capability.Bundle) (*kernel.Assets, *capability.Shelf, error) {
	own, err := kernel.New(s.Dir.Assets())
	shelf, shelfErr := capability.NewShelf(s.Dir.Assets(), bundles)
	if err := errors.Join(err, shelfErr); err != nil {
		return nil, nil, err
	}
	// A spawn's record is stored before its journal goes, so in this order neither is missed.
	if err := assets.Prune(s.Dir.Assets(), append(shelf.Folders(), own.Folder), s.Dir.Journal(events.Lifecycle), s.Dir.Records()); err != nil {
		s.Log.Warn("cannot remove the assets of other releases", zap.Error(err))
	}
	return own, shelf, nil
}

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
