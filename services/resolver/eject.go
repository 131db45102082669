package resolver

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/change"
	"oats.example/oats/services/resolver/config"
)

func (e *edit) eject(_ context.Context, req events.EjectRequest) (events.EjectResult, error) {
	s, err := e.openLevel(req.Dir)
	if err != nil {
		return events.EjectResult{}, err
	}
	source, copied, keys := e.assets.Instructions("oats"), ".agents/injections/oats-defaults/oats.md", []string{"oats", "injection-override"}
	if req.Capability == "oats" {
		err = e.assets.Unpack()
	} else {
		copied = filepath.Join(".agents/injections/capabilities", strings.ReplaceAll(req.Capability, "/", "_")+".md")
		source, keys, err = s.ejectable(req.Capability)
	}
	result := events.EjectResult{Capability: req.Capability, Injection: filepath.Join(s.context, copied), File: s.chain[0].File()}
	if err != nil {
		return result, err
	} else if files.Exists(result.Injection) {
		return result, events.Errorf(events.CodeBadArgs, "%s exists already", result.Injection).WithRemedy("edit it, or remove it to start again")
	}
	text, err := change.Read(source)
	return result, cmp.Or(err, e.write(s.context, copied, exactly(text)), e.editLevel(s, func(editor *yamlfile.Editor) { editor.Set(copied, keys...) }))
}

// ejectable returns the instructions of a capability, and the keys of its override.
func (s *scope) ejectable(id string) (file string, keys []string, err error) {
	found, err := s.catalog.Get(id, "the command")
	if err != nil {
		return "", nil, err
	} else if found.Inject == "" {
		return "", nil, events.Errorf(events.CodeBadArgs, "%s has no instructions to eject", id).WithRemedy("add your own with agents-md-injection")
	}
	entry, exists := s.chain[0].Entry(id)
	if file, err = found.Path("inject", found.Inject); err == nil && found.Kind != capability.Installed && found.Kind != capability.Bundled {
		err = events.Errorf(events.CodeBadArgs, "%s is not installed from a package, so its instructions are yours already", id).WithRemedy("edit %s", file)
	} else if err == nil && !exists && found.Layer != "" {
		err = events.Errorf(events.CodeNotBound, "%s has no entry for %s", s.chain[0].File(), id).WithRemedy("run `oats use %s` first, or eject at the level that binds it", id)
	}
	if !exists {
		entry = config.Entry{ID: id}
	}
	return file, entry.Path("injection-override"), err
}
