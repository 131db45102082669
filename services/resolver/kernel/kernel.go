// Package kernel holds the instructions and skills that every instance gets.
package kernel

import (
	"embed"
	"io/fs"
	"path/filepath"

	"oats.example/oats/services/resolver/assets"
)

//go:embed assets
var embedded embed.FS

// Assets are the kernel's files on disk, where a home can name them as its sources.
type Assets struct{ *assets.Folder }

// New returns the assets, which unpack below parent.
func New(parent string) (*Assets, error) {
	content, _ := fs.Sub(embedded, "assets") // The name is valid.
	folder, err := assets.New(parent, "kernel", content, nil)
	return &Assets{folder}, err
}

// Instructions returns the file of a block: "oats", "local-soul",
// "instance-boundary", or "work-" and a work mode.
func (a *Assets) Instructions(name string) string {
	return filepath.Join(a.Dir, "instructions", name+".md")
}

// Skills returns the directory of the kernel's skills.
func (a *Assets) Skills() string { return filepath.Join(a.Dir, "skills") }
