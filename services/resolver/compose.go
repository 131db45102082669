package resolver

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

// compose works out all that goes into a soul's home, and creates nothing.
func (s *scope) compose(draft soul.Draft, work string, all []active) (events.Composed, error) {
	c := events.Composed{Layers: map[string]string{}, Capabilities: []events.Capability{}, CapabilityRuntime: []events.CapabilityRuntime{}}
	if err := s.assets.Unpack(); err != nil {
		return c, err
	}
	for layer, status := range s.layers(all) {
		c.Layers[layer] = status.Provenance
	}
	c.Instructions = s.kernelBlocks(draft.Kind, work)
	skills := skillSet{}
	err := skills.offer(&c, events.Resource{Source: "kernel", Resolved: s.assets.Skills()}, true)
	if err == nil && draft.Dir != "" {
		err = skills.offer(&c, events.Resource{Source: "soul", Resolved: filepath.Join(draft.SoulDir(), "skills")}, false)
	}
	for i := 0; i < len(all) && err == nil; i++ {
		err = s.addCapability(&c, skills, all[i], draft.Provider == nil || all[i].Layer != events.LayerKnowledge)
	}
	if err == nil && draft.Provider != nil && !slices.ContainsFunc(all, func(a active) bool { return a.ID == draft.Capability }) {
		if _, err = draft.Provider.Verify(); err == nil {
			_, err = offerSkills(&c, skills, *draft.Provider, draft.Provider.Level)
		}
	}
	if err != nil {
		return c, err
	}
	c.Instructions = append(c.Instructions, s.configBlocks()...)
	for _, block := range c.Instructions {
		c.Expected = append(c.Expected, events.Resource{Type: "instruction-block", Source: block.Source, Declared: block.File, Resolved: block.File})
	}
	if c.Skills, err = skills.choose(s.chain); err != nil {
		return c, err
	}
	c.Text, err = s.render(draft, c.Instructions)
	return c, err
}

func (s *scope) kernelBlocks(kind, work string) []events.Instruction {
	var blocks []events.Instruction
	if file := s.kernelInjection(); file != "" {
		blocks = append(blocks, events.Instruction{Source: "kernel:oats", File: file})
	}
	if kind == events.KindLocal {
		blocks = append(blocks, events.Instruction{Source: "kernel:local-soul", File: s.assets.Instructions("local-soul")})
	}
	return append(blocks,
		events.Instruction{Source: "kernel:instance-boundary", File: s.assets.Instructions("instance-boundary")},
		events.Instruction{Source: "work-mode:" + work, File: s.assets.Instructions("work-" + work)})
}

func (s *scope) kernelInjection() string {
	return s.override("oats", s.assets.Instructions("oats"), func(l *config.Level) string { return l.KernelOverride })
}

// override applies the nearest injection override to a file. "" means no block.
func (s *scope) override(name, file string, of func(*config.Level) string) string {
	level := s.chain.Nearest(func(l *config.Level) bool { return of(l) != "" })
	switch {
	case level == nil || of(level) == config.Default:
		return file
	case of(level) == config.None:
		return ""
	}
	if path := files.From(level.Dir, of(level)); s.mayRead("injection-override:"+name, level, path) {
		return path
	}
	return file
}

func (s *scope) mayRead(id string, level *config.Level, path string) bool {
	item, needed := trust.Reach(id, level.Dir, path)
	return !needed || s.allows(item)
}

// offerSkills returns the skill trees of a capability.
func offerSkills(c *events.Composed, skills skillSet, found capability.Found, level string) (trees []string, err error) {
	trees = []string{}
	for _, declared := range found.Skills {
		tree := events.Resource{Source: found.ID, Declared: declared, Origin: found.Origin(), Level: level}
		if tree.Resolved, err = found.Path("skills", declared); err != nil {
			return nil, err
		}
		if err := skills.offer(c, tree, true); err != nil {
			return nil, err
		}
		trees = append(trees, tree.Resolved)
	}
	return trees, nil
}

// addCapability leaves its instructions out unless inject is set: a capability's agent keeps no knowledge of its own.
func (s *scope) addCapability(c *events.Composed, skills skillSet, a active, inject bool) (err error) {
	described := a.describe()
	if described.Skills, err = offerSkills(c, skills, a.found, a.Level.Dir); err != nil {
		return err
	}
	if described.Inject, err = s.capabilityInjection(a); err != nil {
		return err
	} else if described.Inject != "" && inject {
		c.Instructions = append(c.Instructions, events.Instruction{Source: "capability:" + a.ID, File: described.Inject})
		c.Expected = append(c.Expected, events.Resource{
			Type: "injection", Source: a.ID, Declared: a.found.Inject, Resolved: described.Inject, Origin: a.found.Origin(), Level: a.Level.Dir,
		})
	}
	c.Capabilities, c.CapabilityRuntime = append(c.Capabilities, described), append(c.CapabilityRuntime, a.runtime())
	return nil
}

func (s *scope) capabilityInjection(a active) (file string, err error) {
	if a.found.Inject != "" {
		file, err = a.found.Path("inject", a.found.Inject)
	}
	return s.override(a.ID, file, func(l *config.Level) string {
		entry, _ := l.Entry(a.ID)
		return entry.InjectionOverride
	}), err
}

// configBlocks lists the levels' own injections, outermost first.
func (s *scope) configBlocks() []events.Instruction {
	blocks := []events.Instruction{}
	for _, level := range slices.Backward(s.chain) {
		for _, injection := range level.Injections {
			block := events.Instruction{
				Source: fmt.Sprintf("config:%s:%s", cmp.Or(level.Name, filepath.Base(level.Dir)), injection.Label),
				File:   files.From(level.Dir, injection.Path),
			}
			if !files.IsFile(block.File) || !s.mayRead("injection:"+injection.Label, level, block.File) {
				continue
			}
			if i := slices.IndexFunc(blocks, func(b events.Instruction) bool { return b.Source == block.Source }); i >= 0 {
				blocks[i] = block
			} else {
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}

func (s *scope) render(draft soul.Draft, blocks []events.Instruction) (text string, err error) {
	if text = draft.Instructions; text == "" {
		if item, needed := trust.Reach("instructions:"+draft.Name, layout.Workspace(draft.Root), draft.InstructionsFile()); needed && draft.Provider == nil {
			if err := s.demand(item); err != nil {
				return "", err
			}
		}
		if text, err = files.ReadText(draft.InstructionsFile(), soul.MaxInstructions); err != nil {
			return "", events.Errorf(events.CodeSoulBroken, "%v", err).WithRemedy("mend the file")
		}
	}
	var out strings.Builder
	out.WriteString(strings.TrimRight(text, "\n") + "\n")
	for _, block := range blocks {
		text, err := files.ReadText(block.File, soul.MaxInstructions)
		if err != nil {
			return "", events.Errorf(events.CodeConfigBroken, "cannot read the instructions of %s: %v", block.Source, err).
				WithRemedy("add the file, or correct the path that names it")
		}
		fmt.Fprintf(&out, "\n<!-- oats:%s src=%s -->\n%s\n<!-- /oats:%[1]s -->\n", block.Source, block.File, strings.TrimSpace(text))
	}
	return out.String(), nil
}
