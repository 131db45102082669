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
// No files give "".
func fingerprint(top string, paths, skip []string) (digest string, nestedRepo bool, err error) {
	sum, count := sha256.New(), 0
	for _, path := range paths {
		err := filepath.WalkDir(filepath.Join(top, path), func(file string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			rel, _ := filepath.Rel(top, file)
			if slices.ContainsFunc(skip, func(s string) bool { return files.Within(s, rel) }) {
				if entry.IsDir() {
					return fs.SkipDir
				}
				return nil
			}
			nestedRepo = nestedRepo || entry.Name() == ".git"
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
			return "", nestedRepo, err
		}
	}
	if count == 0 {
		return "", nestedRepo, nil
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nestedRepo, nil
}

// homePrint leaves out what OATS itself rewrites, and a work tree that is inspected apart.
func homePrint(home string, ownsTree bool) (string, error) {
	skip := []string{layout.Record, layout.Quarantine, filepath.Join(layout.Bin, "oats")}
	if ownsTree {
		skip = append(skip, layout.Work)
	}
	digest, _, err := fingerprint(home, []string{"."}, skip)
	return digest, err
}
