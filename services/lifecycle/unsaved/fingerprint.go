package unsaved

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
)

// fingerprint sums up files by their metadata, without reading them. Any
// write changes a file's change time, so it can only err towards saving.
// No files give "". It also returns the directories that have a .git.
//
// It skips what it comes to, but not a path that it is given below that. So an
// untracked file among tracked ones is never disposable, whatever a config says.
func fingerprint(top string, paths, skip []string) (digest string, nested []string, err error) {
	sum, count := sha256.New(), 0
	for _, path := range paths {
		err := filepath.WalkDir(filepath.Join(top, path), func(file string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			rel, _ := filepath.Rel(top, file)
			if slices.ContainsFunc(skip, func(s string) bool { return filepath.Clean(s) == rel }) {
				if entry.IsDir() {
					return fs.SkipDir
				}
				return nil
			}
			if entry.Name() == ".git" {
				nested = append(nested, filepath.Dir(file))
			}
			if !entry.Type().IsRegular() && entry.Type()&fs.ModeSymlink == 0 {
				return nil
			}
			info, err := entry.Info()
			if err == nil {
				count++
				fmt.Fprintln(sum, rel, info.Mode(), info.Size(), files.Identity(info))
			}
			return err
		})
		if err != nil {
			return "", nested, err
		}
	}
	if count == 0 {
		return "", nested, nil
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nested, nil
}

// homePrint leaves out what OATS itself rewrites, and a work tree that is inspected apart.
func homePrint(home string, ownsTree bool) (digest string, nested []string, err error) {
	skip := []string{layout.Record, layout.Quarantine, filepath.Join(layout.Bin, "oats")}
	if ownsTree {
		skip = append(skip, layout.Work)
	}
	return fingerprint(home, []string{"."}, skip)
}
