package capability

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// Bundled is the kind of a capability that is built into the binary, and also
// its level. It is approved already, and any other with its id replaces it.
const Bundled = "bundled"

// launcher is the file that a bundled capability's command strings name.
const launcher = "run"

// Bundle is a capability that is built into the binary.
type Bundle struct {
	ID string
	// Files holds the manifest and what it names, but for the launcher.
	Files fs.FS
	// Args are those with which the binary runs its code.
	Args []string
	// Default, if set, is the layer that `oats init` fills with it.
	Default string
}

// Shelf keeps bundles on disk, each in a folder named by its digest. No folder
// is ever removed, so the homes made by an earlier release keep theirs.
type Shelf struct {
	// Dir holds the folders.
	Dir     string
	Bundles []Bundle

	mu       sync.Mutex
	unpacked map[string]*unpacked
}

type unpacked struct {
	dir, digest string
	content     map[string][]byte
	manifest    *Manifest
}

// list unpacks the bundles when it is first asked. One that cannot be is tried again the next time.
func (s *Shelf) list(add func(Found, error)) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unpacked == nil {
		s.unpacked = map[string]*unpacked{}
	}
	for _, b := range s.Bundles {
		if s.unpacked[b.ID] == nil {
			u, err := s.unpack(b)
			if err != nil {
				add(Found{Manifest: &Manifest{ID: b.ID}, Level: Bundled, Kind: Bundled}, err)
				continue
			}
			s.unpacked[b.ID] = u
		}
		u := s.unpacked[b.ID]
		add(Found{Manifest: u.manifest, Level: Bundled, Kind: Bundled, Digest: func() (string, error) { return u.digest, nil }, unpacked: u}, nil)
	}
}

func (s *Shelf) unpack(b Bundle) (*unpacked, error) {
	script := fmt.Appendf(nil, "#!/bin/sh\nexec \"$OATS_CLI_BIN\" %s \"$@\"\n", shell.Join(b.Args...))
	u, sum := &unpacked{content: map[string][]byte{launcher: script}}, sha256.New()
	sum.Write(script)
	err := fs.WalkDir(b.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			u.content[path], err = fs.ReadFile(b.Files, path)
			sum.Write(append([]byte(path+"\x00"), u.content[path]...))
		}
		return err
	})
	u.digest, u.dir = fmt.Sprintf("sha256-%x", sum.Sum(nil)), filepath.Join(files.Canonical(s.Dir), fmt.Sprintf("%s-%.8x", b.ID, sum.Sum(nil)))
	if err == nil {
		err = u.restore()
	}
	if err == nil {
		u.manifest, err = Read(u.dir)
	}
	return u, err
}

// restore writes each file that is missing or changed. So a file needs no sync, and a crash no care.
func (u *unpacked) restore() error {
	for name, want := range u.content {
		path, mode := filepath.Join(u.dir, name), fs.FileMode(0o644)
		if have, err := os.ReadFile(path); err == nil && bytes.Equal(have, want) {
			continue
		} else if name == launcher {
			mode = 0o755
		}
		fresh := filepath.Join(filepath.Dir(u.dir), ".unpacking-"+events.NewID())
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(fresh, want, mode), os.Rename(fresh, path)); err != nil {
			os.Remove(fresh)
			return events.Errorf(events.CodeCapabilityBroken, "cannot unpack %s: %v", u.dir, err).WithRemedy("see that its disk has room")
		}
	}
	return nil
}

// open is [Digests.Open] for a record that says that its capability is bundled, which counts only on the shelf.
func (s *Shelf) open(dir string) (found Found, err error) {
	s.list(func(current Found, _ error) {
		if current.Dir == dir && current.unpacked != nil {
			found = current
		}
	})
	if found.Manifest != nil {
		return found, found.unpacked.restore()
	} else if s == nil || filepath.Dir(dir) != files.Canonical(s.Dir) {
		return Found{Manifest: &Manifest{}}, events.Errorf(events.CodeUntrusted, "%s is not a bundled capability", dir).WithRemedy("retire the instance with --force, and spawn it again")
	}
	m, err := Read(dir)
	return Found{Manifest: m, Level: Bundled, Kind: Bundled, Digest: func() (string, error) { return Digest(dir, Whole) }}, err
}

// Default returns the id of the bundle that fills a layer unless the user says otherwise, or "".
func (s *Shelf) Default(layer string) string {
	for i := 0; s != nil && i < len(s.Bundles); i++ {
		if s.Bundles[i].Default == layer {
			return s.Bundles[i].ID
		}
	}
	return ""
}
