package unit

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oats.example/oats/internal/environ"
)

const oddProgram = `/opt/a "b" & 100%/oats`

func TestALaunchAgentIsLoadedAndRemoved(t *testing.T) {
	home := t.TempDir()
	standIn := "#!/bin/sh\necho \"$1\" >>\"$HOME/calls\"\n"
	if err := os.WriteFile(filepath.Join(home, "launchctl"), []byte(standIn), 0o755); err != nil {
		t.Fatal(err)
	}
	u := For("darwin", oddProgram, "/state", environ.Env{"HOME=" + home, "PATH=" + home})
	if err := u.Install(t.Context()); err != nil {
		t.Fatal(err)
	}
	var plist struct {
		Keys []string `xml:"dict>key"`
		Argv []string `xml:"dict>array>string"`
	}
	text, _ := os.ReadFile(u.File)
	if err := xml.Unmarshal(text, &plist); err != nil || plist.Argv[0] != oddProgram || !slices.Contains(plist.Keys, "AbandonProcessGroup") {
		t.Fatalf("%v in %s", err, text)
	}
	err := u.Uninstall(t.Context())
	if calls, _ := os.ReadFile(filepath.Join(home, "calls")); err != nil || u.Installed() || string(calls) != "bootstrap\nprint\nbootout\n" {
		t.Fatalf("%v after %s", err, calls)
	}
}

func TestASystemdUnitQuotesItsPaths(t *testing.T) {
	u := For("linux", oddProgram, "/nowhere/.oats", environ.Env{"HOME=/nowhere"})
	if u.File != "/nowhere/.config/systemd/user/oats.service" || !strings.Contains(u.text, `ExecStart="/opt/a \"b\" & 100%%/oats" daemon`) {
		t.Fatalf("%s holds %s", u.File, u.text)
	}
}
