// Package soul reads and writes souls.
package soul

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/root"
)

// MaxInstructions is the size limit of a file of instructions, in bytes.
const MaxInstructions = 1 << 20

// Soul is an agent directory with its soul.yaml read.
type Soul struct {
	events.Soul
	// Root is the root that it belongs to.
	Root string
	Yolo *bool
	// Provider is the capability that brings it, if one does.
	Provider *capability.Found
	// Err says why it cannot be spawned.
	Err error
	// Typos points out the keys that look like a known one, and have no effect.
	Typos []*events.Error
}

// SoulDir returns the directory with its soul.yaml and AGENTS.md.
func (s Soul) SoulDir() string { return cmp.Or(s.Source, filepath.Join(s.Dir, layout.Soul)) }

// File returns its soul.yaml.
func (s Soul) File() string { return filepath.Join(s.SoulDir(), layout.SoulFile) }

// InstructionsFile returns its AGENTS.md.
func (s Soul) InstructionsFile() string { return filepath.Join(s.SoulDir(), layout.Instructions) }

// Reserved reports whether a name is taken by the layout itself.
func Reserved(name string) bool {
	return name == "bin" || name == layout.LocalAgents || name == layout.TmpAgents
}

// places lists where a root's souls may be, in the order of look-up. All but the first hold local souls.
func places(rootDir string) []string {
	return []string{rootDir, layout.Local(rootDir), filepath.Join(rootDir, layout.LocalAgents), filepath.Join(rootDir, layout.TmpAgents)}
}

// List returns the souls of a root, and the directories that hold only homes.
func List(rootDir string) []Soul {
	var souls []Soul
	for _, place := range places(rootDir) {
		entries, _ := os.ReadDir(place)
		for _, entry := range entries {
			dir := filepath.Join(place, entry.Name())
			if !strings.HasPrefix(entry.Name(), ".") && !Reserved(entry.Name()) && root.IsAgentDir(dir) {
				souls = append(souls, Read(rootDir, dir))
			}
		}
	}
	return souls
}

// Find returns the soul of a root that has this directory name, else this name.
func Find(rootDir, name string) (Soul, bool) {
	if filepath.Base(name) == name && !strings.HasPrefix(name, ".") && !Reserved(name) {
		for _, place := range places(rootDir) {
			if dir := filepath.Join(place, name); files.IsDir(filepath.Join(dir, layout.Soul)) {
				return Read(rootDir, dir), true
			}
		}
	}
	souls := List(rootDir)
	if i := slices.IndexFunc(souls, func(s Soul) bool { return s.Name == name && files.IsDir(s.SoulDir()) }); i >= 0 {
		return souls[i], true
	}
	return Soul{}, false
}

// Read reads the soul in an agent directory.
func Read(rootDir, dir string) Soul {
	file := filepath.Join(dir, layout.Soul, layout.SoulFile)
	doc := yamlfile.Parse(file, "", events.CodeSoulBroken)
	if files.Exists(file) {
		doc = yamlfile.Read(file, events.CodeSoulBroken)
	}
	s := Decode(rootDir, dir, doc)
	if s.Err == nil && !files.IsFile(s.InstructionsFile()) {
		s.Err = events.Errorf(events.CodeSoulBroken, "%s is missing", s.InstructionsFile()).
			WithRemedy("restore it; the soul's instances can still be retired")
	}
	if s.Err != nil {
		s.Problem = s.Err.Error()
	}
	return s
}

// Decode reads a document as the soul.yaml of an agent directory.
func Decode(rootDir, dir string, doc *yamlfile.Document) Soul {
	s := Soul{Root: rootDir, Soul: events.Soul{Dir: dir, Kind: events.KindLocal, Keys: map[string]string{}}}
	if filepath.Dir(dir) == rootDir {
		s.Kind = events.KindPersistent
	}
	for _, entry := range doc.Entries() {
		s.Keys[entry.Key] = entry.Flat()
		switch entry.Key {
		case "work":
			entry.OneOf(events.WorkModes()...)
		case "yolo":
			s.Yolo = entry.Bool()
		case "kind":
			if kind := entry.OneOf(events.KindPersistent, events.KindLocal, "tmp", events.KindCapability); kind == "tmp" {
				s.Kind = events.KindLocal
			} else {
				s.Kind = cmp.Or(kind, s.Kind)
			}
		}
	}
	s.Typos = typos(doc.Entries(), s.Keys)
	s.Name = cmp.Or(s.Keys["name"], filepath.Base(dir))
	s.Keys["name"], s.Keys["kind"], s.Err = s.Name, s.Kind, doc.Err()
	return s
}
