package lifecycle

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/turns"
	"oats.example/oats/pkg/events"
)

// registry holds the records, and the claims of the commands at work on them.
// Both are keyed by home. A stored record is never changed in place, and nor are its maps and slices.
type registry struct {
	dir string
	// damaged maps the files that could not be read to the reason.
	damaged   map[string]error
	writes    turns.Turns
	encodings encodings

	mu      sync.Mutex
	records map[string]*record
	claims  map[string]*claim
}

// claim marks an instance busy.
type claim struct {
	command string
	call    *service.Call
	// rec stands in for the record that a spawn has not stored yet.
	rec record
	// callingOut is set while capability code runs for the command.
	callingOut bool
	released   chan struct{}
}

func openRegistry(dir string) (*registry, error) {
	r := &registry{dir: dir, damaged: map[string]error{}, records: map[string]*record{}, claims: map[string]*claim{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			_ = os.Remove(file) // A crash cut this write short.
		} else if rec, err := stored.Load[record](file); err != nil {
			r.damaged[file] = err
		} else {
			r.records[rec.Home] = &rec
		}
	}
	return r, err
}

func (r *registry) file(home string) string { return filepath.Join(r.dir, events.Key(home)+".json") }

// checkFormat refuses a home whose record only a later release can read.
func (r *registry) checkFormat(home string) error {
	if err := r.damaged[r.file(home)]; errors.Is(err, events.CodeNewerFormat) && files.Exists(r.file(home)) {
		return err
	}
	return nil
}

// get returns a home's record, or that of a spawn in progress.
func (r *registry) get(home string) (record, bool) {
	if rec := r.peek(home); rec != nil {
		return *rec, true
	}
	return record{}, false
}

// peek is [registry.get] without the copy.
func (r *registry) peek(home string) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec, ok := r.records[home]; ok {
		return rec
	} else if c := r.claims[home]; c != nil {
		return &c.rec
	}
	return nil
}

// stored returns a home's record, which is only to be read, or nil while there is none.
func (r *registry) stored(home string) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.records[home]
}

// has reports whether a home's record is stored.
func (r *registry) has(home string) bool { return r.stored(home) != nil }

// all returns the stored records.
func (r *registry) all() []record {
	return r.where(func(record) bool { return true })
}

// roots returns the roots of the stored records, in order.
func (r *registry) roots() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	roots := map[string]bool{}
	for _, rec := range r.records {
		roots[rec.Root] = true
	}
	return slices.Sorted(maps.Keys(roots))
}

// where returns the stored records that pass the test, oldest first.
func (r *registry) where(test func(record) bool) []record {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []record
	for rec := range maps.Values(r.records) {
		if test(*rec) {
			found = append(found, *rec)
		}
	}
	slices.SortFunc(found, func(a, b record) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return found
}

func (r *registry) save(rec record) error {
	defer r.writes.Lock(rec.Home)()
	return r.write(rec)
}

// update changes a stored record. Without one it does nothing.
func (r *registry) update(home string, change func(*record)) error {
	defer r.writes.Lock(home)()
	kept := r.stored(home)
	if kept == nil {
		return nil
	}
	rec := *kept
	change(&rec)
	return r.write(rec)
}

func (r *registry) write(rec record) error {
	if err := stored.Save(r.file(rec.Home), rec); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[rec.Home] = &rec
	return nil
}

func (r *registry) remove(home string) error {
	defer r.writes.Lock(home)()
	r.mu.Lock()
	delete(r.records, home)
	r.mu.Unlock()
	r.encodings.forget(home)
	return errors.Join(files.Remove(r.file(home)), files.Sync(r.dir))
}
