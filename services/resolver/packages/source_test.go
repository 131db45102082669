package packages

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func TestSourcesAsALockHasThem(t *testing.T) {
	for text, want := range map[string]string{
		"git:host.example/org/repo":            "git:https://host.example/org/repo.git@abc",
		"git:host.example/org/repo.git@v1#pkg": "git:https://host.example/org/repo.git@v1",
		"git@host.example:repo.git@v1":         "git:git@host.example:repo.git@v1",
		"ssh://git@host.example/org/repo":      "git:ssh://git@host.example/org/repo@abc",
		"git://host.example/repo#.":            "git:git://host.example/repo@abc",
		"~/a@b#c":                              "path:/home/a@b#c",
		"../p":                                 "path:/p",
		"acme.notes@v2":                        "catalog:acme.notes@v2",
		"acme.notes":                           "catalog:acme.notes",
		"git:host.example/org/repo@--upload":   "",
		"git:host.example/org/repo#../up":      "",
		"git:ext::sh/a/b@":                     "",
		"https://ghp_dummy@host.example/repo":  "",
		"https://me:secret@host.example/repo":  "",
		"org/repo":                             "",
		"":                                     "",
	} {
		if s, err := ParseSource(text, "/base", "/home"); (err != nil) != (want == "") || err == nil && s.Pinned("abc") != want {
			t.Errorf("%q: %q, %v", text, s.Pinned("abc"), err)
		}
	}
}

func TestALockedSourceReadsBackTheSame(t *testing.T) {
	pieces := []string{"git:", "git@", "https://", "path:", "catalog:", "h.example", "/", "/org/repo", ":", "@", "v1", "#", ".", "-", ".git"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "pieces"), "")
		s, err := ParseSource(text, "/base", "/home")
		if err != nil {
			return
		}
		back, err := Locked(events.LockedPackage{Source: s.Pinned("abc")}, "/elsewhere")
		if err != nil || back.Dir+back.URL+back.ID != s.Dir+s.URL+s.ID || back.Pinned("abc") != s.Pinned("abc") {
			t.Fatalf("%q is locked as %q, and read back as %+v, %v", text, s.Pinned("abc"), back, err)
		}
	})
}
