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
)

// Digest hashes a directory's files and links, bit for bit as OATS for Node
// does. Modes, times and empty directories add nothing.
func Digest(dir string) (string, error) {
	sum := sha256.New()
	if err := digestDir(sum, dir, ""); err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256-%x", sum.Sum(nil)), nil
}

func digestDir(sum hash.Hash, top, rel string) error {
	entries, err := os.ReadDir(filepath.Join(top, rel))
	collation.SortFunc(entries, fs.DirEntry.Name)
	for i := 0; i < len(entries) && err == nil; i++ {
		name := path.Join(rel, entries[i].Name())
		switch kind := entries[i].Type(); {
		case kind.IsDir():
			err = digestDir(sum, top, name)
		case kind&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(filepath.Join(top, name))
			sum.Write([]byte(name + "\x00symlink\x00" + target + "\x00"))
		case kind.IsRegular():
			sum.Write([]byte(name + "\x00file\x00"))
			err = Feed(sum, filepath.Join(top, name))
			sum.Write([]byte{0})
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
