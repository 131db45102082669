package resolver

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/lock"
	"oats.example/oats/services/resolver/packages"
	"oats.example/oats/services/resolver/root"
)

// holder returns the nearest lock that has a package.
func holder(dir, id string) (*lock.Lock, error) {
	dir, err := root.Dir(dir)
	if err != nil {
		return nil, err
	}
	locks, err := lock.Upward(dir)
	if err != nil {
		return nil, err
	}
	var known []string
	failure := events.Errorf(events.CodeNotInstalled, "no lock at or above %s has a package %q", dir, id).WithRemedy("`oats list` shows what is installed")
	for _, l := range locks {
		if _, locked := lockedRow(l, id); locked {
			return l, nil
		} else if pin := l.Pin(id); pin != nil {
			return nil, failure.WithRemedy("that is a capability of the package %s", pin.Package)
		}
		known = slices.Concat(known, capability.Names(l.Packages), capability.Names(l.Legacy))
	}
	if len(known) > 0 {
		return nil, failure.WithRemedy("%s", suggest.OneOf(id, known))
	}
	return nil, failure
}

func (e *edit) installerOf(ctx context.Context, dir, id string) (*installer, error) {
	l, err := holder(dir, id)
	if err != nil {
		return nil, err
	}
	return e.installer(ctx, l.Level)
}

func (e *edit) update(ctx context.Context, req events.UpdateRequest) (events.UpdateResult, error) {
	in, err := e.installerOf(ctx, req.Dir, req.Package)
	if err != nil {
		return events.UpdateResult{}, err
	}
	result := events.UpdateResult{Package: req.Package, Level: in.lock.Level, InvalidatedApprovals: []string{}, RemovedCapabilities: []string{}}
	result.Before, _ = lockedRow(in.lock, req.Package)
	source, err := packages.Locked(result.Before, in.lock.Level)
	if err != nil {
		return result, err
	} else if req.To != "" && (source.Dir != "" || !packages.ValidRef(req.To)) {
		return result, events.Errorf(events.CodeInvalidSource, "%s cannot be moved to %q", result.Before.Source, req.To).WithRemedy("--to takes a tag, branch or commit of a package from git")
	} else if req.To != "" {
		source.Ref = req.To
	}
	pins := map[string]*lock.Pin{}
	for _, id := range in.lock.IDs() {
		pins[id] = in.lock.Pin(id)
	}
	in.moving = req.Package
	p, err := in.add(ctx, source)
	if err != nil {
		return result, err
	} else if p.ID != req.Package {
		return result, events.Errorf(events.CodeDuplicatePackage, "%s now holds %s, not %s", p.Row.Source, p.ID, req.Package).WithRemedy("remove the one, then install the other")
	}
	approvals, err := e.trust.Load()
	if err != nil {
		return result, err
	}
	for _, id := range slices.Sorted(maps.Keys(pins)) {
		now := in.lock.Pin(id)
		if now == nil {
			result.RemovedCapabilities = append(result.RemovedCapabilities, id)
		} else if now.Integrity != pins[id].Integrity && approvals.Holds(in.lock.Level, id, pins[id].Integrity) {
			result.InvalidatedApprovals = append(result.InvalidatedApprovals, id)
		}
		result.Changed = result.Changed || !reflect.DeepEqual(now, pins[id])
	}
	result.After, result.InstallResult = p.Row, in.result
	return result, in.writeLock()
}

func (e *edit) remove(ctx context.Context, req events.RemoveRequest) (events.RemoveResult, error) {
	in, err := e.installerOf(ctx, req.Dir, req.Package)
	if err != nil {
		return events.RemoveResult{}, err
	}
	result := events.RemoveResult{Package: req.Package, Level: in.lock.Level, Capabilities: providedBy(in.lock, req.Package), LockFile: in.lock.File()}
	for _, id := range capability.Names(in.lock.Packages) {
		if slices.Contains(in.lock.Packages[id].Dependencies, req.Package) {
			return result, events.Errorf(events.CodeRemoveBlocked, "%s depends on %s", id, req.Package).WithRemedy("remove %s first", id)
		}
	}
	for _, id := range result.Capabilities {
		if present, health, _ := e.digests.InStore(in.lock, id); mayHoldEdits(health) {
			return result, events.Errorf(events.CodeRemoveBlocked, "%s differs from its lock, and may hold your edits", present.Dir).
				WithRemedy("move it away or delete it, then remove the package")
		}
	}
	if err := in.drop(result.Capabilities); err != nil {
		return result, err
	}
	delete(in.lock.Packages, req.Package)
	return result, in.writeLock()
}

// drop takes capabilities out of the store and the lock, unless a config that sees them names one.
func (in *installer) drop(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	for _, dir := range levelsBelow(in.lock.Level) {
		chain, err := config.Load(dir)
		if err != nil {
			return err
		}
		catalog := in.digests.Discover(chain)
		for _, id := range ids {
			pin, _ := catalog.Pin(id)
			ownsCopy := catalog.ByID[id].Kind == capability.Owned
			if level := chain.Mentioning(id); level != nil && pin != nil && pin.Level == in.lock.Level && !ownsCopy {
				return events.Errorf(events.CodeRemoveBlocked, "%s still names %s", level.File(), id).WithRemedy("take the entry out, as with `oats use %s --inherit`", id)
			}
		}
	}
	for _, id := range ids {
		present, health, _ := in.digests.InStore(in.lock, id)
		if err := in.swap(id, "", present.Dir, health); err != nil {
			return err
		}
		delete(in.lock.Capabilities, id)
		delete(in.lock.Legacy, id)
	}
	return nil
}
