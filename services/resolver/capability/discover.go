package capability

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
)

// Owned is the store of hand-written capabilities, below a level.
const Owned = ".agents/capabilities/owned"

// Found is a capability and the level that holds it.
type Found struct {
	*Manifest
	Level string
}

// Origin says where it came from, as `owned:<level>`.
func (f Found) Origin() string { return "owned:" + f.Level }

// Catalog is the capabilities that a chain can see.
type Catalog struct {
	ByID map[string]Found
	// Broken holds the errors of the manifests that cannot be read. They stop
	// only a soul that may need one of them.
	Broken []error
}

// Discover reads the stores of a chain. A nearer capability replaces one with the same id.
func Discover(chain config.Chain) Catalog {
	catalog := Catalog{ByID: map[string]Found{}}
	for _, level := range slices.Backward(chain) {
		entries, _ := os.ReadDir(filepath.Join(level.Dir, Owned))
		for _, entry := range entries {
			dir := filepath.Join(level.Dir, Owned, entry.Name())
			if strings.HasPrefix(entry.Name(), ".") || !files.Exists(filepath.Join(dir, ManifestFile)) {
				continue
			}
			m, err := Read(files.Canonical(dir))
			if err == nil && catalog.ByID[m.ID].Level == level.Dir {
				err = m.broken("capability", "give each its own id", "%q is also the id of %s", m.ID, catalog.ByID[m.ID].Dir)
				delete(catalog.ByID, m.ID)
			}
			if err != nil {
				catalog.Broken = append(catalog.Broken, err)
				continue
			}
			catalog.ByID[m.ID] = Found{Manifest: m, Level: level.Dir}
		}
	}
	return catalog
}

// IDs lists the capabilities.
func (c Catalog) IDs() []string { return slices.Sorted(maps.Keys(c.ByID)) }

// Get returns a capability that the file where names.
func (c Catalog) Get(id, where string) (Found, error) {
	if found, ok := c.ByID[id]; ok {
		return found, nil
	} else if len(c.Broken) > 0 {
		return Found{}, c.Broken[0]
	}
	err := events.Errorf(events.CodeUnknownCap, "%s names the capability %q, which was not found", where, id).
		WithRemedy("put it in %s/NAME/ beside an oats-config.yaml, or take it out of the config", Owned)
	if nearest := suggest.Nearest(id, c.IDs()); nearest != "" {
		return Found{}, err.WithRemedy("did you mean %q?", nearest)
	}
	return Found{}, err
}
