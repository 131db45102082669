package resolver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/trust"
)

// openLevel opens the scope of a directory that must have a config of its own.
func (e *edit) openLevel(dir string) (*scope, error) {
	dir, err := root.Dir(dir)
	if err != nil {
		return nil, err
	} else if !files.Exists(filepath.Join(dir, layout.Config)) {
		return nil, noConfig(dir)
	}
	return e.openScope(dir, dir)
}

// noConfig never offers a new level below the top of a repository, where no spawn would read it.
func noConfig(dir string) error {
	top := dir
	if tree, ok := git.Find(dir); ok {
		top = tree.Top
	}
	failure := events.Errorf(events.CodeNoConfig, "%s has no %s", dir, layout.Config)
	chain, _ := config.Load(dir)
	switch {
	case len(chain) == 0:
		return failure.WithRemedy("run `oats init` in %s", top)
	case files.Within(top, chain[0].Dir):
		return failure.WithRemedy("edit the level above with --dir %s", shell.Join(chain[0].Dir))
	}
	return failure.WithRemedy("run `oats init` in %s, or edit the level above with --dir %s", top, shell.Join(chain[0].Dir))
}

// editLevel changes the nearest config of a scope, which from then on has the new one.
func (e *edit) editLevel(s *scope, alter func(*yamlfile.Editor)) error {
	doc, err := e.editYAML(s.chain[0].File(), events.CodeConfigBroken, alter)
	if err == nil {
		s.chain[0], err = config.Decode(s.chain[0].Dir, doc)
	}
	return err
}

// binder changes one binding of one level.
type binder struct {
	*edit
	*scope
	req events.UseRequest
	// entry is the capability's as it stands, and exists says whether it is in the file.
	entry  config.Entry
	exists bool
	// keys lead from the entry to the binding.
	keys   []string
	notes  []string
	result events.UseResult
}

func (e *edit) use(ctx context.Context, req events.UseRequest) (events.UseResult, error) {
	if err := checkUse(req); err != nil {
		return events.UseResult{}, err
	}
	s, err := e.openLevel(req.Dir)
	if err != nil {
		return events.UseResult{}, err
	}
	b := &binder{edit: e, scope: s, req: req, keys: []string{"global"}, result: events.UseResult{Target: "global", Level: s.chain[0].Kind(), File: s.chain[0].File()}}
	if req.Type != "" {
		b.keys, b.result.Target = []string{"agent-types", req.Type}, events.Optional("type:"+req.Type)
	} else if req.Soul != "" {
		b.keys, b.result.Target = []string{"souls", req.Soul}, events.Optional("soul:"+req.Soul)
		b.req.Type = b.typeOf(ctx, req.Soul)
	}
	if req.Capability == config.None {
		err = b.switchOff()
	} else {
		err = b.rebind(ctx)
	}
	if !req.Inherit {
		b.result.Note = strings.Join(b.notes, "; ")
	}
	return b.result, err
}

// typeOf returns the type of a soul. One that does not exist yet only gets a note.
func (b *binder) typeOf(ctx context.Context, name string) string {
	s, err := b.locate(ctx, events.Place{Dir: b.context})
	if err != nil {
		return ""
	}
	found, exists, err := s.findSoul(name, true)
	if !exists && err == nil && s.root != "" {
		b.notes = append(b.notes, s.notInRoot(name).Explain())
	}
	return found.Keys["type"]
}

func checkUse(req events.UseRequest) error {
	bad := func(remedy, message string) error {
		return events.Errorf(events.CodeBadArgs, "%s", message).WithRemedy("%s", remedy)
	}
	none := req.Capability == config.None
	switch {
	case req.Type != "" && req.Soul != "":
		return bad("keep one", "a binding is for a type or for a soul")
	case req.Inherit && (req.Disable || len(req.Settings) > 0):
		return bad("give --inherit alone", "--inherit takes a binding out, so it goes with neither --disable nor --settings")
	case none && (req.Type != "" || req.Soul != "" || req.Disable || len(req.Settings) > 0):
		return bad("disable the capability for that target instead", "`none` switches a layer off for everyone at this level")
	case (none || req.Layer != "") && !slices.Contains(events.Layers(), req.Layer):
		return bad(suggest.OneOf(req.Layer, events.Layers()), fmt.Sprintf("--layer cannot be %q", req.Layer))
	}
	return nil
}

// occupant says what this level puts in a layer's slot.
func (b *binder) occupant(layer string) string {
	if i := slices.IndexFunc(b.chain[0].Entries, func(e config.Entry) bool { return e.Layer == layer }); i >= 0 && layer != "" {
		return b.chain[0].Entries[i].ID
	} else if slices.Contains(b.chain[0].None, layer) {
		return config.None
	}
	return ""
}

func (b *binder) switchOff() error {
	layer := b.req.Layer
	before := b.occupant(layer)
	b.result.Action, b.result.Target, b.result.Layer, b.result.Before.Layer = "layer-none", "", events.Optional(layer), events.Optional(before)
	alter := func(e *yamlfile.Editor) { e.Set(config.None, config.Entry{Layer: layer}.Path()...) }
	if b.req.Inherit {
		b.result.Action, alter = "inherit", func(e *yamlfile.Editor) { e.Delete(config.Entry{Layer: layer}.Path()...) }
		if before != config.None {
			return events.Errorf(events.CodeNotBound, "%s does not say none for %s", b.result.File, layer).WithRemedy("`oats inspect` shows what fills it")
		}
	}
	err := b.editLevel(b.scope, alter)
	b.result.After = events.BindingState{Layer: events.Optional(b.occupant(layer)), Effective: b.effective(layer)}
	return err
}

func (b *binder) rebind(ctx context.Context) error {
	id := b.req.Capability
	b.entry, b.exists = b.chain[0].Entry(id)
	// The entry of a capability that is gone can still be taken out.
	if found, err := b.catalog.Get(id, "the command"); err != nil && (!b.exists || !b.req.Inherit && !b.req.Disable) {
		return err
	} else if !b.exists {
		b.entry = config.Entry{ID: id, Layer: found.Layer}
	}
	layer, other := b.entry.Layer, b.occupant(b.entry.Layer)
	b.result.Capability, b.result.Layer, b.result.Before = events.Optional(id), events.Optional(layer), b.state()
	if b.req.Layer != "" && b.req.Layer != layer {
		return events.Errorf(events.CodeLayerMismatch, "%s does not fill the %s layer", id, b.req.Layer).WithRemedy("leave --layer out; it belongs under %s", slot(layer))
	} else if b.req.Inherit {
		return b.inherit()
	} else if other != "" && other != config.None && other != id {
		return events.Errorf(events.CodeLayerBound, "%s puts %s in the %s layer", b.result.File, other, layer).
			WithRemedy("take that out first, with `oats use none --layer %s` or `oats use %s --inherit`", layer, other)
	}
	b.lenient = true
	_, brokenBefore := b.activate(b.req.Soul, b.req.Type)
	if err := b.editLevel(b.scope, b.bind); err != nil {
		return err
	}
	b.result.Action, b.result.After = map[bool]string{false: "enable", true: "disable"}[b.req.Disable], b.state()
	b.result.After.Effective, b.result.Settings = b.effective(layer), b.result.After.Settings
	if found, ok := b.catalog.ByID[id]; ok {
		settings, err := found.Settle(b.result.Settings)
		if _, broken := b.activate(b.req.Soul, b.req.Type); brokenBefore == nil && errors.Is(broken, events.CodeConfigBroken) {
			err = broken
		}
		if b.result.MissingRequires = b.lacking(id, settings, lazyEnv(ctx, b.call)); err != nil {
			return err
		}
		b.noteApproval(found)
		b.notes = append(b.notes, explain(mistypedSettings(found.Manifest, b.result.Settings))...)
	}
	for key := range b.req.Settings {
		if item, needed := trust.Setting(id, key, b.context, b.result.Settings[key], b.catalog.ByID[id].Manifest); needed {
			b.Approve = append(b.Approve, item)
		}
	}
	return nil
}

func (b *binder) noteApproval(found capability.Found) {
	state, err := found.Verify()
	if h := health(found, state, err, b.approvals, b.userDir); !b.req.Disable && h.Detail != "" {
		b.notes = append(b.notes, string(h.Detail))
	}
}

// bind writes the binding in the shortest form that holds it.
func (b *binder) bind(e *yamlfile.Editor) {
	at := func(keys ...string) yamlfile.Value { return e.Document().At(b.entry.Path(keys...)...) }
	targeted, path := len(b.keys) > 1, b.entry.Path(b.keys...)
	if !b.exists && b.entry.Layer != "" {
		e.Set(map[string]any{"capability": b.entry.ID, "global": false}, b.entry.Path()...)
	} else if targeted && b.entry.Global != nil && !at("global").Present() {
		e.Set(true, b.entry.Path("global")...) // It held only for want of any target.
	}
	b.listToMap(e)
	if at(b.keys...).IsMap() || targeted && len(b.req.Settings) > 0 {
		e.Set(!b.req.Disable, b.entry.Path(append(b.keys, "enabled")...)...)
	} else {
		e.Set(!b.req.Disable, path...)
	}
	for _, key := range capability.Names(b.req.Settings) {
		keys := slices.Concat(b.keys, []string{"settings", key})
		if !targeted && !at(keys...).Present() {
			keys = keys[1:]
		}
		e.Set(yamlfile.Typed(b.req.Settings[key]), b.entry.Path(keys...)...)
	}
}

// listToMap rewrites `[a, b]`, which can only switch targets on.
func (b *binder) listToMap(e *yamlfile.Editor) {
	path := b.entry.Path(b.keys[0])
	if list := e.Document().At(path...); list.IsList() {
		bindings := map[string]bool{}
		for _, name := range list.Texts() {
			bindings[name] = true
		}
		e.Set(bindings, path...)
	}
}

func (b *binder) inherit() error {
	targets := b.entry.Targets()
	delete(targets, string(b.result.Target))
	if !b.exists || !b.result.Before.Bound && (len(targets) > 0 || b.result.Target != "global") {
		return events.Errorf(events.CodeNotBound, "%s does not bind %s for %s", b.result.File, b.entry.ID, b.result.Target).
			WithRemedy("`oats inspect` shows where it is bound")
	}
	err := b.editLevel(b.scope, func(e *yamlfile.Editor) {
		if len(targets) == 0 {
			e.Delete(b.entry.Path()...)
			return
		}
		b.listToMap(e)
		e.Delete(b.entry.Path(b.keys...)...)
		if len(e.Document().At(b.entry.Path(b.keys[0])...).Entries()) == 0 {
			e.Delete(b.entry.Path(b.keys[0])...)
		}
	})
	b.result.Action, b.result.EntryRemoved, b.result.Remaining = "inherit", new(len(targets) == 0), capability.Names(targets)
	b.result.After = b.state()
	b.result.After.Effective = b.effective(b.entry.Layer)
	return err
}

// state is what the level now says of the target.
func (b *binder) state() events.BindingState {
	entry, _ := b.chain[0].Entry(b.req.Capability)
	binding, bound := entry.Targets()[string(b.result.Target)]
	state := events.BindingState{Bound: bound, Settings: events.Settings{}}
	if bound {
		state.Enabled = &binding.Enabled
	}
	if b.result.Target == "global" {
		maps.Copy(state.Settings, entry.Settings)
	}
	maps.Copy(state.Settings, binding.Settings)
	return state
}

func (b *binder) effective(layer string) *events.Effective {
	all := b.chain.Activate(b.req.Soul, b.req.Type)
	now := &events.Effective{Layer: layer, Provenance: []string{}, Settings: events.Settings{}}
	if a, on := withID(all, b.req.Capability); on {
		now.Enabled, now.Provenance, now.Settings = true, a.Provenance, b.settled(a)
	}
	if layer == "" {
		now.Capability = b.req.Capability
		return now
	}
	state := b.layerStates(all)[layer]
	now.ID, now.Provenance, now.Disabled = state.ID, state.Provenance, state.Disabled
	return now
}
