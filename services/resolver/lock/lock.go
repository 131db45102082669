// Package lock reads and writes oats-lock.json. Version 2 pins packages and
// their capabilities; version 1 pins capabilities that have no package.
package lock

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

// Local is the commit of a package that comes from a path.
const Local = "local"

// Lock is the lock of one level. One that has no file is empty.
type Lock struct {
	Level        string
	Packages     map[string]events.LockedPackage
	Capabilities map[string]events.LockedCapability
	Legacy       map[string]Legacy
	// Raw is the file as it was read, or nil.
	Raw []byte
}

// Legacy is a row of a version 1 lock.
type Legacy struct {
	Source             string `json:"source"`
	Version            string `json:"version"`
	Commit             string `json:"commit,omitempty"`
	Integrity          string `json:"integrity"`
	TrustedExecutables bool   `json:"trustedExecutables"`
}

type version1 struct {
	Version      int               `json:"lockfileVersion"`
	Capabilities map[string]Legacy `json:"capabilities"`
}

type version2 struct {
	Version      int                                `json:"lockfileVersion"`
	Packages     map[string]events.LockedPackage    `json:"packages"`
	Capabilities map[string]events.LockedCapability `json:"capabilities"`
}

// File returns the lock's path.
func (l *Lock) File() string { return filepath.Join(l.Level, layout.Lock) }

// Read reads and checks the lock of a level.
func Read(level string) (*Lock, error) {
	l := &Lock{Level: level, Packages: map[string]events.LockedPackage{}, Capabilities: map[string]events.LockedCapability{}, Legacy: map[string]Legacy{}}
	if !files.Exists(l.File()) {
		return l, nil
	}
	file := jsonfile.File{Path: l.File(), Code: events.CodeInvalidLock}
	if info, err := os.Stat(file.Path); err != nil || !info.Mode().IsRegular() || info.Size() > jsonfile.MaxSize {
		return l, file.Fail("the lock", "restore it from git", "is not a regular file of at most 1 MiB")
	}
	var err error
	if l.Raw, err = os.ReadFile(file.Path); err != nil {
		return l, err
	}
	text, err := files.Text(bytes.NewReader(l.Raw), jsonfile.MaxSize)
	var head struct {
		Version json.Number `json:"lockfileVersion"`
	}
	if err = cmp.Or(err, file.Decode([]byte(text), &head)); err != nil {
		return l, err
	}
	switch head.Version {
	case "1", "":
		var content version1
		err = file.Decode([]byte(text), &content)
		maps.Copy(l.Legacy, content.Capabilities)
	case "2":
		var content version2
		file.Strict = true
		err = file.Decode([]byte(text), &content)
		maps.Copy(l.Packages, content.Packages)
		maps.Copy(l.Capabilities, content.Capabilities)
	default:
		err = file.Fail("lockfileVersion", "install the oats that wrote it", "is %s, and this oats reads 1 and 2", head.Version)
	}
	return l, cmp.Or(err, l.validate(file))
}

// Upward reads the locks at and above a directory, nearest first.
func Upward(dir string) ([]*Lock, error) {
	var locks []*Lock
	for at := range files.Upward(dir) {
		if l, err := Read(at); err != nil {
			return nil, err
		} else if l.Raw != nil {
			locks = append(locks, l)
		}
	}
	return locks, nil
}

// ValidID reports whether id may name a package, or a capability in one. Such an id is a safe file name.
func ValidID(id string) bool {
	const first = "abcdefghijklmnopqrstuvwxyz0123456789"
	return id != "" && len(id) <= 200 && strings.Contains(first, id[:1]) && strings.Trim(id, first+"._-") == ""
}

func (l *Lock) validate(file jsonfile.File) error {
	const remedy = "restore the lock from git, or take the row out and install again"
	digest, commit := regexp.MustCompile(`^sha256-[0-9a-f]+$`), regexp.MustCompile(`^(local|[0-9a-f]{7,})$`)
	for _, id := range slices.Sorted(maps.Keys(l.Packages)) {
		switch row := l.Packages[id]; {
		case !ValidID(id) || row.Source == "" || row.Version == "" || !digest.MatchString(row.Integrity) || !commit.MatchString(row.Commit):
			return file.Fail("packages."+id, remedy, "needs a lowercase id, a source, a version, a commit and an integrity")
		case !filepath.IsLocal(row.Path):
			return file.Fail("packages."+id+".path", remedy, "cannot be %q", row.Path)
		case slices.ContainsFunc(row.Dependencies, func(id string) bool { return l.Packages[id].Source == "" }):
			return file.Fail("packages."+id+".dependencies", remedy, "names a package that is not locked")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.Capabilities)) {
		switch row := l.Capabilities[id]; {
		case !ValidID(id) || row.Version == "" || !digest.MatchString(row.Integrity):
			return file.Fail("capabilities."+id, remedy, "needs a lowercase id, a version and an integrity")
		case !filepath.IsLocal(row.Path):
			return file.Fail("capabilities."+id+".path", remedy, "cannot be %q", row.Path)
		case l.Packages[row.Package].Source == "":
			return file.Fail("capabilities."+id+".package", remedy, "names %q, which is not locked", row.Package)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.Legacy)) {
		if row := l.Legacy[id]; !digest.MatchString(row.Integrity) || row.Commit != "" && !commit.MatchString(row.Commit) {
			return file.Fail("capabilities."+id, remedy, "has no usable integrity or commit")
		}
	}
	return nil
}

// Encode returns the lock's file, with its ids sorted.
func (l *Lock) Encode() ([]byte, error) {
	switch {
	case len(l.Legacy) == 0:
		return files.JSON(version2{2, l.Packages, l.Capabilities})
	case len(l.Packages) == 0:
		return files.JSON(version1{1, l.Legacy})
	}
	return nil, events.Errorf(events.CodeLegacyLock, "%s cannot hold both packages and capabilities without one (%s)", l.File(), strings.Join(slices.Sorted(maps.Keys(l.Legacy)), ", ")).
		WithRemedy("install them at different levels, or give the capability an oats-package.json")
}

// Provided lists the capabilities of a package.
func (l *Lock) Provided(pkg string) []string {
	return slices.DeleteFunc(l.IDs(), func(id string) bool { return l.Capabilities[id].Package != pkg })
}

// IDs lists the capabilities of either version.
func (l *Lock) IDs() []string {
	ids := slices.AppendSeq(slices.AppendSeq([]string{}, maps.Keys(l.Capabilities)), maps.Keys(l.Legacy))
	slices.Sort(ids)
	return ids
}

// Pin is all that a lock says about one capability. Without a package, Package is empty.
type Pin struct {
	ID, Level string
	events.LockedCapability
	From events.LockedPackage
}

// Pin returns the rows of a capability, or nil.
func (l *Lock) Pin(id string) *Pin {
	if row, ok := l.Capabilities[id]; ok {
		return &Pin{ID: id, Level: l.Level, LockedCapability: row, From: l.Packages[row.Package]}
	} else if row, ok := l.Legacy[id]; ok {
		return &Pin{
			ID: id, Level: l.Level, LockedCapability: events.LockedCapability{Version: row.Version, Path: ".", Integrity: row.Integrity},
			From: events.LockedPackage{Source: row.Source, Path: ".", Version: row.Version, Commit: row.Commit, Integrity: row.Integrity},
		}
	}
	return nil
}

// InstallationFile says where an installed capability came from. It is part of the digest.
const InstallationFile = ".oats-installation.json"

// Installation is the content of an [InstallationFile], in the order of its keys.
type Installation struct {
	SchemaVersion  int    `json:"schemaVersion"`
	Capability     string `json:"capability"`
	Version        string `json:"version"`
	Package        string `json:"package"`
	PackageVersion string `json:"packageVersion"`
	Source         string `json:"source"`
	Commit         string `json:"commit"`
	PackagePath    string `json:"packagePath"`
	CapabilityPath string `json:"capabilityPath"`
}

// Installation returns what the capability's [InstallationFile] must hold.
func (p *Pin) Installation() Installation {
	return Installation{1, p.ID, p.Version, p.Package, p.From.Version, p.From.Source, p.From.Commit, p.From.Path, p.Path}
}

// Set writes the row of a capability.
func (l *Lock) Set(pin *Pin) {
	if pin.Package != "" {
		l.Capabilities[pin.ID] = pin.LockedCapability
		return
	}
	row := Legacy{Source: pin.From.Source, Version: pin.Version, Integrity: pin.Integrity}
	if pin.From.Commit != Local {
		row.Commit = pin.From.Commit
	}
	row.TrustedExecutables = l.Legacy[pin.ID].TrustedExecutables && l.Legacy[pin.ID].Integrity == row.Integrity
	l.Legacy[pin.ID] = row
}
