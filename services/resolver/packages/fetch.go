package packages

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/lock"
)

const fetchTimeout = 10 * time.Minute

// Fetcher brings packages into a stage.
type Fetcher struct {
	// Stage is a canonical scratch directory, and Dir where the user stands.
	Stage, Dir string
	Env        environ.Env
	// Step runs a part of the work under a name.
	Step func(name string, run func() error) error
}

// Package is a fetched and checked package.
type Package struct {
	Manifest
	// Dir is its copy in the stage.
	Dir string
	// Bare is set for a capability that has no package. It then lends its id and version.
	Bare         bool
	Row          events.LockedPackage
	Capabilities []Capability

	source Source
}

// Fetch copies and checks one package. With a commit it takes that, whatever the source's ref now leads to.
func (f *Fetcher) Fetch(ctx context.Context, s Source, commit string) (*Package, error) {
	p := &Package{source: s, Row: events.LockedPackage{Path: ".", Commit: lock.Local, Dependencies: []string{}}}
	name := cmp.Or(s.Dir, s.URL, s.ID)
	err := f.Step("fetch "+name, func() (err error) {
		if s.Dir != "" {
			p.Dir, err = f.copyLocal(s.Dir)
		} else {
			err = f.fetchRemote(ctx, p, commit)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if !hasManifest(p.Dir) {
		return nil, events.Errorf(events.CodeInvalidPackage, "%s has neither an %s nor an %s in %s", name, ManifestFile, capability.ManifestFile, p.Row.Path).
			WithRemedy("name the exact directory; after a git address that is #PATH, or #. for the top")
	}
	if err := p.read(); err != nil {
		// The user knows the source, not our copy of it.
		e := events.Classify(err, events.CodeInvalidPackage)
		e.Message = strings.ReplaceAll(e.Message, p.Dir, strings.TrimSuffix(name+"/"+p.Row.Path, "/."))
		return nil, e
	}
	coverage := capability.Package
	if p.Row.Source, p.Row.Version = s.Pinned(p.Row.Commit), p.Version; p.Bare {
		coverage, p.Row.Source = capability.Bare, strings.TrimSuffix(p.Row.Source+"#"+p.Row.Path, "#.")
	}
	p.Row.Integrity, err = capability.Digest(p.Dir, coverage)
	return p, err
}

func hasManifest(dir string) bool {
	return files.Exists(filepath.Join(dir, ManifestFile)) || files.Exists(filepath.Join(dir, capability.ManifestFile))
}

func (f *Fetcher) place() string { return filepath.Join(f.Stage, events.NewID()) }

func (f *Fetcher) copyLocal(dir string) (string, error) {
	if !files.IsDir(dir) {
		return "", events.Errorf(events.CodeInvalidSource, "%s is not a directory", dir).WithRemedy("name the directory that holds %s", ManifestFile)
	}
	dir, to := files.Canonical(dir), f.place()
	if !hasManifest(dir) {
		return to, nil // Whatever it is, it is not worth copying.
	}
	return to, files.Copy{Skip: func(rel string) bool { return rel == ".git" || filepath.Join(dir, rel) == f.Stage }}.Tree(dir, to)
}

func (f *Fetcher) fetchRemote(ctx context.Context, p *Package, commit string) (err error) {
	s := p.source
	if s.ID != "" {
		if s, err = f.lookUp(s); err != nil {
			return err
		}
	}
	top, commit, err := f.Clone(ctx, s.URL, cmp.Or(commit, s.Ref))
	if err != nil {
		return err
	}
	p.Row.Commit, p.Row.Path = commit, filepath.Clean(cmp.Or(s.Path, defaultPath))
	if s.Path == "" && !files.Exists(filepath.Join(top, defaultPath)) && !files.Exists(filepath.Join(top, ManifestFile)) && files.Exists(filepath.Join(top, capability.ManifestFile)) {
		p.Row.Path = "."
	}
	p.Dir, err = inside(top, p.Row.Path)
	return err
}

// Clone returns the files of a repository at a ref, or at its head, without .git.
func (f *Fetcher) Clone(ctx context.Context, url, ref string) (dir, commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	dir = f.place()
	repo := git.New(f.Env).In(f.Stage)
	if _, err := repo.Run(ctx, "clone", "--quiet", "--no-checkout", "--origin=origin", "--", url, dir); err != nil {
		return "", "", events.Errorf(events.CodeInvalidSource, "cannot fetch %s: %v", url, err).WithRemedy("check the address, the network and your git credentials")
	}
	// The bytes must be the same on every host, and none of the user's hooks is meant for this checkout.
	repo = repo.On(filepath.Join(dir, ".git"), dir).Config("core.autocrlf=false").Config("core.eol=lf").Config("core.hooksPath=" + os.DevNull)
	ref = cmp.Or(ref, "HEAD")
	for _, name := range []string{ref, "origin/" + ref, "FETCH_HEAD"} {
		if name == "FETCH_HEAD" {
			_, _ = repo.Run(ctx, "fetch", "--quiet", "origin", ref) // A commit that no branch holds any more may still be served.
		}
		if commit, err = repo.Run(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}"); err == nil {
			_, err = repo.Run(ctx, "checkout", "--quiet", "--force", "--detach", commit)
			return dir, commit, errors.Join(err, files.RemoveTree(filepath.Join(dir, ".git")))
		}
	}
	return "", "", events.Errorf(events.CodeInvalidSource, "%s has no ref %q", url, ref).WithRemedy("name one of its tags, branches or commits")
}

// Closure fetches a package and all that it depends on. It comes last, after its dependencies.
func (f *Fetcher) Closure(ctx context.Context, s Source) ([]*Package, error) {
	c := &closure{Fetcher: f}
	_, err := c.visit(ctx, s, nil)
	return c.done, err
}

type closure struct {
	*Fetcher
	done []*Package
}

func (c *closure) visit(ctx context.Context, s Source, parents []string) (*Package, error) {
	if i := slices.IndexFunc(c.done, func(p *Package) bool { return p.source == s }); i >= 0 {
		return c.done[i], nil
	}
	p, err := c.Fetch(ctx, s, "")
	if err != nil {
		return nil, err
	} else if slices.Contains(parents, p.ID) {
		return nil, events.Errorf(events.CodeDependencyCycle, "packages depend on each other: %s -> %s", strings.Join(parents, " -> "), p.ID).WithRemedy("take one dependency out")
	} else if p.Bare && len(parents) > 0 {
		return nil, events.Errorf(events.CodeInvalidPackage, "the dependency %s has no %s", p.Row.Source, ManifestFile).WithRemedy("depend on a package")
	}
	if i := slices.IndexFunc(c.done, func(other *Package) bool { return other.ID == p.ID }); i >= 0 {
		if c.done[i].Row.Integrity != p.Row.Integrity {
			return nil, Duplicate(p, c.done[i].Row)
		}
		return c.done[i], nil
	}
	for _, text := range p.Dependencies {
		needed, err := ParseSource(text, s.Dir, c.Env.Get("HOME"))
		if err == nil && needed.URL != "" && needed.Ref == "" {
			err = events.Errorf(events.CodeInvalidSource, "%s depends on %s without a ref", p.ID, text).WithRemedy("add @TAG or @COMMIT to the dependency")
		} else if err == nil && needed.Dir != "" && s.Dir == "" {
			err = events.Errorf(events.CodeInvalidSource, "%s is fetched, and cannot depend on the local path %s", p.ID, text).WithRemedy("depend on a git address or a package of the catalog")
		}
		if err != nil {
			return nil, err
		}
		dependency, err := c.visit(ctx, needed, append(slices.Clone(parents), p.ID))
		if err != nil {
			return nil, err
		}
		p.Row.Dependencies = append(p.Row.Dependencies, dependency.ID)
	}
	slices.Sort(p.Row.Dependencies)
	p.Row.Dependencies, c.done = slices.Compact(p.Row.Dependencies), append(c.done, p)
	return p, nil
}

// Duplicate is the error for a package whose id is taken by one from another source.
func Duplicate(p *Package, other events.LockedPackage) error {
	return events.Errorf(events.CodeDuplicatePackage, "%s comes both from %s and from %s", p.ID, other.Source, p.Row.Source).
		WithRemedy("use one source for it; `oats update --to` changes a ref, and `oats remove` frees the id")
}

// Lay makes a capability's installed form in the stage, and returns its directory and its digest.
func (f *Fetcher) Lay(ctx context.Context, p *Package, c Capability, pin *lock.Pin) (dir, digest string, err error) {
	dir = f.place()
	if err := (files.Copy{}).Tree(c.Dir, dir); err != nil || p.Bare {
		return dir, p.Row.Integrity, err
	}
	if files.Exists(filepath.Join(dir, "package.json")) && files.Exists(filepath.Join(dir, npmLock)) {
		err = f.Step("npm ci for "+c.ID, func() error { return f.installModules(ctx, c.ID, dir) })
		// Its dependencies may have brought links.
		err = cmp.Or(err, (&Package{Dir: dir}).checkLinks(dir))
	}
	if err = cmp.Or(err, files.WriteJSON(filepath.Join(dir, lock.InstallationFile), pin.Installation())); err != nil {
		return "", "", err
	}
	digest, err = capability.Digest(dir, capability.Whole)
	return dir, digest, err
}
