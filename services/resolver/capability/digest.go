package capability

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"oats.example/oats/internal/collation"
	"oats.example/oats/internal/layout"
)

// Coverage says what a digest leaves out.
type Coverage int

// The kinds of digest.
const (
	// Whole leaves nothing out. It is that of an installed capability, and of an approval.
	Whole Coverage = iota
	// Bare is that of a version 1 row: without the top oats-lock.json.
	Bare
	// Working is Bare without the top .git, for a directory that is used in place.
	Working
	// Package is Working without any node_modules.
	Package
)

func (c Coverage) skips(name string) bool {
	return c >= Bare && name == layout.Lock || c >= Working && name == ".git" || c == Package && path.Base(name) == "node_modules"
}

// Digest hashes a directory's files and links, bit for bit as OATS for Node
// does. Modes, times and empty directories add nothing.
func Digest(dir string, coverage Coverage) (string, error) {
	return (&digester{top: dir, coverage: coverage}).run()
}

type digester struct {
	top      string
	coverage Coverage
	// listed, if set, hears of each directory before any entry of it is read.
	listed func(dir string, names []string)
	sum    hash.Hash
}

func (d *digester) run() (string, error) {
	d.sum = sha256.New()
	if err := d.dir(""); err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256-%x", d.sum.Sum(nil)), nil
}

func (d *digester) dir(rel string) error {
	entries, err := os.ReadDir(filepath.Join(d.top, rel))
	collation.SortFunc(entries, fs.DirEntry.Name)
	if d.listed != nil {
		names := []string{"."}
		for _, entry := range entries {
			if !entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		d.listed(filepath.Join(d.top, rel), names)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		name := path.Join(rel, entries[i].Name())
		switch kind := entries[i].Type(); {
		case d.coverage.skips(name):
		case kind.IsDir():
			err = d.dir(name)
		case kind&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(filepath.Join(d.top, name))
			d.sum.Write([]byte(name + "\x00symlink\x00" + target + "\x00"))
		case kind.IsRegular():
			d.sum.Write([]byte(name + "\x00file\x00"))
			err = Feed(d.sum, filepath.Join(d.top, name))
			d.sum.Write([]byte{0})
		}
	}
	return err
}

// Feed adds a file's content to a hash.
func Feed(sum hash.Hash, file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(sum, f)
	return err
}
