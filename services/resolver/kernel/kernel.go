// Package kernel holds the instructions and skills that every instance gets.
package kernel

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"oats.example/oats/internal/files"
)

//go:embed assets
var embedded embed.FS

// Assets are the kernel's files on disk, where a home can name them as its sources.
type Assets struct {
	mu    sync.Mutex
	files fs.FS
	// sizes has each file's length. A crash while unpacking leaves a file short.
	sizes map[string]int64
	dir   string
}

// New returns the assets, which unpack below parent into a folder named by their digest.
func New(parent string) (*Assets, error) {
	content, err := fs.Sub(embedded, "assets")
	if err != nil {
		return nil, err
	}
	a, sum := &Assets{files: content, sizes: map[string]int64{}}, sha256.New()
	err = fs.WalkDir(content, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(content, path)
		a.sizes[path] = int64(len(data))
		sum.Write(append([]byte(path+"\x00"), data...))
		return err
	})
	a.dir = filepath.Join(parent, fmt.Sprintf("kernel-%.8x", sum.Sum(nil)))
	return a, err
}

// Unpack makes sure that the files are there.
func (a *Assets) Unpack() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for path, size := range a.sizes {
		if info, err := os.Stat(filepath.Join(a.dir, path)); err != nil || info.Size() != size {
			return errors.Join(files.RemoveTree(a.dir), os.CopyFS(a.dir, a.files))
		}
	}
	return nil
}

// Instructions returns the file of a block: "oats", "local-soul",
// "instance-boundary", or "work-" and a work mode.
func (a *Assets) Instructions(name string) string {
	return filepath.Join(a.dir, "instructions", name+".md")
}

// Skills returns the directory of the kernel's skills.
func (a *Assets) Skills() string { return filepath.Join(a.dir, "skills") }
