package resolver

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/collation"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
)

// skillSet holds the offers for each skill name.
type skillSet map[string][]events.Skill

// offer adds the skills of a tree: the tree itself if it is one, else its subdirectories that are.
func (set skillSet) offer(c *events.Composed, tree events.Resource, declared bool) error {
	isSkill := func(dir string) bool { return files.IsFile(filepath.Join(dir, "SKILL.md")) }
	dirs := []string{tree.Resolved}
	if !isSkill(tree.Resolved) {
		names, err := files.Subdirs(tree.Resolved)
		if err != nil {
			return err
		}
		dirs = nil
		for _, name := range names {
			if dir := filepath.Join(tree.Resolved, name); isSkill(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	if len(dirs) == 0 && declared {
		return events.Errorf(events.CodeCapabilityBroken, "%s declares skills in %s, but there is none", tree.Source, tree.Resolved).
			WithRemedy("add a SKILL.md there, or take the path out of its manifest")
	} else if len(dirs) > 0 {
		tree.Type, tree.Declared = "skill-tree", cmp.Or(tree.Declared, tree.Resolved)
		c.Expected = append(c.Expected, tree)
	}
	for _, dir := range dirs {
		skill := events.Skill{Name: filepath.Base(dir), Source: tree.Source, From: files.Canonical(dir)}
		if !slices.Contains(set[skill.Name], skill) {
			set[skill.Name] = append(set[skill.Name], skill)
		}
	}
	return nil
}

// choose settles each name that is offered twice by the nearest skill-overrides.
func (set skillSet) choose(chain config.Chain) ([]events.Skill, error) {
	var chosen []events.Skill
	for _, name := range slices.Sorted(maps.Keys(set)) {
		offers, pick := set[name], 0
		if len(offers) > 1 {
			sources := make([]string, len(offers))
			for i, offer := range offers {
				sources[i] = offer.Source
			}
			pick = -1
			if level := chain.Nearest(func(l *config.Level) bool { return l.SkillOverrides[name] != "" }); level != nil {
				pick = slices.Index(sources, level.SkillOverrides[name])
			}
			if pick < 0 {
				return nil, events.Errorf(events.CodeConfigBroken, "the skill %q is offered by %s", name, strings.Join(sources, " and ")).
					WithRemedy("pick one in oats-config.yaml: `skill-overrides: {%s: %s}`", name, sources[len(sources)-1])
			}
		}
		chosen = append(chosen, offers[pick])
	}
	collation.SortFunc(chosen, func(s events.Skill) string { return s.Name })
	return chosen, nil
}
