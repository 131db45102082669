package capability

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/assets"
)

// Bundled is the kind of a capability that is built into the binary, and also
// its level. It is approved already, and any other with its id replaces it.
const Bundled = "bundled"

// Bundle is a capability that is built into the binary.
type Bundle struct {
	ID string
	// Files holds the manifest and what it names, but for the file "run", which calls the binary.
	Files fs.FS
	// Args are those with which the binary runs its code.
	Args []string
	// Default, if set, is the layer that `oats init` fills with it.
	Default string
}

// Shelf keeps bundles on disk. A nil one has none.
type Shelf struct {
	dir     string
	bundles []*shelved
}

type shelved struct {
	Bundle
	folder *assets.Folder

	mu sync.Mutex
	// manifest is set once it has been unpacked.
	manifest *Manifest
}

// NewShelf returns a shelf whose folders go in dir. Each is unpacked when it is first needed.
func NewShelf(dir string, bundles []Bundle) (s *Shelf, err error) {
	s = &Shelf{dir: files.Canonical(dir)}
	for _, b := range bundles {
		script := fmt.Appendf(nil, "#!/bin/sh\nexec \"$OATS_CLI_BIN\" %s \"$@\"\n", shell.Join(b.Args...))
		folder, unread := assets.New(dir, b.ID, b.Files, script)
		s.bundles, err = append(s.bundles, &shelved{Bundle: b, folder: folder}), cmp.Or(err, unread)
	}
	return s, err
}

func (s *Shelf) all() []*shelved {
	if s == nil {
		return nil
	}
	return s.bundles
}

// Folders returns those of this release's bundles.
func (s *Shelf) Folders() (folders []*assets.Folder) {
	for _, b := range s.all() {
		folders = append(folders, b.folder)
	}
	return folders
}

// found unpacks the bundle the first time. If that fails, it is tried again the next.
func (b *shelved) found() (Found, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.manifest == nil {
		err := b.folder.Unpack()
		m, unread := Read(b.folder.Dir)
		if err = cmp.Or(err, unread); err != nil {
			return Found{Manifest: &Manifest{ID: b.ID}, Level: Bundled, Kind: Bundled}, err
		}
		b.manifest = m
	}
	return Found{Manifest: b.manifest, Level: Bundled, Kind: Bundled, Digest: func() (string, error) { return b.folder.Digest, nil }, folder: b.folder}, nil
}

// open is [Digests.Open] for a record that says that its capability is bundled, which counts only on the shelf.
// This release's bundle stands in for an earlier one's that is gone: either way the code is this binary's.
func (s *Shelf) open(dir string) (Found, error) {
	if s == nil || filepath.Dir(dir) != s.dir {
		return Found{Manifest: &Manifest{}}, events.Errorf(events.CodeUntrusted, "%s is not a bundled capability", dir).WithRemedy("retire the instance with --force, and spawn it again")
	}
	for _, b := range s.bundles {
		if dir == b.folder.Dir || assets.NameOf(dir) == b.ID && !files.Exists(dir) {
			found, err := b.found()
			return found, cmp.Or(err, b.folder.Unpack())
		}
	}
	m, err := Read(dir)
	return Found{Manifest: m, Level: Bundled, Kind: Bundled, Digest: func() (string, error) { return Digest(dir, Whole) }}, err
}

// Default returns the id of the bundle that fills a layer unless the user says otherwise, or "".
func (s *Shelf) Default(layer string) string {
	for _, b := range s.all() {
		if b.Default == layer {
			return b.ID
		}
	}
	return ""
}
