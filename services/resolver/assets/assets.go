// Package assets keeps files that are built into the binary on disk, where a
// home can name them. Each set has a folder named NAME-DIGEST, so a new
// release changes nothing under the homes of an earlier one.
package assets

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// launcher is the one executable file of a folder.
const launcher = "run"

// unpacking begins the name of a file on its way into a folder.
const unpacking = ".unpacking-"

// Folder is a set of files and its place.
type Folder struct {
	Dir, Digest string
	content     map[string][]byte

	mu sync.Mutex
	// intact has the stamp that each file had when it was found to be right.
	intact map[string]files.Stamp
}

// New digests source, for a folder in parent. A script, if given, becomes its file "run". Nothing is written yet.
func New(parent, name string, source fs.FS, script []byte) (*Folder, error) {
	f, sum := &Folder{content: map[string][]byte{}, intact: map[string]files.Stamp{}}, sha256.New()
	if sum.Write(script); script != nil {
		f.content[launcher] = script
	}
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f.content[path], err = fs.ReadFile(source, path)
			sum.Write(append([]byte(path+"\x00"), f.content[path]...))
		}
		return err
	})
	f.Digest, f.Dir = fmt.Sprintf("sha256-%x", sum.Sum(nil)), filepath.Join(files.Canonical(parent), fmt.Sprintf("%s-%.8x", name, sum.Sum(nil)))
	return f, err
}

// NameOf returns the name that [New] was given for a folder, or "" if it cannot be one.
func NameOf(dir string) string {
	base := filepath.Base(dir)
	i := len(base) - len("-0123456789abcdef")
	if i < 1 || base[i] != '-' || strings.Trim(base[i+1:], "0123456789abcdef") != "" {
		return ""
	}
	return base[:i]
}

// Unpack writes each file that is missing or changed. So a file needs no sync, and a crash no care.
func (f *Folder) Unpack() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for name, want := range f.content {
		path := filepath.Join(f.Dir, name)
		stamp, err := files.StampOf(path)
		if known, seen := f.intact[name]; err == nil && seen && stamp == known {
			continue
		}
		if have, err := os.ReadFile(path); err != nil || !bytes.Equal(have, want) {
			if err := f.write(name); err != nil {
				return events.Errorf(events.CodeCapabilityBroken, "cannot unpack %s: %v", f.Dir, err).WithRemedy("see that its disk has room")
			}
		} else if !stamp.Recent(now) {
			f.intact[name] = stamp
		}
	}
	return nil
}

func (f *Folder) write(name string) error {
	path, mode := filepath.Join(f.Dir, name), fs.FileMode(0o644)
	if name == launcher {
		mode = 0o755
	}
	fresh := filepath.Join(filepath.Dir(f.Dir), unpacking+events.NewID())
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(fresh, f.content[name], mode))
	if err == nil {
		err = os.Rename(fresh, path)
	}
	if err != nil {
		os.Remove(fresh)
	}
	return err
}
