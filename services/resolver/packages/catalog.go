package packages

import (
	"cmp"
	"encoding/json"
	"path/filepath"

	"oats.example/oats/capabilities"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
)

// CatalogVariable names a file that takes the place of the built-in catalog.
const CatalogVariable = "OATS_PACKAGE_CATALOG"

type catalog struct {
	Packages map[string]struct{ URL, Ref, Path string } `json:"packages"`
	// Capabilities maps an id to that of its package, or to an object that has one.
	Capabilities map[string]json.RawMessage `json:"capabilities"`
}

func (f *Fetcher) catalog() (c catalog, err error) {
	file := jsonfile.File{Path: f.Env.Get(CatalogVariable), Code: events.CodeInvalidSource}
	if file.Path == "" {
		return c, file.Decode(capabilities.Catalog(), &c)
	}
	file.Path = files.From(f.Dir, file.Path)
	return c, file.Read(&c)
}

// Supplier returns the package in the catalog that has a capability.
func (f *Fetcher) Supplier(id string) (Source, bool, error) {
	c, err := f.catalog()
	var alias struct{ Package string }
	if json.Unmarshal(c.Capabilities[id], &alias.Package) != nil {
		_ = json.Unmarshal(c.Capabilities[id], &alias) // Without an alias the ids are the same.
	}
	s := Source{ID: cmp.Or(alias.Package, id)}
	_, listed := c.Packages[s.ID]
	return s, listed, err
}

// lookUp gives a source from the catalog its address.
func (f *Fetcher) lookUp(s Source) (Source, error) {
	c, err := f.catalog()
	if err != nil {
		return s, err
	}
	entry, listed := c.Packages[s.ID]
	if !listed {
		return s, events.Errorf(events.CodeInvalidSource, "the catalog has no package %q", s.ID).
			WithRemedy("%s (a directory is written ./%s)", suggest.OneOf(s.ID, capability.Names(c.Packages)), s.ID)
	}
	s = Source{URL: entry.URL, Ref: cmp.Or(s.Ref, entry.Ref), Path: cmp.Or(s.Path, entry.Path, defaultPath)}
	if !IsURL(s.URL) && !filepath.IsAbs(s.URL) || s.Ref != "" && !ValidRef(s.Ref) {
		return s, events.Errorf(events.CodeInvalidSource, "the catalog gives the url %q and the ref %q", s.URL, s.Ref).WithRemedy("mend the file that $%s names", CatalogVariable)
	}
	return s, nil
}
