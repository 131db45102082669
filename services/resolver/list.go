package resolver

import (
	"cmp"
	"context"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/lock"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/trust"
)

func (r *resolver) listPackages(_ context.Context, _ *service.Call, place events.Place) (events.PackageList, error) {
	list := events.PackageList{Packages: []events.PackageEntry{}, Capabilities: []events.CapabilityEntry{}, Legacy: []events.CapabilityEntry{}}
	dir, err := root.Dir(place.Dir)
	if err != nil {
		return list, err
	}
	locks, lockErr := lock.Upward(dir)
	approvals, err := r.trust.Load()
	for _, l := range locks {
		for _, id := range capability.Names(l.Packages) {
			list.Packages = append(list.Packages, events.PackageEntry{Package: id, LockedPackage: l.Packages[id], Level: l.Level, Capabilities: l.Provided(id)})
		}
		for _, id := range l.IDs() {
			found, state, err := r.digests.InStore(l, id)
			h := health(found, state, err, approvals, dir)
			entry := lockedEntry(found.Pin, found.Dir, found.Manifest)
			entry.Installed, entry.InstalledIntegrity, entry.Trusted = h.Installed, h.InstalledIntegrity, h.Trusted
			if entry.Status, entry.Code, entry.Detail = h.Status, h.Code, h.Detail; entry.Package == "" {
				list.Legacy = append(list.Legacy, entry)
			} else {
				list.Capabilities = append(list.Capabilities, entry)
			}
		}
	}
	return list, cmp.Or(lockErr, err)
}

func lockedEntry(pin *lock.Pin, dir string, m *capability.Manifest) events.CapabilityEntry {
	entry := events.CapabilityEntry{
		Capability: pin.ID, LockedCapability: pin.LockedCapability, Level: pin.Level, Dir: dir, Layer: events.Optional(m.Layer), ExecutableSurface: m.Surface(),
	}
	if pin.Package == "" {
		entry.Source = pin.From.Source
	}
	return entry
}

// health goes on from the state of a capability against its lock, to its files and its approval.
func health(found capability.Found, state string, err error, approvals trust.Approvals, userDir string) events.Health {
	h := events.Health{Status: state, Installed: state != events.HealthMissing, Locked: found.Pin != nil}
	if h.Locked {
		h.Integrity = events.Optional(found.Pin.Integrity)
	}
	if h.Installed {
		digest, _ := found.Integrity() // The state says why there is none.
		h.InstalledIntegrity = events.Optional(digest)
	}
	if err == nil {
		if err = cmp.Or(found.CheckCompatible(), found.CheckFiles()); err != nil {
			h.Status = events.HealthBroken
		}
	}
	if err == nil && found.Executable() {
		var item events.TrustItem
		if item, err = trust.Capability(found); err != nil {
			h.Status = events.HealthBroken
		} else if item = approvals.Judge(item, userDir); !item.Approved {
			h.Status, err = events.HealthUntrusted, trust.Refusal(item)
		}
	}
	if h.Trusted = err == nil; err != nil {
		e := events.Classify(err, events.CodeCapabilityBroken)
		h.Code, h.Detail = events.Optional(e.Code), events.Optional(e.Explain())
	}
	return h
}
