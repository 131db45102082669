package resolver

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

// launchOptions merges what the levels say of a plan's runtime, key by key, so
// that a nearer level never drops a restriction by leaving it out.
func (s *scope) launchOptions(p *events.Plan, of soul.Soul, req events.SpawnRequest) error {
	name, o := p.Runtime.Name, &p.Options
	o.Env, o.RoleModels = map[string]string{}, map[string]string{}
	var inherited []string
	for _, level := range slices.Backward(s.chain) {
		launch := level.Launches[name]
		o.Mode, o.Timeout = cmp.Or(launch.Mode, o.Mode), cmp.Or(launch.Timeout, o.Timeout)
		o.DisallowedTools = append(o.DisallowedTools, launch.DisallowedTools...)
		maps.Copy(o.RoleModels, launch.RoleModels)
		if len(launch.Env) > 0 && s.allows(trust.Env(level.Dir, name, launch.Env)) {
			maps.Copy(o.Env, launch.Env)
		}
		for _, variable := range launch.InheritEnv {
			if !slices.Contains(inherited, variable) && s.allows(trust.Inherit(level.Dir, variable)) {
				inherited = append(inherited, variable)
			}
		}
		if dir := files.From(level.Dir, belowHome(launch.SessionDir)); launch.SessionDir != "" && s.allows(trust.SessionDir(level.Dir, name, dir)) {
			o.SessionDir = dir
		}
	}
	if p.InheritEnv = append(p.InheritEnv, inherited...); len(inherited) > config.MaxVariables {
		return events.Errorf(events.CodeConfigBroken, "the levels give %s more than the limit of %d names under inherit-env", name, config.MaxVariables).WithRemedy("list fewer")
	}
	if err := s.policy(p, of, req); err != nil {
		return err
	} else if err := s.prefix(name, o); err != nil || o.Mode != events.ModeRPC {
		return err
	}
	return s.mcpServers(name, o)
}

func belowHome(path string) string {
	home, _ := os.UserHomeDir() // Without one, the path is taken from the level.
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return files.From(home, rest)
	}
	return path
}

// prefix is demanded, since it may be what confines the agent.
func (s *scope) prefix(name string, o *events.LaunchOptions) error {
	level := s.chain.Nearest(func(l *config.Level) bool { return l.Launches[name].Prefix != nil })
	if level == nil {
		return nil
	}
	o.Prefix = anchor(level.Dir, level.Launches[name].Prefix)
	item, err := trust.Program("prefix:"+name, level.Dir, o.Prefix)
	if err != nil {
		return err
	}
	return s.demand(item)
}

func (s *scope) mcpServers(name string, o *events.LaunchOptions) error {
	var seen []string
	for _, level := range s.chain {
		for _, server := range level.Launches[name].MCPServers {
			if slices.Contains(seen, server.Name) {
				continue
			}
			seen, server.Command = append(seen, server.Name), anchor(level.Dir, server.Command)
			if item, err := trust.MCPServer(level.Dir, server); err != nil {
				return err
			} else if s.allows(item) {
				o.MCPServers = append(o.MCPServers, server)
			}
		}
	}
	return nil
}

// policy applies the precedence of flag, then soul, then config. The disallowed tools of all three add up.
func (s *scope) policy(p *events.Plan, of soul.Soul, req events.SpawnRequest) error {
	o := &p.Options
	if mode := of.Keys["mode"]; slices.Contains(events.Modes(), mode) {
		o.Mode = mode
	}
	if o.Mode = cmp.Or(req.Mode, o.Mode); o.Mode == events.ModeTerminal {
		o.Mode = ""
	}
	tools := slices.Concat(o.DisallowedTools, strings.FieldsFunc(of.Keys["disallowed-tools"], func(r rune) bool { return r == ',' }), req.DisallowedTools)
	for i, tool := range tools {
		tools[i] = strings.TrimSpace(tool)
	}
	o.DisallowedTools = slices.Compact(slices.Sorted(slices.Values(tools)))
	if given := of.Keys["permission"]; given != "" && !slices.Contains(events.Permissions(), given) {
		return events.Errorf(events.CodeSoulBroken, "%s: permission cannot be %q", of.File(), given).WithRemedy("%s", suggest.OneOf(given, events.Permissions()))
	}
	if o.Permission = req.Permission; o.Permission == "" && req.Yolo == nil {
		o.Permission = s.permission(p.Runtime.Name, of)
	}
	switch {
	case o.Mode != events.ModeRPC && o.Permission == events.PermissionFull && req.Permission == "":
		o.Permission = "" // A terminal session goes by yolo, and loses no restriction here.
	case o.Mode != events.ModeRPC || o.Permission != "" || p.Yolo == nil:
	case *p.Yolo:
		o.Permission = events.PermissionFull
	default:
		o.Permission = events.PermissionAsk
	}
	return nil
}

// permission returns the narrowest mode in place of a wider one that is not approved.
func (s *scope) permission(runtime string, of soul.Soul) string {
	mode, id, dir := of.Keys["permission"], "soul-permission:"+of.Name, layout.Workspace(of.Root)
	if level := s.chain.Nearest(func(l *config.Level) bool { return l.Launches[runtime].Permission != "" }); mode == "" && level != nil {
		mode, id, dir = level.Launches[runtime].Permission, "permission:"+runtime, level.Dir
	}
	if mode == "" || mode == events.PermissionAsk || s.allows(trust.Permission(id, dir, mode)) {
		return mode
	}
	return events.PermissionAsk
}
