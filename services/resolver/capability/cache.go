package capability

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"oats.example/oats/internal/files"
)

// Digests remembers digests. One is used again only while every file and
// directory has the inode, size and change time that it had before it was
// read. No program can set a change time back. The zero value is ready, and nil remembers nothing.
type Digests struct {
	// Shelf, if set, has the bundled capabilities.
	Shelf *Shelf

	mu    sync.Mutex
	known map[digestKey]*remembered
}

// mostRemembered bounds the memory of a daemon that sees many workspaces.
const mostRemembered = 256

type digestKey struct {
	dir      string
	coverage Coverage
}

type remembered struct {
	digest string
	dirs   []listing
}

// listing is a directory, as ".", and its other entries that are no directories.
type listing struct {
	dir    string
	names  []string
	stamps []files.Stamp
}

// Of returns [Digest] of a directory.
func (d *Digests) Of(dir string, coverage Coverage) (string, error) {
	if d == nil {
		return Digest(dir, coverage)
	}
	key := digestKey{dir, coverage}
	d.mu.Lock()
	known := d.known[key]
	d.mu.Unlock()
	if known != nil && known.holds() {
		return known.digest, nil
	}
	fresh, started, settled := &remembered{}, time.Now(), true
	digest, err := (&digester{top: dir, coverage: coverage, listed: func(dir string, names []string) {
		l := listing{dir: dir, names: names}
		l.stamps = l.look()
		settled = settled && l.stamps != nil && !slices.ContainsFunc(l.stamps, func(s files.Stamp) bool { return s.Recent(started) })
		fresh.dirs = append(fresh.dirs, l)
	}}).run()
	if fresh.digest = digest; err == nil && settled {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.known == nil || len(d.known) >= mostRemembered {
			d.known = map[digestKey]*remembered{}
		}
		d.known[key] = fresh
	}
	return digest, err
}

func (r *remembered) holds() bool {
	var group errgroup.Group
	for share := range slices.Chunk(r.dirs, max(16, len(r.dirs)/runtime.GOMAXPROCS(0)+1)) {
		group.Go(func() error {
			if slices.ContainsFunc(share, func(l listing) bool { return !slices.Equal(l.look(), l.stamps) }) {
				return unix.ESTALE
			}
			return nil
		})
	}
	return group.Wait() == nil
}

// look returns nil if anything is gone. Asking through the open directory spares the kernel each path.
func (l listing) look() []files.Stamp {
	fd, err := unix.Open(l.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing was written.
	stamps := make([]files.Stamp, len(l.names))
	for i, name := range l.names {
		if stamps[i], err = files.StampAt(fd, name); err != nil {
			return nil
		}
	}
	return stamps
}
