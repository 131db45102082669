package packages

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/lock"
)

// ManifestFile is the name of a package's manifest.
const ManifestFile = "oats-package.json"

// Manifest is an oats-package.json.
type Manifest struct {
	Schema        string                   `json:"$schema"`
	ID            string                   `json:"package"`
	Version       string                   `json:"version"`
	Description   string                   `json:"description"`
	Compatibility capability.Compatibility `json:"compatibility"`
	Paths         []string                 `json:"capabilities"`
	Dependencies  []string                 `json:"dependencies"`
	Templates     map[string]Template      `json:"configTemplates"`
	OldTemplates  map[string]Template      `json:"configs"`
}

// Template is a config that a package offers as a start.
type Template struct {
	Path        string `json:"path"`
	Description string `json:"description"`
	Default     bool   `json:"default"`
}

// Capability is one of a package. Path is its place in the package.
type Capability struct {
	*capability.Manifest
	Path string
}

// read reads and checks the package in p.Dir.
func (p *Package) read() error {
	file := jsonfile.File{Path: filepath.Join(p.Dir, ManifestFile), Code: events.CodeInvalidPackage, Strict: true}
	if p.Bare = !files.Exists(file.Path); p.Bare {
		err := p.addCapability(".")
		if err == nil {
			p.ID, p.Version = p.Capabilities[0].ID, p.Capabilities[0].Version
		}
		return err
	}
	if _, err := inside(p.Dir, ManifestFile); err != nil {
		return err
	} else if err := file.Read(&p.Manifest); err != nil {
		return err
	} else if err := p.validate(file); err != nil {
		return err
	}
	for _, path := range p.Paths {
		if err := p.addCapability(path); err != nil {
			return err
		}
	}
	file.Code = events.CodeIncompatible
	return p.Compatibility.Check(file)
}

func (p *Package) validate(file jsonfile.File) error {
	switch {
	case !lock.ValidID(p.ID):
		return file.Fail("package", "use lowercase letters, digits, dots, hyphens and underscores", "cannot be %q", p.ID)
	case p.Version == "" || p.Description == "" || p.Compatibility.OATS == "":
		return file.Fail("version, description and compatibility.oats", `add what is missing, as in "compatibility": {"oats": ">=0.22.0"}`, "are all required")
	case len(p.Paths) == 0:
		return file.Fail("capabilities", "list the directories that hold an oats.json", "is empty")
	case slices.Contains(p.Paths, ".") && len(p.Paths)+len(p.Templates) > 1:
		return file.Fail("capabilities", "move the capability to a directory of its own", `can hold "." only alone, and without configTemplates`)
	case p.Templates != nil && p.OldTemplates != nil:
		return file.Fail("configs", "keep only configTemplates", "is the old spelling of configTemplates")
	}
	old := p.Templates == nil
	if old {
		p.Templates = p.OldTemplates
	}
	for _, name := range capability.Names(p.Templates) {
		path := p.Templates[name].Path
		if file, err := inside(p.Dir, path); err != nil {
			return err
		} else if lock.ValidID(name) && files.IsFile(file) && (old || strings.HasPrefix(filepath.Clean(path), "config-templates/")) {
			continue
		}
		return file.Fail("configTemplates."+name, "give it a lowercase name, and a file under config-templates/", "cannot name %q", path)
	}
	return nil
}

// inside resolves a path of the package in top, which must not leave it.
func inside(top, declared string) (string, error) {
	path := files.Canonical(filepath.Join(top, declared))
	if !filepath.IsLocal(declared) || !files.Within(top, path) {
		return "", events.Errorf(events.CodePathEscape, "the path %q leads outside %s", declared, top).WithRemedy("keep all of a package inside its directory")
	}
	return path, nil
}

func (p *Package) addCapability(path string) error {
	dir, err := inside(p.Dir, path)
	if err != nil {
		return err
	} else if !files.Exists(filepath.Join(dir, capability.ManifestFile)) {
		return events.Errorf(events.CodeInvalidPackage, "%s has no %s", dir, capability.ManifestFile).WithRemedy("correct `capabilities` in %s", ManifestFile)
	} else if err := p.checkLinks(dir); err != nil {
		return err
	}
	m, err := capability.Read(dir)
	switch {
	case err != nil:
		return recode(err, events.CodeInvalidPackage)
	case !p.Bare && !lock.ValidID(m.ID):
		return events.Errorf(events.CodeInvalidPackage, "%s: capability cannot be %q in a package", m.File(), m.ID).WithRemedy("use an id such as acme.notes")
	case slices.ContainsFunc(p.Capabilities, func(c Capability) bool { return c.ID == m.ID }):
		return events.Errorf(events.CodeDuplicateCapability, "the package %s has %s twice", p.ID, m.ID).WithRemedy("give each its own id")
	}
	for _, named := range m.Paths() {
		if err := p.checkContained(dir, files.From(dir, named[1]), m.File()+": "+named[0]); err != nil {
			return err
		}
	}
	p.Capabilities = append(p.Capabilities, Capability{m, filepath.Clean(path)})
	return recode(m.CheckCompatible(), events.CodeIncompatible)
}

// checkLinks refuses a link that would lead elsewhere once the capability in dir is moved.
func (p *Package) checkLinks(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		// Both as written and as the system follows it: a way out and back in holds only here.
		rel, _ := filepath.Rel(dir, filepath.Dir(path))
		if filepath.IsAbs(target) || !filepath.IsLocal(filepath.Join(rel, target)) {
			return p.leaves(files.From(filepath.Dir(path), target), "the link "+path)
		} else if resolved, err := filepath.EvalSymlinks(path); err != nil || !files.Within(dir, resolved) {
			return p.leaves(cmp.Or(resolved, path), "the link "+path)
		}
		return nil
	})
}

func (p *Package) checkContained(dir, path, what string) error {
	if path = files.Canonical(path); !files.Within(dir, path) || !files.Exists(path) {
		return p.leaves(path, what)
	}
	return nil
}

func (p *Package) leaves(path, what string) error {
	if !files.Within(p.Dir, path) {
		return events.Errorf(events.CodePathEscape, "%s leads outside the package", what).WithRemedy("keep all of a capability inside its directory")
	}
	return events.Errorf(events.CodeNotSelfContained, "%s leads to %s, which is missing or outside the capability", what, path).
		WithRemedy("keep all of a capability inside its directory, since only that is installed")
}

func recode(err error, code events.Code) error {
	if err == nil {
		return nil
	}
	e := events.Classify(err, code)
	e.Code = code
	return e
}

// ChooseTemplate returns the template with this name or, without one, the default or the only one.
func (p *Package) ChooseTemplate(name string) (string, error) {
	names := capability.Names(p.Templates)
	defaults := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return !p.Templates[n].Default })
	switch {
	case len(names) == 0:
		return "", events.Errorf(events.CodeNoTemplates, "%s has no config template", p.ID).WithRemedy("run `oats init`, then `oats install` it")
	case name != "" && !slices.Contains(names, name):
		return "", events.Errorf(events.CodeTemplateNotFound, "%s has no template %q", p.ID, name).WithRemedy("%s", suggest.OneOf(name, names))
	case name != "":
		return name, nil
	case len(defaults) == 1:
		return defaults[0], nil
	case len(names) == 1:
		return names[0], nil
	}
	return "", events.Errorf(events.CodeTemplateAmbiguous, "%s has the templates %s", p.ID, strings.Join(names, ", ")).WithRemedy("choose one with --config")
}
