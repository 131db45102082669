package resolver

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/change"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/requires"
	"oats.example/oats/services/resolver/root"
)

const configHints = `
# Instructions for every soul:
# agents-md-injection: docs/agent-rules.md

# These take effect after "oats trust":
# work-modes:
#   worktree: {setup: scripts/setup.sh}
# runtimes:
#   my-agent: {command: [./scripts/agent.sh]}
# inherit-env: [NPM_TOKEN]
`

// newLevel is a config that is being drafted.
type newLevel struct {
	*edit
	level   *config.Level
	outer   config.Chain
	catalog capability.Catalog
	// in is set once something has to be fetched.
	in     *installer
	result events.InitResult
}

func (e *edit) initLevel(ctx context.Context, req events.InitRequest) (events.InitResult, error) {
	dir, err := root.Dir(req.Dir)
	if err := cmp.Or(err, checkInit(req)); err != nil {
		return events.InitResult{}, err
	}
	n := &newLevel{edit: e, level: &config.Level{Dir: dir}}
	if files.Exists(n.level.File()) {
		return n.result, events.Errorf(events.CodeConfigExists, "%s exists already", n.level.File()).WithRemedy("edit it; `oats doctor` shows what it resolves to")
	}
	n.result = events.InitResult{
		File: n.level.File(), Level: dir, Root: filepath.Join(dir, layout.Agents), Raw: req.Raw,
		Layers: map[string]string{}, Acquired: []string{}, Activated: []events.Activation{}, Requirements: []events.Requirement{},
	}
	if tree, found := git.Find(dir); found && tree.Top != dir {
		n.result.Warnings = []string{errBelowTop(n.level.File(), tree.Top).Explain()}
	}
	if n.outer, err = config.Load(dir); err != nil {
		return n.result, err
	}
	n.catalog = e.digests.Discover(append(config.Chain{n.level}, n.outer...))
	editor, err := n.start(ctx, req)
	if err == nil {
		err = n.fillLayers(ctx, editor, req)
	}
	if err == nil {
		err = n.finish(ctx, editor)
	}
	return n.result, err
}

func checkInit(req events.InitRequest) error {
	for layer := range req.Layers {
		if !slices.Contains(events.Layers(), layer) {
			return events.Errorf(events.CodeBadArgs, "there is no layer %q", layer).WithRemedy("%s", suggest.OneOf(layer, events.Layers()))
		}
	}
	if req.Package != "" && req.Template != "" || req.Package == "" && req.Config != "" {
		return events.Errorf(events.CodeBadArgs, "a config starts from a package or from a template").WithRemedy("give --package, with --config if need be, or --template")
	}
	return nil
}

func (n *newLevel) installer(ctx context.Context) (in *installer, err error) {
	if n.in == nil {
		n.in, err = n.edit.installer(ctx, n.level.Dir)
	}
	return n.in, err
}

func (n *newLevel) start(ctx context.Context, req events.InitRequest) (*yamlfile.Editor, error) {
	name := filepath.Base(n.level.Dir)
	switch {
	case req.Package != "":
		text, err := n.adopt(ctx, req.Package, req.Config)
		return yamlfile.Edit("the template "+n.result.Template, text, events.CodeTemplateInvalid), err
	case req.Template != "":
		text, err := n.template(ctx, req.Template)
		editor := yamlfile.Edit("the template "+req.Template, text, events.CodeTemplateInvalid)
		editor.Set(name, "name")
		return editor, err
	}
	line, err := yamlfile.Line("name", name)
	return yamlfile.Edit(n.level.File(), []byte(line+configHints), events.CodeConfigBroken), err
}

// fillLayers leaves a layer that is not mentioned to the template, or to the levels further out.
// If there is neither, a bundled capability fills it.
func (n *newLevel) fillLayers(ctx context.Context, editor *yamlfile.Editor, req events.InitRequest) error {
	for _, layer := range events.Layers() {
		id, path := req.Layers[layer], config.Entry{Layer: layer}.Path()
		if id == "" && !req.Raw && req.Package+req.Template == "" && n.outer.Deciding(layer) == nil {
			id = n.digests.Shelf.Default(layer)
		}
		if id == config.None || id == "" && req.Raw {
			editor.Set(config.None, path...)
		} else if id != "" {
			m, err := n.acquire(ctx, id, "--"+layer)
			if err != nil {
				return err
			} else if m.Layer != layer {
				return events.Errorf(events.CodeBadArgs, "%s does not fill the %s layer", id, layer).WithRemedy("it belongs under %s", slot(m.Layer))
			}
			editor.Set(map[string]string{"capability": id}, path...)
		}
	}
	return nil
}

// acquire finds a capability, or installs it if the catalog has it.
func (n *newLevel) acquire(ctx context.Context, id, where string) (*capability.Manifest, error) {
	m, missing := n.manifest(id, where)
	if !errors.Is(missing, events.CodeUnknownCap) {
		return m, missing
	}
	in, err := n.installer(ctx)
	if err != nil {
		return nil, err
	}
	source, listed, err := in.Supplier(id)
	if err != nil || !listed {
		return nil, cmp.Or(err, missing)
	} else if _, err := in.add(ctx, source); err != nil {
		return nil, err
	}
	return n.manifest(id, where)
}

func (n *newLevel) manifest(id, where string) (*capability.Manifest, error) {
	if n.in != nil && n.in.laid[id] != nil {
		return n.in.laid[id], nil
	}
	found, err := n.catalog.Get(id, where)
	return found.Manifest, err
}

func (n *newLevel) finish(ctx context.Context, editor *yamlfile.Editor) error {
	text, err := editor.Bytes()
	if err != nil {
		return err
	}
	level, err := config.Decode(n.level.Dir, editor.Document())
	if err == nil && n.result.Adopted {
		err = n.checkTemplate(level)
	}
	if err != nil {
		return err
	}
	for _, layer := range events.Layers() {
		n.result.Layers[layer] = config.None
	}
	for _, entry := range level.Entries {
		if entry.Layer != "" {
			n.result.Layers[entry.Layer] = entry.ID
			n.result.Activated = append(n.result.Activated, events.Activation{Capability: entry.ID, Layer: entry.Layer})
		}
		if m, err := n.manifest(entry.ID, ""); err == nil && len(m.Requires) > 0 {
			settings, _ := m.Settle(entry.Settings) // A spawn reports a value that is not allowed.
			n.result.Requirements = append(n.result.Requirements, requires.Commands(m.ID, m.Requires, settings, lazyEnv(ctx, n.call)())...)
		}
	}
	n.Dirs = append(n.Dirs, n.result.Root)
	n.Writes = append(n.Writes, change.Write{Path: n.level.File(), After: text})
	if n.in == nil || len(n.in.laid) == 0 {
		return nil
	}
	n.result.Capabilities = capability.Names(n.in.laid)
	for _, p := range n.in.result.Installed {
		n.result.Acquired = append(n.result.Acquired, p.Package)
	}
	return n.in.writeLock()
}
