package resolver

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/change"
	"oats.example/oats/services/resolver/lock"
	"oats.example/oats/services/resolver/packages"
	"oats.example/oats/services/resolver/root"
)

// installer changes the store and the lock of one level.
type installer struct {
	*edit
	*packages.Fetcher
	lock *lock.Lock
	// moving is the package that is being updated. Only then may what is locked change.
	moving string
	result events.InstallResult
	// laid holds each capability that the packages bring.
	laid map[string]*capability.Manifest
	// saved says, for each capability that was not what is locked, where that content has gone.
	saved map[string]string
}

func (e *edit) installer(ctx context.Context, level string) (*installer, error) {
	l, err := lock.Read(level)
	if err != nil {
		return nil, err
	}
	f, err := e.fetcher(ctx, level)
	return &installer{edit: e, Fetcher: f, lock: l, laid: map[string]*capability.Manifest{}, saved: map[string]string{}, result: events.InstallResult{
		Installed: []events.PackageEntry{}, Capabilities: []events.CapabilityEntry{}, LockFile: l.File(), DepWarnings: []string{},
	}}, err
}

func (e *edit) install(ctx context.Context, req events.InstallRequest) (events.InstallResult, error) {
	level, err := root.Dir(req.Dir)
	if err != nil {
		return events.InstallResult{}, err
	}
	in, err := e.installer(ctx, level)
	if err != nil {
		return events.InstallResult{}, err
	}
	if _, err := in.addSource(ctx, req.Source); err != nil {
		return in.result, err
	}
	if !files.Exists(filepath.Join(level, layout.Config)) {
		in.result.DepWarnings = append(in.result.DepWarnings, fmt.Sprintf("%s has no %s, so nothing sees what is installed there; run `oats init`", level, layout.Config))
	}
	return in.result, in.writeLock()
}

func (in *installer) addSource(ctx context.Context, text string) (*packages.Package, error) {
	source, err := packages.ParseSource(text, in.lock.Level, in.Env.Get("HOME"))
	if err != nil {
		return nil, err
	}
	return in.add(ctx, source)
}

// add takes in a package with its dependencies, and returns it.
func (in *installer) add(ctx context.Context, source packages.Source) (*packages.Package, error) {
	closure, err := in.Closure(ctx, source)
	for i := 0; i < len(closure) && err == nil; i++ {
		err = in.take(ctx, closure[i])
	}
	if err != nil {
		return nil, err
	}
	in.result.Root = closure[len(closure)-1].ID
	return closure[len(closure)-1], nil
}

// lockedRow returns the row of a package, or of a capability that has none.
func lockedRow(l *lock.Lock, id string) (events.LockedPackage, bool) {
	if _, bare := l.Legacy[id]; bare {
		return l.Pin(id).From, true
	}
	row, locked := l.Packages[id]
	return row, locked
}

func providedBy(l *lock.Lock, id string) []string {
	if _, bare := l.Legacy[id]; bare {
		return []string{id}
	}
	return l.Provided(id)
}

func (in *installer) take(ctx context.Context, p *packages.Package) error {
	before, locked := lockedRow(in.lock, p.ID)
	switch {
	case !locked:
	case before.Source != p.Row.Source && !samePlace(before.Source, p.Row.Source) && p.ID != in.moving:
		return packages.Duplicate(p, before)
	case in.moving != "":
		if p.ID != in.moving && !reflect.DeepEqual(before, p.Row) {
			in.result.DepWarnings = append(in.result.DepWarnings, fmt.Sprintf("the dependency %s moves too, from %s to %s at %s", p.ID, before.Version, p.Version, p.Row.Source))
		}
	case before.Integrity != p.Row.Integrity:
		return events.Errorf(events.CodeIntegrityDrift, "%s is locked with other content than %s has now", p.ID, p.Row.Source).
			WithRemedy("`oats update %s` moves the lock, to another ref with --to", p.ID)
	default:
		p.Row = before
	}
	entry := events.PackageEntry{Package: p.ID, LockedPackage: p.Row, Level: in.lock.Level, Kept: locked && reflect.DeepEqual(before, p.Row)}
	had := providedBy(in.lock, p.ID)
	for _, c := range p.Capabilities {
		if err := in.takeCapability(ctx, p, c); err != nil {
			return err
		}
		entry.Capabilities = append(entry.Capabilities, c.ID)
	}
	if !p.Bare {
		in.lock.Packages[p.ID] = p.Row
	}
	in.result.Installed = append(in.result.Installed, entry)
	return in.drop(slices.DeleteFunc(had, func(id string) bool { return slices.Contains(entry.Capabilities, id) }))
}

// samePlace reports whether two sources of a lock differ at most in their refs.
func samePlace(a, b string) bool {
	one, _ := packages.ParseSource(a, "/", "")
	other, _ := packages.ParseSource(b, "/", "")
	one.Ref = other.Ref
	return one == other
}

func (in *installer) takeCapability(ctx context.Context, p *packages.Package, c packages.Capability) error {
	pin := &lock.Pin{ID: c.ID, Level: in.lock.Level, From: p.Row, LockedCapability: events.LockedCapability{Version: c.Version, Path: c.Path}}
	if !p.Bare {
		pin.Package = p.ID
	}
	old := in.lock.Pin(c.ID)
	if old != nil && old.Package != "" && old.Package != p.ID {
		return events.Errorf(events.CodeDuplicateCapability, "%s is in both %s and %s", c.ID, old.Package, p.ID).WithRemedy("keep one of the two at this level")
	}
	present, health, _ := in.digests.InStore(in.lock, c.ID)
	status := "kept"
	if health == events.HealthOK && old.From.Integrity == p.Row.Integrity && old.Installation() == pin.Installation() {
		pin = old
	} else {
		laid, digest, err := in.Lay(ctx, p, c, pin)
		if err != nil {
			return err
		} else if old != nil && in.moving == "" && digest != old.Integrity {
			return events.Errorf(events.CodeIntegrityDrift, "%s does not come out as it is locked", c.ID).WithRemedy("`oats update %s` moves the lock", p.ID)
		}
		pin.Integrity, pin.Trusted = digest, old != nil && old.Trusted && old.Integrity == digest
		if status = "replaced"; health == events.HealthMissing {
			status = "installed"
		}
		if now, _ := present.Integrity(); now == digest {
			health = events.HealthOK // Whatever the lock said of it, nothing is lost.
		}
		if err := in.swap(c.ID, laid, present.Dir, health); err != nil {
			return err
		}
	}
	in.lock.Set(pin)
	in.laid[c.ID] = c.Manifest
	approvals, err := in.trust.Load()
	entry := lockedEntry(pin, present.Dir, c.Manifest)
	entry.Status, entry.Installed, entry.InstalledIntegrity = status, true, events.Optional(pin.Integrity)
	entry.Trusted = !c.Executable() || approvals.Holds(in.lock.Level, c.ID, pin.Integrity)
	in.result.Capabilities = append(in.result.Capabilities, entry)
	return err
}

// mayHoldEdits reports whether a directory in this state has content that no lock can bring back.
func mayHoldEdits(health string) bool {
	return health != events.HealthOK && health != events.HealthMissing
}

// swap puts a tree into the store, or without one takes dir out of it. What may
// hold edits stays beside it under a dot name, which discovery skips.
func (in *installer) swap(id, laid, dir, health string) error {
	aside := filepath.Join(in.Stage, events.NewID())
	if mayHoldEdits(health) {
		aside = filepath.Join(filepath.Dir(dir), ".saved-"+filepath.Base(dir)+"-"+events.NewID())
		in.saved[id] = fmt.Sprintf("%s differed from its lock, and is saved as it was in %s", id, aside)
		in.result.DepWarnings = append(in.result.DepWarnings, in.saved[id])
	}
	store, err := below(in.lock.Level, filepath.Join(capability.Stores, capability.Installed))
	if err == nil && filepath.Base(store) != capability.Installed {
		err = events.Errorf(events.CodePathEscape, "the store %s is a link to %s, whose directories a lock must not replace", filepath.Dir(dir), store).WithRemedy("remove the link")
	}
	in.Swaps = append(in.Swaps, change.Swap{From: laid, To: dir, Aside: aside})
	return err
}

// writeLock also keeps the store out of git.
func (in *installer) writeLock() error {
	content, err := in.lock.Encode()
	if err != nil {
		return err
	}
	if text, _ := files.Text(bytes.NewReader(in.lock.Raw), len(in.lock.Raw)); text != string(content) {
		in.Writes = append(in.Writes, change.Write{Path: in.lock.File(), Before: in.lock.Raw, After: content})
	}
	return in.ignoreStore()
}

func (in *installer) ignoreStore() error {
	const line = capability.Installed + "/"
	return in.write(in.lock.Level, filepath.Join(capability.Stores, ".gitignore"), func(before []byte) []byte {
		if slices.Contains(strings.Fields(string(before)), line) {
			return before
		} else if len(before) > 0 && !bytes.HasSuffix(before, []byte("\n")) {
			return slices.Concat(before, []byte("\n"+line+"\n"))
		}
		return slices.Concat(before, []byte(line+"\n"))
	})
}
