package capability

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/lock"
)

func tree(t *testing.T, content map[string]string) string {
	t.Helper()
	dir := files.Canonical(t.TempDir())
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDigestsAreThoseOfOATSForNode(t *testing.T) {
	one := tree(t, map[string]string{"a.txt": "hi\n"})
	two := tree(t, map[string]string{"_z": "4", ".h": "5", "a/x": "1", "a-b": "6", "a.md": "3", "A.md": "9", "B/y": "2", "node_modules/m": "7", "oats-lock.json": "8"})
	three := tree(t, map[string]string{ManifestFile: `{"capability":"x.c","version":"1.0.0","description":"d"}`})
	pin := lock.Pin{
		ID: "x.c", LockedCapability: events.LockedCapability{Version: "1.0.0", Package: "x.p", Path: "c"},
		From: events.LockedPackage{Version: "1.0.0", Source: "path:/p", Commit: lock.Local, Path: "."},
	}
	err := errors.Join(os.Mkdir(two+"/empty", 0o777), os.Symlink("a.md", two+"/ln"), files.WriteJSON(filepath.Join(three, lock.InstallationFile), pin.Installation()))
	if err != nil {
		t.Fatal(err)
	}
	const first = "1e9fed9b5b2a292169dc11bbb2d6e3ac35e159d8a95ac096394a92ad0d463ebf"
	for i, c := range []struct {
		dir      string
		coverage Coverage
		want     string
	}{
		{one, Whole, first},
		{one, Package, first},
		{one, Bare, first},
		{two, Whole, "c0c2f7e9041977011d53055e7040a5f42e3a8995088b7ff3e0f9128a59620ada"},
		{two, Package, "27baa6c9f7ffefe40966e9444df724ea150a90c66ac368fe93341f2114eaf2f4"},
		{two, Bare, "2edc6d1f5d52682261d993350bc9cabac37cfc0d5c67a1ab57d1057d34f00af1"},
		{three, Whole, "c6160df4b2b0f8a49343f6277dd0ef862bd5f2c9a9c9cbbfeb94139005631738"},
	} {
		if raw, _ := os.ReadFile(two + "/a.md"); c.dir == two && string(raw)+readFile(two+"/A.md") != "39" {
			continue // This file system does not tell a.md from A.md.
		}
		if got, err := Digest(c.dir, c.coverage); err != nil || got != "sha256-"+c.want {
			t.Errorf("vector %d: %s, %v", i, got, err)
		}
	}
}

func readFile(path string) string {
	raw, _ := os.ReadFile(path)
	return string(raw)
}

func TestARememberedDigestNeverHidesAChange(t *testing.T) {
	for name, alter := range map[string]func(dir string) error{
		"same size and time": func(dir string) error {
			info, err := os.Stat(dir + "/sub/a")
			return errors.Join(err, os.WriteFile(dir+"/sub/a", []byte("2"), 0o666), os.Chtimes(dir+"/sub/a", info.ModTime(), info.ModTime()))
		},
		"added":   func(dir string) error { return os.WriteFile(dir+"/sub/b", nil, 0o666) },
		"removed": func(dir string) error { return os.RemoveAll(dir + "/sub") },
		"renamed": func(dir string) error { return os.Rename(dir+"/sub/a", dir+"/sub/b") },
	} {
		dir, cache := tree(t, map[string]string{"sub/a": "1"}), &Digests{}
		var before string
		for start := time.Now(); len(cache.known) == 0; time.Sleep(10 * time.Millisecond) {
			if before, _ = cache.Of(dir, Whole); time.Since(start) > time.Minute {
				t.Fatal("nothing is ever remembered")
			}
		}
		err := alter(dir)
		want, _ := Digest(dir, Whole)
		if got, _ := cache.Of(dir, Whole); err != nil || got != want || got == before {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

func TestAManifestIsRefusedWithItsFileFieldAndCause(t *testing.T) {
	for extra, want := range map[string]string{
		`"skills": "skills"`:                                  "oats.json: skills cannot be a JSON string",
		"\n\n\"layer\": \"tasks\",":                           "oats.json:3: invalid character",
		`"layer": "task"`:                                     `layer cannot be "task"; did you mean "tasks"?`,
		`"souls": {}`:                                         "souls is not allowed",
		`"command": "My Tool"`:                                "command cannot be",
		`"hooks": {"spwan": "x"}`:                             `hooks.spwan is not a hook event; did you mean "spawn"?`,
		`"on": {"spawn": "x"}`:                                "on.spawn is not an event type",
		`"commands": {"a": " "}`:                              "commands.a has no command",
		`"operations": {"a": {"command": "b"}}`:               "operations.a.command is \"b\"",
		`"environmentNamespaces": ["LD_"]`:                    "environmentNamespaces cannot hold",
		`"requires": [{"why": "w"}]`:                          "requires.0 names no command",
		`"requires": [{"runtime": "pi", "package": "-x"}]`:    "requires.0 names no usable package",
		`"settings": {"a": {"default": 1, "values": [2, 3]}}`: "settings.a.default is not among",
	} {
		_, err := Read(tree(t, map[string]string{ManifestFile: `{"capability": "a.b", "version": "1", "description": "d", ` + extra + "}"}))
		if !errors.Is(err, events.CodeCapabilityBroken) || !strings.Contains(events.Classify(err, "").Explain(), want) {
			t.Errorf("%s: %v", extra, err)
		}
	}
}
