package okf

import (
	"cmp"
	"context"
	"path/filepath"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// soul is the directory that holds a soul's knowledge and skills.
type soul struct {
	Dir string `json:"dir"`
}

func soulOfHome(home string) soul {
	return soul{filepath.Join(filepath.Dir(filepath.Dir(home)), layout.Soul)}
}

func (s soul) name() string { return filepath.Base(filepath.Dir(s.Dir)) }

// branch collects the soul's harvests until they are landed.
func (s soul) branch() string { return "knowledge/" + s.name() }

func gitOf(r *kit.Run) git.Git { return git.New(r.Env.Anonymous()) }

// committed returns the tree whose HEAD has the soul, and the soul's path in it. The path is empty if there is none.
func (s soul) committed(ctx context.Context, g git.Git) (git.Tree, string) {
	dir := files.Canonical(s.Dir)
	tree, found := git.Find(dir)
	path, err := filepath.Rel(tree.Top, dir)
	if !found || err != nil {
		return git.Tree{}, ""
	} else if _, err := g.In(tree.Top).Run(ctx, "cat-file", "-e", "HEAD:./"+path); err != nil {
		return git.Tree{}, ""
	}
	return tree, path
}

// souls lists those that can be harvested into.
func souls(ctx context.Context, r *kit.Run) (all []soul, err error) {
	list, err := kit.Ask(ctx, r, events.ListSouls, events.RosterRequest{Place: r.Place()})
	for _, root := range list.Roots {
		for _, s := range root.Souls {
			if s.Kind != events.KindCapability {
				all = append(all, soul{filepath.Join(s.Dir, layout.Soul)})
			}
		}
	}
	return all, err
}

// named returns the name of the soul that a command is about, if anything gives one.
func named(r *kit.Run, argument string) string {
	name := cmp.Or(argument, r.Soul, r.Env.Get("OATS_AGENT"))
	if name == "" && r.Home() != "" {
		return soulOfHome(r.Home()).name()
	}
	return name
}

// findSoul takes the soul that is named, or else the only one.
func findSoul(ctx context.Context, r *kit.Run, argument string) (soul, error) {
	all, err := souls(ctx, r)
	if err != nil {
		return soul{}, err
	}
	name, names := named(r, argument), []string{}
	for _, s := range all {
		if names = append(names, s.name()); s.name() == name || name == "" && len(all) == 1 {
			return s, nil
		}
	}
	if name == "" {
		return soul{}, events.Errorf(events.CodeBadArgs, "no soul is named").WithRemedy("add --soul NAME; `oats status` lists them")
	}
	return soul{}, events.Errorf(events.CodeSoulUnknown, "there is no soul %q with knowledge of its own", name).WithRemedy("%s", suggest.OneOf(name, names))
}
