package resolver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/change"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/lock"
	"oats.example/oats/services/resolver/packages"
)

// adoptedTemplates, in a level, keeps the template that its config began as.
const adoptedTemplates = ".agents/config-templates/adopted"

// adoption is the adoption.json beside it. It is committed, so it names no path of this machine.
type adoption struct {
	Package      string          `json:"package"`
	Template     string          `json:"template"`
	TemplatePath string          `json:"templatePath"`
	Source       events.Optional `json:"source"`
	LocalSource  bool            `json:"localSource,omitempty"`
	Version      string          `json:"version"`
	Commit       string          `json:"commit"`
	PackagePath  string          `json:"packagePath"`
	Hash         string          `json:"hash"`
	AdoptedWith  string          `json:"adoptedWith"`
}

// adopt installs a package, and returns one of its templates.
func (n *newLevel) adopt(ctx context.Context, source, name string) ([]byte, error) {
	in, err := n.installer(ctx)
	if err != nil {
		return nil, err
	}
	p, err := in.addSource(ctx, source)
	if err != nil {
		return nil, err
	} else if name, err = p.ChooseTemplate(name); err != nil {
		return nil, err
	}
	text, err := change.Read(filepath.Join(p.Dir, p.Templates[name].Path))
	if err != nil {
		return nil, err
	}
	n.result.Adopted, n.result.Package, n.result.Version, n.result.Commit, n.result.Template = true, p.ID, p.Version, p.Row.Commit, name
	record := adoption{
		Package: p.ID, Template: name, TemplatePath: p.Templates[name].Path, LocalSource: p.Row.Commit == lock.Local, Version: p.Version,
		Commit: p.Row.Commit, PackagePath: p.Row.Path, Hash: fmt.Sprintf("sha256-%x", sha256.Sum256(text)), AdoptedWith: version.Name + " " + version.Contract,
	}
	if !record.LocalSource {
		record.Source = events.Optional(p.Row.Source)
	}
	raw, err := files.JSON(record)
	base := filepath.Join(adoptedTemplates, p.ID, name)
	return text, errors.Join(err,
		n.write(n.level.Dir, filepath.Join(base, layout.Config), exactly(text)),
		n.write(n.level.Dir, filepath.Join(base, "adoption.json"), exactly(raw)))
}

// checkTemplate refuses a package's template that could not work as it stands, or that reaches out of its level.
func (n *newLevel) checkTemplate(level *config.Level) error {
	invalid := func(format string, args ...any) error {
		return events.Errorf(events.CodeTemplateInvalid, "the template %s of %s %s", n.result.Template, n.result.Package, fmt.Sprintf(format, args...)).
			WithRemedy("tell the package's author; `oats init` and `oats install` work without a template")
	}
	paths := []string{level.KernelOverride}
	for _, entry := range level.Entries {
		m, err := n.manifest(entry.ID, "")
		if err != nil {
			return invalid("names %s, which its packages lack", entry.ID)
		} else if m.Layer != entry.Layer {
			return invalid("lists %s under %s, but it belongs under %s", entry.ID, slot(entry.Layer), slot(m.Layer))
		}
		paths = append(paths, entry.InjectionOverride, strings.TrimPrefix(entry.From, "path:"))
	}
	for _, injection := range level.Injections {
		paths = append(paths, injection.Path)
	}
	for _, mode := range level.WorkModes {
		paths = append(paths, mode.Setup)
	}
	for _, path := range paths {
		if path != "" && (!filepath.IsLocal(path) || path[0] == '~') {
			return invalid("names %s, which is outside the level", path)
		}
	}
	return nil
}

// template reads a config that is named under `templates`, or by a path or a git URL.
func (n *newLevel) template(ctx context.Context, name string) ([]byte, error) {
	place, base := name, n.level.Dir
	if level := n.outer.Nearest(func(l *config.Level) bool { return l.Templates[name] != "" }); level != nil {
		place, base = level.Templates[name], level.Dir
	}
	if !packages.IsURL(place) && !strings.HasPrefix(place, "git:") {
		place = "path:" + strings.TrimPrefix(place, "path:")
	}
	in, err := n.installer(ctx)
	if err != nil {
		return nil, err
	}
	source, err := packages.ParseSource(place, base, in.Env.Get("HOME"))
	path, top := source.Dir, "/"
	if err == nil && source.URL != "" {
		top, _, err = in.Clone(ctx, source.URL, source.Ref)
		path = filepath.Join(top, source.Path)
	}
	if err != nil {
		return nil, err
	} else if files.IsDir(path) {
		path = filepath.Join(path, layout.Config)
	}
	if !files.IsFile(path) || !files.Within(top, files.Canonical(path)) {
		return nil, events.Errorf(events.CodeTemplateNotFound, "there is no template %q", name).
			WithRemedy("give a name under `templates` in a config further out, a config file, or a directory or git URL that has an %s", layout.Config)
	}
	n.result.Template = name
	return change.Read(path)
}
