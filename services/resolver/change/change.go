// Package change makes several changes to a workspace's files as one. A [Set]
// is plain data, so that it can be journalled and applied again after a crash.
package change

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Set is changes that are made together or not at all.
type Set struct {
	// Stages are scratch directories, each on the file system of the trees that it serves.
	Stages []string `json:"stages,omitempty"`
	Swaps  []Swap   `json:"swaps,omitempty"`
	Writes []Write  `json:"writes,omitempty"`
	// Dirs are made last.
	Dirs []string `json:"dirs,omitempty"`
}

// Swap puts the tree From in the place of To, which goes to Aside. Without From it only takes To away.
type Swap struct {
	From  string `json:"from,omitempty"`
	To    string `json:"to"`
	Aside string `json:"aside"`
}

// Write replaces a file that still holds Before. Nil stands for no file.
type Write struct {
	Path   string `json:"path"`
	Before []byte `json:"before"`
	After  []byte `json:"after"`
}

// Read returns what a [Write] of path has as Before.
func Read(path string) ([]byte, error) {
	const limit = 4 << 20
	info, err := os.Stat(path)
	if files.Missing(err) {
		return nil, nil
	} else if err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		return nil, events.Errorf(events.CodeBadArgs, "%s is not a regular file of at most 4 MiB", path).WithRemedy("move it away")
	}
	return os.ReadFile(path)
}

// Check fails with [events.CodeEditConflict] if a file has changed since it was read.
func (s *Set) Check() error {
	for _, w := range s.Writes {
		if now, err := Read(w.Path); err != nil {
			return err
		} else if !bytes.Equal(now, w.Before) && !bytes.Equal(now, w.After) {
			return events.Errorf(events.CodeEditConflict, "%s was changed by something else meanwhile, so nothing was done", w.Path).WithRemedy("run the command again")
		}
	}
	return nil
}

// Apply makes the changes that have not been made yet. If one fails, all are undone.
func (s *Set) Apply() error {
	err := s.Check()
	for i := 0; i < len(s.Swaps) && err == nil; i++ {
		err = s.Swaps[i].apply()
	}
	for i := 0; i < len(s.Writes) && err == nil; i++ {
		err = replace(s.Writes[i].Path, s.Writes[i].Before, s.Writes[i].After)
	}
	for i := 0; i < len(s.Dirs) && err == nil; i++ {
		err = os.MkdirAll(s.Dirs[i], 0o777)
	}
	if err == nil {
		return nil
	}
	for _, w := range slices.Backward(s.Writes) {
		err = errors.Join(err, replace(w.Path, w.After, w.Before))
	}
	for _, swap := range slices.Backward(s.Swaps) {
		err = errors.Join(err, swap.undo())
	}
	return err
}

// Clean removes the stages, and with them what was swapped out.
func (s *Set) Clean() (err error) {
	for _, stage := range s.Stages {
		err = errors.Join(err, files.RemoveTree(stage))
	}
	return err
}

func (s Swap) apply() error {
	if s.From != "" && !files.Exists(s.From) {
		return nil
	}
	if files.Exists(s.To) {
		if err := os.Rename(s.To, s.Aside); err != nil {
			return err
		}
	}
	if s.From == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.To), 0o777); err != nil {
		return err
	}
	return os.Rename(s.From, s.To)
}

func (s Swap) undo() error {
	if s.From != "" && !files.Exists(s.From) && files.IsDir(filepath.Dir(s.From)) {
		if err := os.Rename(s.To, s.From); err != nil {
			return err
		}
	}
	if !files.Exists(s.Aside) {
		return nil
	}
	return os.Rename(s.Aside, s.To)
}

// replace does nothing unless the file holds from. It keeps the file's mode.
func replace(path string, from, to []byte) error {
	if now, err := Read(path); err != nil || !bytes.Equal(now, from) || bytes.Equal(from, to) {
		return err
	} else if to == nil {
		return files.Remove(path)
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := files.Write(path, to, mode); err != nil {
		return err
	}
	return files.Sync(filepath.Dir(path))
}
