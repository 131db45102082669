package packages

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
)

const npmLock = "package-lock.json"

// module is a row of a package-lock.json.
type module struct {
	Dev, Peer, Optional, HasInstallScript bool
	OS, CPU, Libc                         []string
	Resolved                              string
}

// unfit says why a module would not give the same bytes on every host, or would run code while it is installed.
func (m module) unfit() string {
	switch {
	case m.Dev || m.Peer:
	case m.Optional:
		return "is optional"
	case len(m.OS)+len(m.CPU)+len(m.Libc) > 0:
		return "is bound to a platform"
	case m.HasInstallScript:
		return "has an install script"
	case strings.HasPrefix(m.Resolved, "git"):
		return "comes from git, which makes npm run its scripts"
	case strings.HasPrefix(m.Resolved, "file:") && !filepath.IsLocal(m.Resolved[len("file:"):]):
		return "lies outside the capability"
	}
	return ""
}

// installModules runs `npm ci` in dir without running anyone's scripts.
func (f *Fetcher) installModules(ctx context.Context, id, dir string) error {
	refuse := func(format string, args ...any) error {
		return events.Errorf(events.CodeInvalidPackage, id+": "+format, args...).WithRemedy("a capability may depend only on plain JavaScript modules, in a lock of version 2 or 3")
	}
	var content struct{ Packages map[string]module }
	text, err := files.ReadText(filepath.Join(dir, npmLock), 64<<20)
	if err == nil {
		err = jsonfile.File{Path: npmLock, Code: events.CodeInvalidPackage}.Decode([]byte(text), &content)
	}
	if err != nil {
		return refuse("%v", err)
	} else if content.Packages == nil || files.Exists(filepath.Join(dir, "npm-shrinkwrap.json")) {
		return refuse("its dependencies cannot be checked")
	}
	for _, name := range capability.Names(content.Packages) {
		if cause := content.Packages[name].unfit(); cause != "" && name != "" {
			return refuse("the dependency %s %s", name, cause)
		}
	}
	if _, found := f.Env.LookPath("npm"); !found {
		return events.Errorf(events.CodeCapabilityRequires, "%s has a %s, and npm is not on the PATH", id, npmLock).WithRemedy("install Node.js")
	}
	if err := f.runNPM(ctx, dir); err != nil {
		return events.Errorf(events.CodeInvalidPackage, "npm ci failed for %s: %v", id, err).WithRemedy("check the network, and the capability's %s", npmLock)
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".node" && files.IsFile(path) {
			return refuse("%s is native code", strings.TrimPrefix(path, dir+"/"))
		}
		return err
	})
}

// runNPM lets npm see only the user's own settings. An .npmrc could send any
// variable of the caller to any registry, so the capability's is taken away
// meanwhile, and npm does not look for a workspace root that has another.
func (f *Fetcher) runNPM(ctx context.Context, dir string) (err error) {
	if settings, aside := filepath.Join(dir, ".npmrc"), f.place(); files.Exists(settings) {
		if err := os.Rename(settings, aside); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.Rename(aside, settings)) }()
	}
	argv := []string{"npm", "ci", "--omit=dev", "--omit=peer", "--ignore-scripts", "--no-audit", "--no-fund", "--git=false", "--workspaces=false"}
	_, err = proc.Run(ctx, proc.Cmd{Argv: argv, Dir: dir, Env: f.Env, Timeout: fetchTimeout})
	return err
}
