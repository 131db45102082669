package config

import (
	"cmp"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

// Decode reads a document as the config of dir.
func Decode(dir string, doc *yamlfile.Document) (*Level, error) {
	level := &Level{Dir: dir, SkillOverrides: map[string]string{}, WorkModes: map[string]WorkMode{}, Launches: map[string]Launch{}, Templates: map[string]string{}}
	top := doc.Fields("name", "team", "yolo", "agent-types", "capabilities", "skill-overrides", "agents-md-injection",
		"oats", "work-modes", "templates", "runtimes", "inherit-env")
	level.Name, level.Yolo = top["name"].Text(), top["yolo"].Bool()
	level.KernelOverride = top["oats"].Fields("injection-override")["injection-override"].Text()
	level.readTeam(top["team"])
	level.readCapabilities(top["capabilities"])
	level.readInjections(top["agents-md-injection"])
	level.readWorkModes(top["work-modes"])
	level.readRuntimes(top["runtimes"])
	level.readAgentTypes(top["agent-types"])
	for _, template := range top["templates"].Entries() {
		level.Templates[template.Key] = template.Text()
	}
	for _, override := range top["skill-overrides"].Entries() {
		level.SkillOverrides[override.Key] = override.Text()
	}
	for _, name := range top["inherit-env"].Items() {
		if !environ.ValidName(name.Text()) {
			name.Fail("list whole names, as in [MY_TOKEN]", "is not the name of a variable")
		}
		level.InheritEnv = append(level.InheritEnv, name.Text())
	}
	return level, doc.Err()
}

// readAgentTypes takes whatever is there, since types are only descriptive.
func (l *Level) readAgentTypes(v yamlfile.Value) {
	if v.IsList() {
		for _, item := range v.Items() {
			l.AgentTypes = append(l.AgentTypes, events.AgentType{Name: item.Flat(), Level: l.Dir})
		}
		return
	}
	for _, entry := range v.Entries() {
		l.AgentTypes = append(l.AgentTypes, events.AgentType{Name: entry.Key, Description: entry.At("description").Flat(), Level: l.Dir})
	}
}

func (l *Level) readTeam(v yamlfile.Value) {
	if v.Empty() {
		return
	}
	team := v.Fields("name", "id")
	l.Team = &events.Team{Name: team["name"].Text(), ID: team["id"].Text(), Scope: l.Dir}
	if l.Team.Name == "" {
		v.Fail("write `team: {name: NAME}`", "has no name")
	}
}

func (l *Level) readCapabilities(v yamlfile.Value) {
	groups := v.Fields("layers", "additive")
	slots := groups["layers"].Fields(events.Layers()...)
	for _, layer := range events.Layers() {
		switch slot := slots[layer]; {
		case slot.Empty():
		case slot.IsMap():
			l.Entries = append(l.Entries, readEntry(slot, "", layer))
		case slot.Text() == None:
			l.None = append(l.None, layer)
		default:
			slot.Fail("write `none`, or `{capability: "+slot.Text()+"}`", "cannot be %q", slot.Text())
		}
	}
	for _, additive := range groups["additive"].Entries() {
		l.Entries = append(l.Entries, readEntry(additive, additive.Key, ""))
	}
}

func readEntry(v yamlfile.Value, id, layer string) Entry {
	fields := v.Fields("capability", "from", "global", "agent-types", "souls", "settings", "injection-override")
	entry := Entry{
		ID: cmp.Or(id, fields["capability"].Text()), Layer: layer, From: fields["from"].Text(),
		Types: readBindings(fields["agent-types"]), Souls: readBindings(fields["souls"]),
		Settings: readSettings(fields["settings"]), InjectionOverride: fields["injection-override"].Text(),
	}
	if fields["global"].Present() || layer != "" && !fields["agent-types"].Present() && !fields["souls"].Present() {
		entry.Global = new(readBinding(fields["global"]))
	}
	editable := entry.From == "owned" || strings.HasPrefix(entry.From, "path:")
	switch {
	case entry.ID == "":
		v.Fail("add `capability: ID`, or write `none`", "names no capability")
	case !editable && entry.From != "" && entry.From != "installed":
		fields["from"].Fail("use installed, owned or path:DIR", "cannot be %q", entry.From)
	case editable && entry.InjectionOverride != "":
		fields["injection-override"].Fail("edit the capability's own file instead", "cannot be used with `from: %s`", entry.From)
	}
	return entry
}

func readBindings(v yamlfile.Value) map[string]Binding {
	bindings := map[string]Binding{}
	if v.IsList() {
		for _, name := range v.Texts() {
			bindings[name] = Binding{Enabled: true}
		}
		return bindings
	}
	for _, target := range v.Entries() {
		bindings[target.Key] = readBinding(target)
	}
	return bindings
}

func readBinding(v yamlfile.Value) Binding {
	var binding Binding
	if v.IsMap() {
		fields := v.Fields("enabled", "settings")
		v, binding.Settings = fields["enabled"], readSettings(fields["settings"])
	}
	enabled := v.Bool()
	binding.Enabled = enabled == nil || *enabled
	return binding
}

func readSettings(v yamlfile.Value) events.Settings {
	settings := events.Settings{}
	for _, setting := range v.Entries() {
		settings[setting.Key] = setting.JSON()
	}
	return settings
}

func (l *Level) readInjections(v yamlfile.Value) {
	if !v.IsMap() {
		if path := v.Text(); path != "" {
			l.Injections = []Injection{{Label: cmp.Or(l.Name, "level"), Path: path}}
		}
		return
	}
	for _, injection := range v.Entries() {
		l.Injections = append(l.Injections, Injection{Label: injection.Key, Path: injection.Text()})
	}
}

func (l *Level) readWorkModes(v yamlfile.Value) {
	modes := v.Fields(events.WorkModes()...)
	for _, name := range events.WorkModes() {
		fields := modes[name].Fields("setup", "retirement-disposable")
		mode := WorkMode{Setup: fields["setup"].Text()}
		for _, item := range fields["retirement-disposable"].Items() {
			path := filepath.Clean(item.Text())
			if !filepath.IsLocal(path) || path == "." {
				item.Fail("name a path below the work tree, such as node_modules", "cannot be %q", item.Text())
			}
			mode.Disposable = append(mode.Disposable, path)
		}
		if len(fields) > 0 {
			l.WorkModes[name] = mode
		}
	}
}
