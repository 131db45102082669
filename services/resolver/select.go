package resolver

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
)

// selection is the scope, the soul or the home that a request is about.
type selection struct {
	site
	*scope
	// soul is zero for a scope, and home empty for a scope or a soul.
	soul soul.Soul
	home string
	// snapshot is the home's instance.json. It says what is on and with which
	// settings; code, locks and approvals are always the current ones.
	snapshot *events.Instance
}

func (r *resolver) selectTarget(ctx context.Context, sel events.Selector) (t *selection, err error) {
	if sel.Home != "" {
		return r.selectHome(ctx, sel)
	} else if home := homeAround(sel.From); home != "" {
		// During its spawn and after its retire, a home is known only by its soul.
		t, _, err = r.openHome(ctx, home, cmp.Or(sel.Dir, home))
		return t, err
	}
	t = &selection{}
	if t.site, err = r.locate(ctx, events.Place{Dir: sel.Dir, Root: sel.AgentsRoot}); err != nil {
		return nil, err
	}
	var context string
	if sel.Soul == "" {
		context, err = root.Primary(ctx, t.dir)
	} else if t.soul, err = t.selectSoul(sel); err == nil {
		context = t.contextOf(ctx, t.soul)
	}
	if err == nil {
		t.scope, err = r.openScope(context, t.dir)
	}
	return t, err
}

func (s site) selectSoul(sel events.Selector) (soul.Soul, error) {
	found, exists, err := s.findSoul(sel.Soul, true)
	if errors.Is(err, events.CodeAmbiguousSoul) {
		return found, events.Errorf(events.CodeSoulAmbiguous, "%v", err).WithRemedy("choose one with --agents-root")
	} else if err == nil && (!exists || sel.AgentsRoot != "" && found.Root != s.root) {
		unknown := events.Classify(s.unknownSoul(sel.Soul), "")
		unknown.Code = events.CodeSoulUnknown
		return found, unknown
	}
	return found, err
}

// homeAround returns the home that is dir or holds it, or "".
func homeAround(dir string) string {
	if filepath.IsAbs(dir) {
		for at := range files.Upward(files.Canonical(dir)) {
			if homes := filepath.Dir(at); filepath.Base(homes) == layout.Instances && root.IsAgentDir(filepath.Dir(homes)) {
				return at
			}
		}
	}
	return ""
}

// openHome also returns why it has no snapshot.
func (r *resolver) openHome(ctx context.Context, home, userDir string) (t *selection, unread, err error) {
	t = &selection{home: home}
	agentDir := filepath.Dir(filepath.Dir(home))
	if t.site, err = r.locate(ctx, events.Place{Dir: filepath.Dir(agentDir)}); err != nil || t.root == "" {
		return nil, nil, cmp.Or(err, root.NotFound(home))
	}
	t.soul = t.adopt(soul.Read(t.root, agentDir))
	snapshot, unread := instancefile.Read(home)
	context := files.Canonical(snapshot.Repo)
	if unread == nil {
		t.snapshot = &snapshot
	}
	if !filepath.IsAbs(snapshot.Repo) || !files.IsDir(context) {
		context = t.contextOf(ctx, t.soul)
	}
	t.scope, err = r.openScope(context, userDir)
	return t, unread, err
}

func (r *resolver) selectHome(ctx context.Context, sel events.Selector) (*selection, error) {
	if !filepath.IsAbs(sel.Home) {
		return nil, events.Errorf(events.CodeBadArgs, "home must be an absolute path, not %q", sel.Home).WithRemedy("`oats status --json` lists the homes")
	}
	home := files.Canonical(sel.Home)
	notOne := events.Errorf(events.CodeNotAHome, "%s is not the home of an instance", home).WithRemedy("`oats status --json` lists the homes")
	if homeAround(home) != home {
		return nil, notOne
	}
	t, unread, err := r.openHome(ctx, home, cmp.Or(sel.Dir, home))
	if unread != nil {
		notOne.Message += ": " + unread.Error()
		return nil, notOne
	} else if err != nil {
		return nil, err
	}
	dir := files.Canonical(cmp.Or(sel.Dir, home))
	related := func(other string) bool { return files.Within(other, dir) || files.Within(dir, other) }
	if sel.Soul != "" && sel.Soul != t.soul.Name || sel.AgentsRoot != "" && files.Canonical(sel.AgentsRoot) != t.root || !related(t.context) && !related(t.workspace()) {
		return nil, events.Errorf(events.CodeHomeMismatch, "%s is a home of the soul %s in %s", home, t.soul.Name, t.root).WithRemedy("give --home alone")
	}
	return t, nil
}

func (t *selection) workspace() string {
	if dir := cmp.Or(t.soul.Root, t.root); dir != "" {
		return layout.Workspace(dir)
	} else if len(t.chain) > 0 {
		return t.chain[0].Dir
	}
	return t.context
}

func (t *selection) team() *events.Team {
	if t.snapshot != nil {
		return t.snapshot.Team
	}
	return t.chain.Team()
}

func (t *selection) ref() events.Ref {
	ref := events.Ref{Home: t.home, Agent: t.soul.Name, Workspace: t.workspace()}
	if t.home != "" {
		ref.Instance = filepath.Base(t.home)
	}
	return ref
}

// configured is what the config switches on for the selection now.
func (t *selection) configured() []config.Activation {
	return t.chain.Activate(t.soul.Name, t.soul.Keys["type"])
}

// activations is what is on for the selection: for a home, what was at its spawn.
func (t *selection) activations() []config.Activation {
	current := t.configured()
	if t.snapshot == nil {
		return current
	}
	var all []config.Activation
	for _, c := range t.snapshot.Capabilities {
		a := config.Activation{ID: c.ID, Level: &config.Level{Dir: c.Level}, Settings: c.Settings, SetAt: map[string]*config.Level{}, Provenance: c.Provenance, Layer: c.Layer}
		now, _ := withID(current, c.ID)
		// The file has no say in which paths a setting may name.
		for key := range c.Settings {
			a.SetAt[key] = cmp.Or(now.SetAt[key], t.chain.Mentioning(c.ID), &config.Level{Dir: t.catalog.ByID[c.ID].Level})
		}
		all = append(all, a)
	}
	return all
}

func withID(all []config.Activation, id string) (config.Activation, bool) {
	if i := slices.IndexFunc(all, func(a config.Activation) bool { return a.ID == id }); i >= 0 {
		return all[i], true
	}
	return config.Activation{}, false
}

// teamSouls lists the souls of the site's team, then the agents that capabilities bring.
func (s site) teamSouls() (souls []soul.Soul, roots []string, err error) {
	_, roots, err = s.teamRoots()
	for _, dir := range roots {
		souls = append(souls, slices.DeleteFunc(soul.List(dir), func(one soul.Soul) bool { return !files.IsDir(one.SoulDir()) })...)
	}
	return append(souls, s.capabilityAgents()...), roots, err
}
