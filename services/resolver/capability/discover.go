package capability

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/slug"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/assets"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/lock"
)

// Stores holds a level's two stores, each named after its kind.
const Stores = ".agents/capabilities"

// The kinds of place that a capability is found in.
const (
	Installed = "installed"
	Owned     = "owned"
	AtPath    = "path"
)

// Found is a capability and the level that holds it.
type Found struct {
	*Manifest
	Level, Kind string
	// Pin is what the nearest lock says of it. An owned one has none.
	Pin *lock.Pin
	// Digest returns the digest of all of it. It is taken once.
	Digest func() (string, error)

	digests *Digests
	lockErr error
	// folder is set for a bundled one of this release.
	folder *assets.Folder
}

// Open reads the capability in a canonical directory.
func (d *Digests) Open(dir, level, kind string) (Found, error) {
	if level == Bundled {
		return d.shelf().open(dir)
	}
	m, err := Read(dir)
	return Found{Manifest: m, Level: level, Kind: kind, digests: d, Digest: sync.OnceValues(func() (string, error) { return d.Of(dir, Whole) })}, err
}

func (d *Digests) shelf() *Shelf {
	if d == nil {
		return nil
	}
	return d.Shelf
}

// Origin says where it came from: [Bundled], or `<kind>:<level>`.
func (f Found) Origin() string {
	if f.Kind == Bundled {
		return Bundled
	}
	return f.Kind + ":" + f.Level
}

// Integrity returns the digest that is held against its lock.
func (f Found) Integrity() (string, error) {
	switch {
	case f.Kind == AtPath:
		return f.digests.Of(f.Dir, Working)
	case f.Pin != nil && f.Pin.Package == "":
		return f.digests.Of(f.Dir, Bare)
	}
	return f.Digest()
}

// Verify holds a capability that is not owned against its lock, and mends a bundled one. With an error it names the state.
func (f Found) Verify() (health string, err error) {
	switch {
	case f.folder != nil:
		if err := f.folder.Unpack(); err != nil {
			return events.HealthBroken, err
		}
		return events.HealthOK, nil
	case f.Kind == Owned:
		return events.HealthOK, nil
	case f.lockErr != nil:
		return events.HealthBroken, f.lockErr
	case f.Pin == nil:
		return events.HealthBroken, events.Errorf(events.CodeInvalidLock, "%s, in %s, is in no lock", f.ID, f.Dir).
			WithRemedy("install it with `oats install SOURCE`, or move it to %s/%s", Stores, Owned)
	}
	remedy := "`oats install` puts back what is locked; `oats update` moves the lock"
	if f.Kind == AtPath {
		remedy = "`oats update " + f.ID + "` locks it as it is now"
	}
	if digest, err := f.Integrity(); err != nil {
		return events.HealthBroken, err
	} else if digest != f.Pin.Integrity {
		return events.HealthDrifted, events.Errorf(events.CodeIntegrityDrift, "%s, in %s, is not what the lock of %s pins", f.ID, f.Dir, f.Pin.Level).WithRemedy("%s", remedy)
	}
	var says lock.Installation
	file := jsonfile.File{Path: filepath.Join(f.Dir, lock.InstallationFile), Code: events.CodeInvalidLock}
	if f.Pin.Package != "" && (file.Read(&says) != nil || says != f.Pin.Installation()) {
		return events.HealthProvenance, file.Fail("its source", "restore the lock from git, or run `oats update`", "is not the one that the lock of %s names", f.Pin.Level)
	}
	return events.HealthOK, nil
}

// Catalog is the capabilities that a chain can see.
type Catalog struct {
	ByID map[string]Found
	// Broken holds those whose manifests cannot be read. They stop only a soul that may need one of them.
	Broken []Broken
	locks  func() ([]*lock.Lock, error)
	chain  config.Chain
}

// Broken is a capability with a bad manifest. Its ID may be empty.
type Broken struct {
	Found
	Err error
}

// Discover reads the stores and the paths of a chain. A later or nearer capability replaces one with the same id.
func (d *Digests) Discover(chain config.Chain) Catalog {
	c := Catalog{ByID: map[string]Found{}, chain: chain, locks: sync.OnceValues(func() ([]*lock.Lock, error) {
		if len(chain) == 0 {
			return nil, nil
		}
		return lock.Upward(chain[0].Dir)
	})}
	for _, bundle := range d.shelf().all() {
		// An entry that says where its capability comes from does not mean ours.
		if !slices.ContainsFunc(chain, func(l *config.Level) bool { entry, _ := l.Entry(bundle.ID); return entry.From != "" }) {
			c.add(bundle.found())
		}
	}
	for _, level := range slices.Backward(chain) {
		for _, kind := range []string{Installed, Owned} {
			store := filepath.Join(level.Dir, Stores, kind)
			entries, _ := os.ReadDir(store)
			for _, entry := range entries {
				if dir := filepath.Join(store, entry.Name()); !strings.HasPrefix(entry.Name(), ".") && files.Exists(filepath.Join(dir, ManifestFile)) {
					c.add(d.Open(files.Canonical(dir), level.Dir, kind))
				}
			}
		}
		for _, entry := range level.Entries {
			if dir, ok := strings.CutPrefix(entry.From, AtPath+":"); ok {
				c.add(d.Open(files.Canonical(files.From(level.Dir, dir)), level.Dir, AtPath))
			}
		}
	}
	return c
}

func (c *Catalog) add(found Found, err error) {
	if other := c.ByID[found.ID]; err == nil && other.Origin() == found.Origin() && other.Dir != found.Dir {
		err = found.broken("capability", "give each its own id", "%q is also the id of %s", found.ID, other.Dir)
	}
	if err != nil {
		// What it would have replaced must not run in its stead.
		delete(c.ByID, found.ID)
		c.Broken = append(c.Broken, Broken{found, err})
		return
	}
	if found.Kind != Owned && found.Kind != Bundled {
		found.Pin, found.lockErr = c.Pin(found.ID)
	}
	c.ByID[found.ID] = found
}

// Locks returns the locks at and above the chain, nearest first. They are read when first needed.
func (c Catalog) Locks() ([]*lock.Lock, error) { return c.locks() }

// Pin returns what the nearest lock says of a capability, or nil.
func (c Catalog) Pin(id string) (*lock.Pin, error) {
	locks, err := c.locks()
	var nearest *lock.Pin
	for _, l := range locks {
		nearest = cmp.Or(nearest, l.Pin(id))
	}
	return nearest, err
}

// IDs lists the capabilities, but for the bundled ones that no config mentions.
func (c Catalog) IDs() []string {
	return slices.DeleteFunc(Names(c.ByID), func(id string) bool { return c.ByID[id].Kind == Bundled && c.chain.Mentioning(id) == nil })
}

// Get returns a capability that the file where names.
func (c Catalog) Get(id, where string) (Found, error) {
	if found, ok := c.ByID[id]; ok {
		return found, nil
	}
	for _, wanted := range []string{id, ""} {
		if i := slices.IndexFunc(c.Broken, func(b Broken) bool { return b.ID == wanted || wanted == "" && !strings.ContainsAny(b.ID, ".@/") }); i >= 0 {
			return Found{}, c.Broken[i].Err
		}
	}
	err := events.Errorf(events.CodeUnknownCap, "%s names the capability %q, which was not found", where, id).
		WithRemedy("install it with `oats install SOURCE`, put it in %s/%s/NAME/ beside an oats-config.yaml, or take it out of the config", Stores, Owned)
	if pin, _ := c.Pin(id); pin != nil {
		return Found{}, err.WithRemedy("it is locked in %s; run `oats install` to restore it", pin.Level)
	} else if nearest := c.nearest(id); nearest != "" {
		return Found{}, err.WithRemedy("did you mean %q?", nearest)
	}
	return Found{}, err
}

// nearest also knows an id that lacks its vendor.
func (c Catalog) nearest(id string) string {
	known := Names(c.ByID)
	if i := slices.IndexFunc(known, func(name string) bool { return strings.HasSuffix(name, "."+id) }); i >= 0 {
		return known[i]
	}
	return suggest.Nearest(id, known)
}

// InStore looks for a locked capability in the store beside its lock, and says in what state it is.
// Whatever the state, the result has the directory that it belongs in.
func (d *Digests) InStore(l *lock.Lock, id string) (found Found, health string, err error) {
	store := filepath.Join(l.Level, Stores, Installed)
	dir := filepath.Join(store, id)
	if !lock.ValidID(id) {
		dir = filepath.Join(store, slug.Of(id)+"-"+events.Key(id)[:8])
	}
	// Before packages, a directory took the name of its source.
	if _, legacy := l.Legacy[id]; legacy && !files.Exists(dir) {
		names, _ := files.Subdirs(store)
		for _, name := range names {
			if m, _ := Read(filepath.Join(store, name)); m.ID == id {
				dir = m.Dir
			}
		}
	}
	found, err = d.Open(dir, l.Level, Installed)
	if found.Pin = l.Pin(id); !files.Exists(dir) {
		return found, events.HealthMissing, events.Errorf(events.CodeUnknownCap, "%s is locked, but not on the disk", id).WithRemedy("run `oats install`")
	} else if err != nil {
		return found, events.HealthBroken, err
	}
	health, err = found.Verify()
	return found, health, err
}
