package assets

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
)

// Prune removes the folders of other releases from parent, but for those that
// a file below one of the users names. The files are searched, not decoded, so
// one that is damaged or in a newer format counts too. If one cannot be read,
// nothing is removed. Nothing may be unpacking meanwhile.
func Prune(parent string, current []*Folder, users ...string) error {
	entries, err := os.ReadDir(parent)
	if files.Missing(err) {
		return nil
	}
	var unused []string
	for _, entry := range entries {
		name := entry.Name()
		isCurrent := slices.ContainsFunc(current, func(f *Folder) bool { return filepath.Base(f.Dir) == name })
		if strings.HasPrefix(name, unpacking) || entry.IsDir() && NameOf(name) != "" && !isCurrent {
			unused = append(unused, name)
		}
	}
	for i := 0; i < len(users) && err == nil; i++ {
		unused, err = notNamedBelow(users[i], unused)
	}
	if err != nil {
		return err
	}
	for _, name := range unused {
		err = errors.Join(err, files.RemoveTree(filepath.Join(parent, name)))
	}
	return err
}

func notNamedBelow(dir string, names []string) ([]string, error) {
	err := filepath.WalkDir(files.Canonical(dir), func(path string, entry fs.DirEntry, err error) error {
		if len(names) == 0 {
			return fs.SkipAll
		}
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(path)
			names = slices.DeleteFunc(names, func(name string) bool { return bytes.Contains(text, []byte(name)) })
		}
		if files.Missing(err) {
			return nil
		}
		return err
	})
	return names, err
}
