package recovery

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// Recovery is one that is on the disk.
type Recovery struct {
	Path string
	Manifest
	// Err says why it cannot be restored. Its files may still be whole.
	Err error
}

// List returns the recoveries in dir, newest first.
func List(dir string) ([]Recovery, error) {
	names, err := files.Subdirs(dir)
	all := make([]Recovery, len(names))
	for i, name := range names {
		all[i] = Read(filepath.Join(dir, name))
	}
	slices.SortStableFunc(all, func(a, b Recovery) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return all, err
}

// Read reads the recovery at path.
func Read(path string) Recovery {
	r, file := Recovery{Path: path}, filepath.Join(path, ManifestFile)
	raw, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(raw, &r.Manifest)
	}
	if r.Err = stored.Check(file, r.Version); r.Err == nil && (err != nil || r.Agent == "") {
		r.Err = fmt.Errorf("%s is missing or damaged", file)
	} else if r.Err == nil && files.Exists(filepath.Join(path, stagedGit)) {
		r.Err = fmt.Errorf("it was not put in order; %s is its git directory", filepath.Join(path, stagedGit))
	}
	if info, err := os.Stat(path); err == nil && r.CreatedAt.IsZero() {
		r.CreatedAt = info.ModTime().UTC()
	}
	return r
}

// ID returns the name by which users choose it.
func (r Recovery) ID() string { return filepath.Base(r.Path) }

// Describe returns it as the bus shows it.
func (r Recovery) Describe(measure bool) events.Recovery {
	d := events.Recovery{
		ID: r.ID(), Path: r.Path, Instance: r.Instance, Agent: r.Agent, Classes: append([]string{}, r.Classes...),
		SourceHome: r.SourceHome, Branch: r.Branch, CreatedAt: r.CreatedAt,
	}
	if r.Err != nil {
		d.Problem = r.Err.Error()
	}
	if measure {
		d.Bytes = ownBytes(r.Path)
	}
	return d
}

// ownBytes passes over what it cannot read, and files that have other links.
func ownBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // A size is only a guide.
		}
		if info, err := entry.Info(); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink == 1 {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
