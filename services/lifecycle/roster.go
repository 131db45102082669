package lifecycle

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// roster is the souls and instances of a root, or of a team.
type roster struct {
	events.SoulList
	// instances are shared with the registry, and only to be read.
	instances []*record
}

// roster joins what is on the disk with our records, so that an instance stays
// listed whatever has happened to its home, its soul or its root.
func (l *lifecycle) roster(ctx context.Context, place events.Place, team bool) (roster, error) {
	list, err := client.Ask(ctx, l.Client, events.ListSouls, events.RosterRequest{Place: place, Team: team})
	if errors.Is(err, events.CodeNoDeployment) {
		dir := files.Canonical(place.Dir)
		if left := l.registry.where(func(rec record) bool { return files.Within(layout.Workspace(rec.Root), dir) }); len(left) > 0 {
			list.Roots, err = []events.RootSouls{{Root: left[0].Root}}, nil
		}
	}
	r := roster{SoulList: list}
	for i := range r.Roots {
		r.instances = append(r.instances, l.instancesOf(&r.Roots[i])...)
	}
	return r, err
}

// instancesOf adds to the root the souls of which only records are left.
func (l *lifecycle) instancesOf(root *events.RootSouls) []*record {
	var found []*record
	listed := map[string]bool{}
	for i, soul := range root.Souls {
		homes := files.Canonical(filepath.Join(soul.Dir, layout.Instances))
		names, err := files.Subdirs(homes)
		if err != nil {
			root.Souls[i].Problem = err.Error()
		}
		for _, name := range names {
			home := homes + "/" + name
			rec := l.registry.peek(home)
			known := rec != nil
			if !known {
				rec = new(foreignRecord(root.Root, soul, home))
			}
			// One that was retired while we looked is no foreign home.
			if !listed[home] && (known || files.Exists(home)) {
				found, listed[home] = append(found, rec), true
			}
		}
	}
	for _, rec := range l.registry.where(func(rec record) bool { return rec.Root == root.Root && !listed[rec.Home] }) {
		found = append(found, &rec)
		if !slices.ContainsFunc(root.Souls, func(soul events.Soul) bool { return soul.Dir == rec.agentDir() }) {
			root.Souls = append(root.Souls, events.Soul{
				Name: rec.Agent, Kind: rec.Kind, Dir: rec.agentDir(), Keys: map[string]string{"name": rec.Agent, "kind": rec.Kind}, Problem: "the soul is gone",
			})
		}
	}
	return found
}

// team is the roster in which names are looked up. A broken config narrows it
// to the root, since it must never keep anyone from retiring.
func (l *lifecycle) team(ctx context.Context, place events.Place) (roster, error) {
	r, err := l.roster(ctx, place, true)
	if errors.Is(err, events.CodeConfigBroken) {
		return l.roster(ctx, place, false)
	}
	return r, err
}

// teamOf is the team of an instance, as far as it still exists.
func (l *lifecycle) teamOf(ctx context.Context, rec record) (roster, error) {
	r, err := l.team(ctx, events.Place{Dir: "/", Root: rec.Root})
	if errors.Is(err, events.CodeNoCanonicalRoot) {
		return roster{}, nil
	}
	return r, err
}

func (r roster) named(name string) (matches []record) {
	for _, rec := range r.instances {
		if rec.name() == name {
			matches = append(matches, *rec)
		}
	}
	return matches
}

// at returns the instance with a home, or nil.
func (r roster) at(home string) *record {
	if i := slices.IndexFunc(r.instances, func(rec *record) bool { return rec.Home == home }); i >= 0 {
		return r.instances[i]
	}
	return nil
}

// resolve returns what a name means to an instance of a root: a match in that
// root, else those in the rest of the team.
func (r roster) resolve(name, fromRoot string) []record {
	matches := r.named(name)
	if near := slices.DeleteFunc(slices.Clone(matches), func(rec record) bool { return rec.Root != fromRoot }); len(near) > 0 {
		return near
	}
	return matches
}

func (r roster) suggest(name string) string {
	var known []string
	for _, rec := range r.instances {
		known = append(known, rec.name())
	}
	if len(known) == 0 {
		return "there are none here; `oats status` shows the souls"
	}
	if longer := slices.DeleteFunc(slices.Clone(known), func(k string) bool { return !strings.Contains(k, name) }); len(longer) > 1 {
		return "give the whole name: " + strings.Join(longer[:min(len(longer), 12)], ", ")
	} else if len(longer) == 1 {
		known = longer
	}
	return suggest.OneOf(name, known)
}

func homesOf(recs []record) string {
	homes := make([]string, len(recs))
	for i, rec := range recs {
		homes[i] = rec.Home
	}
	return strings.Join(homes, " and ")
}

// find returns the one instance that a target selects. Names must match exactly.
func (l *lifecycle) find(ctx context.Context, t events.Target) (record, error) {
	if t.Home != "" {
		return l.findHome(ctx, t)
	} else if t.Instance == "" {
		return record{}, events.Errorf(events.CodeBadArgs, "no instance is named").WithRemedy("give its name or its home; `oats status` lists them")
	}
	r, err := l.team(ctx, t.Place)
	switch matches := r.named(t.Instance); {
	case err != nil:
		return record{}, err
	case len(matches) == 0:
		return record{}, events.Errorf(events.CodeUnknownInstance, "there is no instance %q", t.Instance).WithRemedy("%s", r.suggest(t.Instance))
	case len(matches) > 1:
		return record{}, events.Errorf(events.CodeAmbiguousInstance, "%q names %s", t.Instance, homesOf(matches)).WithRemedy("choose one with --home")
	default:
		return matches[0], l.registry.checkFormat(matches[0].Home)
	}
}

func errRetiredAlready(rec record) error {
	return events.Errorf(events.CodeUnknownInstance, "the %s that this was meant for has been retired already", rec.name()).WithRemedy("there is nothing left to do")
}

// findHome takes a home without a record only if the roster lists it, so that
// no other directory can be mistaken for one.
func (l *lifecycle) findHome(ctx context.Context, t events.Target) (record, error) {
	home := files.Canonical(files.From(t.Dir, t.Home))
	rec, known := l.registry.get(home)
	if !known && files.IsDir(home) {
		r, _ := l.roster(ctx, events.Place{Dir: filepath.Dir(home), Root: t.Root}, false) // Outside any root it is no home.
		if listed := r.at(home); listed != nil {
			rec, known = *listed, true
		}
	}
	switch {
	case !known:
		return rec, events.Errorf(events.CodeUnknownInstance, "%s is not the home of an instance", home).WithRemedy("`oats status --json` lists the homes")
	case t.SpawnID != "" && t.SpawnID != rec.target().SpawnID:
		return rec, errRetiredAlready(rec)
	case t.Instance != "" && t.Instance != rec.name():
		return rec, events.Errorf(events.CodeHomeMismatch, "%s is the home of %s, not of %s", home, rec.name(), t.Instance).WithRemedy("give only one of the two")
	}
	return rec, l.registry.checkFormat(home)
}
