package soul

import (
	"cmp"
	"path/filepath"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/slug"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
)

// OfCapability reads an agent that a capability declares. Its homes go among the local souls of a root.
func OfCapability(rootDir string, provider capability.Found, declared string) Soul {
	source := filepath.Join(provider.Dir, declared)
	file, err := provider.Path("agents", filepath.Join(declared, layout.SoulFile))
	_, missing := provider.Path("agents", filepath.Join(declared, layout.Instructions))
	doc := yamlfile.Parse(file, "", events.CodeSoulBroken)
	if err == nil {
		doc = yamlfile.Read(file, events.CodeSoulBroken)
	}
	s := Decode(rootDir, source, doc)
	s.Name, s.Kind, s.Capability, s.Source, s.Provider = slug.Of(s.Name), events.KindCapability, provider.ID, source, &provider
	s.Dir, s.Keys["name"], s.Keys["kind"], s.Keys["capability"] = filepath.Join(layout.Local(rootDir), s.Name), s.Name, s.Kind, provider.ID
	if s.Err = cmp.Or(err, missing, s.Err); s.Err != nil {
		s.Problem = s.Err.Error()
	}
	return s
}
