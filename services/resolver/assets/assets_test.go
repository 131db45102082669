package assets

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"oats.example/oats/internal/files"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpacked(t *testing.T, parent, text string) *Folder {
	t.Helper()
	f, err := New(parent, "acme.my-notes", fstest.MapFS{"skills/SKILL.md": {Data: []byte(text)}}, []byte("#!/bin/sh\n"))
	check(t, err)
	check(t, f.Unpack())
	return f
}

func TestAnEditOfTheSameSizeIsMendedThoughTheFileWasKnownToBeRight(t *testing.T) {
	f := unpacked(t, t.TempDir(), "right")
	for len(f.intact) < len(f.content) {
		time.Sleep(10 * time.Millisecond) // A stamp counts only once the file system's clock has moved on.
		check(t, f.Unpack())
	}
	file := filepath.Join(f.Dir, "skills/SKILL.md")
	check(t, os.WriteFile(file, []byte("wrong"), 0o644))
	check(t, f.Unpack())
	if text, _ := os.ReadFile(file); string(text) != "right" {
		t.Errorf("it holds %q", text)
	}
}

func TestOnlyFoldersThatNothingNamesArePruned(t *testing.T) {
	parent, records := t.TempDir(), t.TempDir()
	current, used, unused := unpacked(t, parent, "3"), unpacked(t, parent, "2"), unpacked(t, parent, "1")
	check(t, os.Mkdir(filepath.Join(parent, "put-here-by-hand"), 0o755))
	check(t, os.WriteFile(filepath.Join(parent, unpacking+"cut"), nil, 0o644))
	check(t, os.WriteFile(filepath.Join(records, "damaged.json"), []byte(`{"dir": "`+used.Dir), 0o600))

	loop := filepath.Join(records, "a-loop.json")
	check(t, os.Symlink(loop, loop))
	if err := Prune(parent, []*Folder{current}, records); err == nil || !files.Exists(unused.Dir) {
		t.Fatalf("a record could not be read, yet it pruned: %v", err)
	}
	check(t, os.Remove(loop))

	check(t, Prune(parent, []*Folder{current}, filepath.Join(records, "none"), records))
	left, _ := filepath.Glob(filepath.Join(files.Canonical(parent), "*"))
	want := []string{current.Dir, used.Dir, filepath.Join(files.Canonical(parent), "put-here-by-hand")}
	if slices.Sort(want); !slices.Equal(left, want) {
		t.Errorf("left %q, want %q", left, want)
	}
}
