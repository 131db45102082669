package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Copy says how to copy a tree. Modes and links are kept; sockets, pipes and
// devices hold no data and are left out.
type Copy struct {
	// Link makes hard links wherever the file system allows.
	Link bool
	// Times keeps each file's time of modification.
	Times bool
	// Verify keeps times too. It syncs each copy, reads it back and compares it.
	Verify bool
	// Skip leaves out the entry at a relative path, and all below it.
	Skip func(rel string) bool
}

// Tree copies the file or tree at from to the new path to.
func (c Copy) Tree(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	return c.entry(from, to, ".", info.Mode().Type())
}

func (c Copy) entry(from, to, rel string, kind fs.FileMode) error {
	switch {
	case c.Skip != nil && c.Skip(rel):
		return nil
	case kind.IsDir():
		return c.dir(from, to, rel)
	case kind&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !kind.IsRegular(), c.Link && os.Link(from, to) == nil:
		return nil
	}
	return c.file(from, to)
}

func (c Copy) dir(from, to, rel string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, info.Mode().Perm()|0o700); err != nil {
		return err
	}
	for _, e := range entries {
		if err := c.entry(filepath.Join(from, e.Name()), filepath.Join(to, e.Name()), filepath.Join(rel, e.Name()), e.Type()); err != nil {
			return err
		}
	}
	if c.Verify {
		return Sync(to)
	}
	return nil
}

func (c Copy) file(from, to string) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	if err = target.Chmod(info.Mode().Perm()); err == nil && (c.Times || c.Verify) {
		err = os.Chtimes(to, info.ModTime(), info.ModTime())
	}
	if err != nil || !c.Verify {
		return err
	}
	return errors.Join(target.Sync(), compare(source, target))
}

func compare(source, target *os.File) error {
	var sums [2]string
	for i, f := range []*os.File{source, target} {
		hash := sha256.New()
		if _, err := io.Copy(hash, io.NewSectionReader(f, 0, 1<<62)); err != nil {
			return err
		}
		sums[i] = string(hash.Sum(nil))
	}
	if sums[0] != sums[1] {
		return fmt.Errorf("the copy of %s differs from it", source.Name())
	}
	return nil
}
